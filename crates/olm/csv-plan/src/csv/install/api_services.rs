//! The APIServices that a CSV owns.

use std::collections::BTreeSet;

use k8s_openapi::{
    ByteString,
    kube_aggregator::pkg::apis::apiregistration::v1::{APIServiceSpec, ServiceReference},
};
use olm_api::names;
use serde_json::json;

use super::{Drift, InstallKind, Installer, serving::Serving};
use crate::{
    Inputs, Kind, Target, Write,
    plan::Desired,
    rbac::delegation,
    view::{API_SERVICE, Csv, View},
};

impl Installer<'_> {
    pub(super) fn api_bundles(&self, service: &str) -> Vec<String> {
        let owned = self.csv.spec.api_services.owned.iter();
        let specs = owned.filter_map(|api| Some(self.inputs.get(API_SERVICE, "", &api.api_service())?.spec.unpack()));
        let ours = specs.filter(|spec| spec.service.as_ref().and_then(|to| to.name.as_deref()) == Some(service));
        ours.filter_map(|spec| String::from_utf8(spec.ca_bundle?.0).ok()).collect()
    }

    pub(super) fn api_services(&mut self, serving: &Serving) {
        // Several kinds share one APIService, and the first kind that names the APIService decides its Service.
        let mut seen = BTreeSet::new();
        let owned = self.csv.spec.api_services.owned.iter().filter(|api| seen.insert(api.api_service()));
        for api in owned.filter(|api| api.deployment_name == serving.deployment) {
            let name = api.api_service();
            let mut wanted = Desired::new(Kind::ApiService, "", &name).labelled_for(&self.csv.meta);
            let namespace = Some(self.csv.namespace().into());
            let service =
                Some(ServiceReference { namespace, name: Some(serving.service.clone()), port: Some(api.port()) });
            let ca_bundle = Some(ByteString(serving.bundle.clone().into_bytes()));
            let Some(live) = self.inputs.get(API_SERVICE, "", &name) else {
                wanted.annotations = self.overrides.annotations(None);
                let spec = APIServiceSpec {
                    group: Some(api.group.clone()),
                    version: Some(api.version.clone()),
                    group_priority_minimum: 2000,
                    version_priority: 15,
                    service,
                    ca_bundle,
                    ..APIServiceSpec::default()
                };
                self.found.api_faults.push(format!("{} not found", wanted.target));
                self.found.drift.push(Drift::Missing(InstallKind::ApiService, "apiServices not installed".into()));
                self.route(false, Some(wanted.create(self.inputs, &json!({"spec": spec}))));
                continue;
            };
            let spec = live.spec.unpack();
            let is_in_place = spec.service == service;
            if !is_in_place {
                self.found.api_faults.push("found APIService and service reference mismatch".into());
            }
            let content = (!is_in_place || spec.ca_bundle != ca_bundle)
                .then(|| json!({"spec": {"service": service, "caBundle": ca_bundle, "insecureSkipTLSVerify": null}}));
            self.route(is_in_place, wanted.correct(&live.meta, content));
        }
    }

    pub(super) fn remove_stale_api_services(&mut self) {
        let owned = self.inputs.labelled_for(API_SERVICE, &self.csv.meta);
        let stale = owned.iter().filter(|live| !self.csv.owns_api_service(live.name()));
        self.found.writes.extend(stale.filter_map(|live| Write::delete(&live.meta)));
    }
}

/// Early releases of OLM named these objects after the APIService. Their labels are all that shows them to be ours.
pub(in crate::csv) fn old_style_removals(inputs: &Inputs<'_>, csv: &View<Csv>) -> Vec<Write> {
    let api_services: BTreeSet<_> = csv.spec.api_services.owned.iter().map(|api| api.api_service()).collect();
    let targets = api_services.iter().flat_map(|name| {
        let namespace = csv.namespace();
        let secret = names::cert_secret(name);
        [
            Target::new(Kind::Service, namespace, &names::legacy_service(name)),
            Target::new(Kind::Secret, namespace, &secret),
            Target::new(Kind::Role, namespace, &secret),
            Target::new(Kind::RoleBinding, namespace, &secret),
            Target::new(Kind::ClusterRoleBinding, "", &names::auth_delegator(name)),
            Target::new(Kind::RoleBinding, delegation::SYSTEM, &names::auth_reader(name)),
        ]
    });
    let removal = |meta: &crate::Meta| if meta.is_labelled_for(&csv.meta) { Write::delete(meta) } else { None };
    targets
        .filter_map(|target| match target.kind {
            // Old Services and Secrets lack the label by which the caches select them, so ask the server.
            Kind::Service | Kind::Secret => removal(&*inputs.cluster.read_live(&target)?),
            kind => removal(inputs.cluster.get(kind, &target.namespace, &target.name)?.meta()),
        })
        .collect()
}
