//! What a Deployment needs in order to serve a webhook or an API: a Service, a certificate and three bindings.

use std::{collections::BTreeMap, sync::Arc};

use jiff::SignedDuration;
use k8s_openapi::{
    ByteString,
    api::core::v1::{Secret, Service, ServicePort, ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use olm_api::{csv::Phase, names};
use serde_json::json;

use super::{Certificates, Installer, template::pod_selector};
use crate::{
    Action, Blocker, Index, Issued, Kind, ROTATE, Write,
    access::rules,
    certs,
    plan::Desired,
    rbac::{NamedAccess, delegation},
    timing::after,
    view::{self, Cached, DEPLOYMENT, DeploymentEntry, Readiness, SECRET, SERVICE},
};

/// Upstream's field manager for Services. Under the same manager, each install replaces the ports of the previous
/// install.
const SERVICE_MANAGER: &str = "olm.install";
/// After a rollout, how long a pod that is shutting down may still be sent a request.
const DRAIN: SignedDuration = SignedDuration::from_secs(10);
/// Rotations that overlap leave several CAs in use, but never many.
const MOST_OLD_CAS: usize = 3;

pub(super) struct Serving {
    pub deployment: String,
    pub service: String,
    pub secret: String,
    pub account: String,
    pub ca_hash: String,
    /// The CAs that clients should trust: the current CA, and earlier CAs while pods may still use them.
    pub bundle: String,
    selector: BTreeMap<String, String>,
    live_secret: Option<Cached<view::Secret>>,
    issued: Option<Arc<Issued>>,
}

impl Serving {
    pub fn of(installer: &mut Installer<'_>, entry: &DeploymentEntry) -> Self {
        let inputs = installer.inputs;
        let namespace = installer.csv.namespace();
        let service = names::service(&entry.name);
        let secret = names::cert_secret(&service);
        let live_secret = inputs.get(SECRET, namespace, &secret);
        let fresh = live_secret.as_ref().filter(|live| !live.rotation_requested).and_then(|live| {
            let validity =
                live.validity.as_ref().filter(|validity| validity.is_fresh_for(namespace, &service, inputs.now))?;
            Some((live.ca.clone(), validity.until))
        });
        let issued = fresh.is_none().then(|| inputs.cluster.issue(namespace, &service));
        let (ca, expires) =
            fresh.or_else(|| issued.as_ref().map(|new| (new.ca.clone(), new.expires))).unwrap_or_default();
        installer.found.wake_at(certs::rotates_at(expires));
        installer.found.first_expiry = Some(installer.found.first_expiry.map_or(expires, |other| other.min(expires)));
        if issued.is_some() {
            let need = if live_secret.is_some() { Certificates::Due } else { Certificates::Missing };
            installer.found.certificates = installer.found.certificates.max(need);
        }
        Self {
            deployment: entry.name.clone(),
            account: entry.account(),
            ca_hash: certs::ca_hash(&ca),
            bundle: installer.bundle(&entry.name, &service, ca),
            selector: pod_selector(entry).and_then(|selector| selector.match_labels).unwrap_or_default(),
            service,
            secret,
            live_secret,
            issued,
        }
    }
}

impl Installer<'_> {
    /// The Secret may already have been overwritten, so the old CAs are read from the `caBundle`s that trust them.
    fn bundle(&mut self, deployment: &str, service: &str, ca: String) -> String {
        let live = self.inputs.get(DEPLOYMENT, self.csv.namespace(), deployment);
        let Some(state) = live.as_ref().and_then(|live| live.state.as_deref()) else { return ca };
        let trusted =
            [self.api_bundles(service), self.webhook_bundles(service), self.conversion_bundles(service)].concat();
        let mut old: Vec<_> =
            trusted.iter().flat_map(|bundle| certs::split_bundle(bundle)).filter(|pem| !ca.contains(pem)).collect();
        if old.is_empty() {
            return ca;
        }
        let have_moved = state.ca_hash == Some(certs::ca_hash(&ca)) && state.rollout == Readiness::Ready;
        if have_moved && self.csv.phase == Phase::Succeeded {
            let drained = after(self.csv.since.unwrap_or_default(), DRAIN);
            if self.inputs.now >= drained {
                return ca;
            }
            self.found.wake_at(drained);
        }
        old.sort_by_cached_key(|pem| (state.ca_hash != Some(certs::ca_hash(pem)), *pem));
        old.dedup();
        old.truncate(MOST_OLD_CAS);
        old.sort_unstable();
        let separator = if ca.ends_with('\n') { "" } else { "\n" };
        format!("{ca}{separator}{}", old.concat())
    }

    pub(super) fn serve(&mut self, serving: &Serving) {
        let inputs = self.inputs;
        let namespace = self.csv.namespace();
        let name = serving.secret.as_str();
        let mut writes = Vec::from_iter(self.service(serving));
        writes.extend(self.secret(serving, Desired::new(Kind::Secret, namespace, name).owned_by(&self.csv.meta)));
        let read_secret = rules::rule(&["get"], "", "secrets", Some(name));
        let access = NamedAccess::find(inputs, namespace, name, read_secret, Kind::Csv);
        let subjects = [rules::account(Some(namespace), &serving.account)];
        writes.extend(access.writes(inputs, &self.csv.meta.as_owner(), &subjects));
        writes.extend(delegation::join(inputs, &self.csv.meta, &serving.service, &serving.account));
        self.found.notes.extend(access.clash("read its certificate's Secret through the API"));
        self.found.notes.extend(self.neighbour_behind(serving));

        let serves_api = self.csv.spec.api_services.owned.iter().any(|api| api.deployment_name == serving.deployment);
        for write in writes {
            let is_missing = match write.action {
                Action::Apply(..) => inputs.get(SERVICE, namespace, &serving.service).is_none(),
                ref action => matches!(action, Action::Create(_)),
            };
            if serves_api && is_missing {
                self.found.api_faults.push(format!("{} not found", write.target));
            }
            self.found.writes.push(write);
        }
    }

    /// The Service selects pods as its Deployment does, and many operators are scaffolded with the same labels.
    fn neighbour_behind(&self, serving: &Serving) -> Option<Blocker> {
        let is_ours = |live: &view::View<view::Deployment>| {
            live.meta.is_labelled_for(&self.csv.meta)
                || self.chain.relatives().any(|csv| live.meta.is_labelled_for(&csv.meta))
        };
        let mut neighbours = self.inputs.within(DEPLOYMENT, self.csv.namespace()).into_iter();
        let neighbour = neighbours.find(|live| {
            live.name() != serving.deployment && live.has_pods_selected_by(&serving.selector) && !is_ours(live)
        })?;
        let problem = format!("has pods that the Service {} also selects, so some requests go astray", serving.service);
        let step = "install the two into different namespaces, or give this operator a selector of its own";
        Some(Blocker::new(neighbour.meta.target(), problem, step))
    }

    /// The right to read a certificate goes when the CSV is edited to need it no more.
    pub(super) fn remove_stale_secret_access(&mut self) {
        let inputs = self.inputs;
        let csv = self.csv;
        let needed: Vec<_> =
            csv.serving_deployments().map(|entry| names::cert_secret(&names::service(&entry.name))).collect();
        let secrets = inputs.find(SECRET, Index::OwnedByCsv(csv.meta.uid()));
        for secret in
            secrets.iter().filter(|live| live.ca_hash.is_some() && !needed.iter().any(|name| name == live.name()))
        {
            let access =
                [Kind::RoleBinding, Kind::Role].map(|kind| inputs.cluster.get(kind, csv.namespace(), secret.name()));
            let ours = access.iter().flatten().map(|live| live.meta()).filter(|live| live.is_owned_by(csv.meta.uid()));
            self.found.writes.extend(ours.filter_map(Write::delete));
        }
    }

    fn service(&self, serving: &Serving) -> Option<Write> {
        let spec = &self.csv.spec;
        let apis = spec.api_services.owned.iter().filter(|api| api.deployment_name == serving.deployment);
        let webhooks = spec.webhooks.iter().filter(|webhook| webhook.deployment_name == serving.deployment);
        let mut ports: Vec<ServicePort> = Vec::new();
        for (port, target) in
            apis.map(|api| (api.port(), None)).chain(webhooks.map(|w| (w.port(), w.target_port.clone())))
        {
            if ports.iter().all(|other| other.port != port) {
                let target = target.filter(|target| *target != IntOrString::Int(0)).unwrap_or(IntOrString::Int(port));
                ports.push(ServicePort {
                    name: Some(port.to_string()),
                    port,
                    target_port: Some(target),
                    ..Default::default()
                });
            }
        }

        let wanted = Desired::new(Kind::Service, self.csv.namespace(), &serving.service).owned_by(&self.csv.meta);
        let live = self.inputs.get(SERVICE, self.csv.namespace(), &serving.service);
        let is_right = |live: &Cached<view::Service>| {
            let has = |port: &ServicePort| {
                live.ports.iter().any(|other| other.port == port.port && other.target_port == port.target_port)
            };
            live.selector == serving.selector && ports.iter().all(has) && wanted.is_met_by(&live.meta)
        };
        if live.as_ref().is_some_and(is_right) {
            return None;
        }
        let spec =
            ServiceSpec { ports: Some(ports), selector: Some(serving.selector.clone()), ..ServiceSpec::default() };
        let mut service = wanted.object(self.inputs, &Service { spec: Some(spec), ..Service::default() });
        if let Some(live) = live {
            let owners: Vec<_> = live.meta.csv_owners().cloned().collect();
            service["metadata"]["ownerReferences"] = json!(wanted.owners(&owners));
        }
        Some(Write::new(wanted.target, Action::Apply(SERVICE_MANAGER, service)))
    }

    fn secret(&self, serving: &Serving, mut wanted: Desired) -> Option<Write> {
        let data = serving.issued.as_ref().map(|issued| {
            let entries = [("tls.crt", &issued.certificate), ("tls.key", &issued.key), (names::CA_KEY, &issued.ca)];
            BTreeMap::from(entries.map(|(key, pem)| (key.to_owned(), ByteString(pem.clone().into_bytes()))))
        });
        let Some(live) = &serving.live_secret else {
            wanted.annotations.insert(names::CA_HASH.into(), serving.ca_hash.clone());
            return Some(
                wanted.create(
                    self.inputs,
                    &Secret { type_: Some("kubernetes.io/tls".into()), data, ..Secret::default() },
                ),
            );
        };
        let annotations = json!({names::CA_HASH: serving.ca_hash, ROTATE: null});
        let content = match data {
            Some(data) => Some(json!({"metadata": {"annotations": annotations}, "data": data})),
            None => (live.ca_hash.as_ref() != Some(&serving.ca_hash))
                .then(|| json!({"metadata": {"annotations": annotations}})),
        };
        wanted.correct(&live.meta, content)
    }
}
