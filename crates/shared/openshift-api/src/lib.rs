//! The OpenShift kinds that Steward reads and writes: [`ClusterOperator`] and [`Dns`].

mod cluster_operator;
mod dns;

pub use cluster_operator::{
    AVAILABLE, ClusterOperator, ClusterOperatorSpec, ClusterOperatorStatus, DEGRADED, OPERATOR_VERSION, OperandVersion,
    PROGRESSING, RelatedObject, STANDARD_TYPES, UPGRADEABLE,
};
pub use dns::{Dns, DnsSpec, DnsStatus};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// The definitions of both kinds, **for test clusters only**: other software takes a CRD in an `openshift.io` group
/// as the sign that it runs on OpenShift.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut dns = Dns::crd();
    // The derive always requires `spec`, but OpenShift accepts a DNS without one.
    for schema in dns.spec.versions.iter_mut().filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        schema.required = None;
    }
    vec![ClusterOperator::crd(), dns]
}
