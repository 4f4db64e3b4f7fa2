//! Registers the API without help: a certificate in a Secret that all replicas serve, and the APIService that trusts
//! it.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    ByteString,
    api::{core::v1::Secret, rbac::v1::ClusterRole},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    kube_aggregator::pkg::apis::apiregistration::v1::{APIService, APIServiceSpec, ServiceReference},
};
use queueinformer::{Cache, Informers, ObjectKey, Projection, Watch};
use rcgen::{CertificateParams, KeyPair};
use reconciler::{Account, Applier, Controller, NoLookups, Plan, QueueSpec, Snapshot, Target};
use serde_json::json;

use crate::GROUP;

const API_SERVICE: &str = "v1.packages.operators.coreos.com";
const VALIDITY: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
const RENEWAL: SignedDuration = SignedDuration::from_hours(365 * 24);

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Certificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

impl Certificate {
    pub fn self_signed(host: &str, now: Timestamp) -> anyhow::Result<Self> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::new([host.to_owned()])?;
        let time = |offset| anyhow::Ok(std::time::SystemTime::from(now.checked_add(offset)?).into());
        // Clocks differ between machines.
        params.not_before = time(SignedDuration::from_hours(-1))?;
        params.not_after = time(VALIDITY)?;
        params.distinguished_name.push(rcgen::DnType::CommonName, "package server");
        Ok(Self { chain: params.self_signed(&key)?.pem().into(), key: key.serialize_pem().into() })
    }

    /// When to replace the certificate, or None if the certificate is unreadable or for another host.
    fn renewal(&self, host: &str) -> Option<Timestamp> {
        let (_, pem) = x509_parser::pem::parse_x509_pem(&self.chain).ok()?;
        let certificate = pem.parse_x509().ok()?;
        let names = &certificate.subject_alternative_name().ok()??.value.general_names;
        let has_its_key = KeyPair::from_pem(std::str::from_utf8(&self.key).ok()?).is_ok();
        let expiry = Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()?;
        (has_its_key && names.contains(&x509_parser::extensions::GeneralName::DNSName(host)))
            .then(|| expiry.checked_sub(RENEWAL).ok())?
    }
}

#[derive(PartialEq)]
pub struct Stored {
    revision: Option<String>,
    pub certificate: Certificate,
}

pub struct Registration {
    service: ObjectKey,
    port: u16,
    pub secret: Cache<Stored>,
    pub api_service: Cache<APIService>,
    /// The UID of the ClusterRole that the APIService goes with.
    pub owner: Cache<String>,
    owner_name: String,
}

pub enum Due {
    Nothing,
    /// A Secret with this metadata and a new certificate.
    Certificate(Box<ObjectMeta>),
    ApiService(Box<APIService>),
}

impl Registration {
    pub fn start(informers: &Informers, service: ObjectKey, port: u16, owner: &str) -> Self {
        let only =
            |watch: Watch, name: &str, series: &str| watch.fields(&format!("metadata.name={name}")).named(series);
        let stored = |secret: Secret| {
            let entry = |key| {
                secret.data.as_ref().and_then(|data| data.get(key)).map(|bytes| bytes.0.clone()).unwrap_or_default()
            };
            let certificate = Certificate { chain: entry("tls.crt"), key: entry("tls.key") };
            Some(Stored { revision: secret.metadata.resource_version, certificate })
        };
        let secret =
            only(Watch::of::<Secret>().namespace(service.namespace()), &secret_name(&service), "packages/secrets");
        let api_service = only(Watch::of::<APIService>(), API_SERVICE, "packages/apiservices");
        let role = only(Watch::of::<ClusterRole>(), owner, "packages/clusterroles");
        Self {
            secret: informers.cache(secret, Projection::new(stored)),
            api_service: informers.cache(api_service, Projection::new(Some::<APIService>)),
            owner: informers.cache(role, Projection::new(|role: ClusterRole| role.metadata.uid)),
            owner_name: owner.into(),
            service,
            port,
        }
    }

    fn host(&self) -> String {
        format!("{}.{}.svc", self.service.name(), self.service.namespace())
    }

