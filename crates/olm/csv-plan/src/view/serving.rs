//! Views of what stands between the API server and an operator's pods.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString,
    api::core::v1::{ServicePort, ServiceSpec},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceConversion,
    kube_aggregator::pkg::apis::apiregistration::v1::APIServiceSpec,
};
use olm_api::names;
use serde::Deserialize;
use serde_json::Value;

use super::{Detail, Index, Meta, Packed, Wire, parse};
use crate::{
    ROTATE,
    certs::{self, Validity},
};

#[derive(Deserialize, Default, Clone, PartialEq)]
#[serde(default)]
pub(crate) struct StatusCondition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct Conditions {
    /// A new CRD has `null` here.
    pub conditions: Option<Vec<StatusCondition>>,
}

impl Conditions {
    pub fn find(&self, kind: &str) -> Option<&StatusCondition> {
        self.conditions.iter().flatten().find(|condition| condition.kind == kind)
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.find(kind).is_some_and(|condition| condition.status == "True")
    }
}

/// The public half of a certificate's Secret. Nothing is kept of a key, or of any other Secret's data.
#[derive(PartialEq)]
pub(crate) struct Secret {
    pub ca: String,
    /// `None` unless it holds a certificate that the CA signed, and the key to it.
    pub validity: Option<Validity>,
    pub ca_hash: Option<String>,
    pub rotation_requested: bool,
}

impl Detail for Secret {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let is_ours = wire.metadata.name.ends_with(&names::cert_secret(&names::service("")));
        let data: BTreeMap<String, Option<ByteString>> = if is_ours { parse(wire.data)? } else { BTreeMap::new() };
        let entry = |key: &str| data.get(key).and_then(Option::as_ref).map_or(&[][..], |bytes| &bytes.0);
        let has_its_key = certs::is_key_of(entry("tls.key"), entry("tls.crt"));
        let validity = if has_its_key { Validity::of(entry(names::CA_KEY), entry("tls.crt")) } else { None };
        let mut annotations = wire.metadata.annotations()?;
        Ok(Some(Self {
            ca: String::from_utf8_lossy(entry(names::CA_KEY)).into(),
            validity,
            ca_hash: annotations.remove(names::CA_HASH),
            rotation_requested: annotations.get(ROTATE).is_some_and(|value| value == "true"),
        }))
    }
}

#[derive(PartialEq)]
pub(crate) struct Service {
    pub selector: BTreeMap<String, String>,
    pub ports: Box<[ServicePort]>,
}

impl Detail for Service {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let spec: ServiceSpec = parse(wire.spec)?;
        Ok(Some(Self { selector: spec.selector.unwrap_or_default(), ports: spec.ports.unwrap_or_default().into() }))
    }
}

/// A CRD less its schemas.
#[derive(PartialEq)]
pub(crate) struct Crd {
    pub kind: String,
    pub served: Box<[String]>,
    pub established: bool,
    pub preserves_unknown_fields: bool,
    pub conversion: Packed<CustomResourceConversion>,
    /// The namespace and name of each CSV that it was installed with.
    pub alongside: Box<[(String, String)]>,
}

impl Crd {
    /// Whether it was installed from the same bundle as this CSV.
    pub fn came_with(&self, csv: &Meta) -> bool {
        self.alongside.iter().any(|(namespace, name)| namespace == csv.namespace() && name == csv.name())
    }
}

impl Detail for Crd {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            names: Entry,
            versions: Vec<Entry>,
            preserve_unknown_fields: bool,
            conversion: Packed<CustomResourceConversion>,
        }
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Entry {
            kind: String,
            name: String,
            served: bool,
        }
        let spec: Spec = parse(wire.spec)?;
        let status: Conditions = parse(wire.status)?;
        let annotations = wire.metadata.annotations()?;
        Ok(Some(Self {
            kind: spec.names.kind,
            served: spec.versions.into_iter().filter(|version| version.served).map(|version| version.name).collect(),
            established: status.holds("Established") && status.holds("NamesAccepted"),
            preserves_unknown_fields: spec.preserve_unknown_fields,
            conversion: spec.conversion,
            alongside: names::installed_alongside(&annotations).map(|(ns, name)| (ns.into(), name.into())).collect(),
        }))
    }

    fn indexes(&self, meta: &Meta, found: &mut dyn FnMut(Index<'_>)) {
        meta.name().split_once('.').into_iter().for_each(|(_, group)| found(Index::Defines(group, &self.kind)));
    }
}

#[derive(PartialEq)]
pub(crate) struct ApiService {
    pub spec: Packed<APIServiceSpec>,
    pub is_aggregated: bool,
    /// The reason why the APIService is not Available, if it is not. The message is left out, as it names ports and
    /// addresses.
    pub outage: Option<String>,
}

impl Detail for ApiService {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let spec: Packed<APIServiceSpec> = Packed::new(wire.spec)?;
        let status: Conditions = parse(wire.status)?;
        let reason = status.find("Available").map_or("NotYetChecked", |condition| &condition.reason);
        let outage = (!status.holds("Available")).then(|| reason.into());
        Ok(Some(Self { is_aggregated: spec.unpack().service.is_some(), spec, outage }))
    }
}

#[derive(PartialEq)]
pub(crate) struct WebhookConfiguration {
    /// As JSON, since what others have set in them is written back as it is.
    pub webhooks: Packed<Vec<Value>>,
    /// The name of the Service behind its first webhook.
    pub service: String,
    pub bundle: String,
}

impl Detail for WebhookConfiguration {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        if !wire.metadata.concerns_olm() {
            return Ok(None);
        }
        let webhooks: Value = parse(wire.webhooks)?;
        let at = |pointer| webhooks.pointer(pointer).unwrap_or(&Value::Null);
        let bundle = Option::<ByteString>::deserialize(at("/0/clientConfig/caBundle"))?.unwrap_or_default();
        Ok(Some(Self {
            webhooks: Packed::new(wire.webhooks)?,
            service: at("/0/clientConfig/service/name").as_str().unwrap_or_default().into(),
            bundle: String::from_utf8_lossy(&bundle.0).into(),
        }))
    }
}