    fn metadata(&self, name: &str, revision: Option<String>, owner_uid: &str) -> ObjectMeta {
        let owner =
            olm_api::names::owner_reference("rbac.authorization.k8s.io/v1", "ClusterRole", &self.owner_name, owner_uid);
        ObjectMeta {
            name: Some(name.into()),
            resource_version: revision,
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        }
    }
}

fn secret_name(service: &ObjectKey) -> String {
    format!("{}-cert", service.name())
}

impl Controller for Registration {
    type Task = &'static str;
    type Lookups = NoLookups;
    type Writes = Due;
    const QUEUES: &[QueueSpec] = &[QueueSpec::new("package-api", 1)];

    fn initial_tasks(&self) -> Vec<&'static str> {
        vec![API_SERVICE]
    }

    fn lookups(&self) -> &NoLookups {
        &NoLookups
    }

    fn plan(&self, _: &&'static str, snapshot: &Snapshot<'_, NoLookups>) -> Plan<Due> {
        // Without the owner we are being uninstalled, and an APIService left behind would point at no server.
        let Some(owner) = snapshot.get(&self.owner, &ObjectKey::cluster(&self.owner_name)) else {
            return Plan::new(Due::Nothing);
        };
        let secret = ObjectKey::new(self.service.namespace(), &secret_name(&self.service));
        let stored = snapshot.get(&self.secret, &secret);
        let renewal = stored.as_ref().and_then(|stored| stored.certificate.renewal(&self.host()));
        let is_usable = renewal.is_some_and(|time| time > snapshot.now());
        let Some(stored) = stored.as_ref().filter(|_| is_usable) else {
            let revision = stored.and_then(|stored| stored.revision.clone());
            return Plan::new(Due::Certificate(Box::new(self.metadata(secret.name(), revision, &owner))));
        };

        let service = ServiceReference {
            namespace: Some(self.service.namespace().into()),
            name: Some(self.service.name().into()),
            port: Some(self.port.into()),
        };
        let spec = Some(APIServiceSpec {
            group: Some(GROUP.into()),
            version: Some("v1".into()),
            service: Some(service.clone()),
            ca_bundle: Some(ByteString(stored.certificate.chain.clone())),
            group_priority_minimum: 2000,
            version_priority: 15,
            insecure_skip_tls_verify: None,
        });
        let live = snapshot.get(&self.api_service, &ObjectKey::cluster(API_SERVICE));
        let metadata =
            self.metadata(API_SERVICE, live.as_ref().and_then(|it| it.metadata.resource_version.clone()), &owner);
        let place = |it: &ServiceReference| (it.namespace.clone(), it.name.clone());
        let is_settled = live.is_some_and(|live| {
            // An APIService that names another Service belongs to another package server. Take over only once that
            // APIService has been deleted.
            let is_foreign =
                live.spec.as_ref().and_then(|spec| spec.service.as_ref()).map(place) != Some(place(&service));
            is_foreign || (live.spec == spec && live.metadata.owner_references == metadata.owner_references)
        });
        let due = if is_settled {
            Due::Nothing
        } else {
            Due::ApiService(Box::new(APIService { metadata, spec, status: None }))
        };
        Plan::new(due).wake_at(renewal)
    }

    async fn apply(&self, _: &&'static str, due: &Due, applier: &Applier<'_>) -> anyhow::Result<()> {
        let (target, body) = match due {
            Due::Nothing => return Ok(()),
            Due::ApiService(object) => (Target::of::<APIService>("", API_SERVICE), json!(object)),
            Due::Certificate(metadata) => {
                let Certificate { chain, key } = Certificate::self_signed(&self.host(), Timestamp::now())?;
                let secret = Secret {
                    metadata: ObjectMeta::clone(metadata),
                    type_: Some("kubernetes.io/tls".into()),
                    data: Some([("tls.crt".into(), ByteString(chain)), ("tls.key".into(), ByteString(key))].into()),
                    ..Secret::default()
                };
                (Target::of::<Secret>(self.service.namespace(), &secret_name(&self.service)), json!(secret))
            }
        };
        let writer = applier.acting_as(Account::Controller);
        let exists = body["metadata"]["resourceVersion"].is_string();
        if exists {
            writer.replace(&target, &body).await?
        } else {
            writer.create(&target, &body).await?
        };
        Ok(())
    }
}
