//! [`DnsReport`], the kind in which the DNS status operator says whether cluster DNS works, and the two kinds through
//! which it talks to its agents.

mod agent;
mod diagnosis;
mod report;
mod target;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
pub use openshift_api::crds as openshift_crds;

pub use self::{
    agent::{
        DnsNodeReport, DnsNodeReportSpec, DnsProbePlan, DnsProbePlanSpec, FaultTarget, MAX_PLANNED_NAMES,
        MAX_PLANNED_TARGETS, NodeFault, PlannedTarget,
    },
    diagnosis::{Component, Finding, MAX_FINDINGS, MAX_UNKNOWN_NODES, NodeCounts, Scope, Symptom},
    report::{
        CorefileLoad, CorefileState, DnsReport, DnsReportSpec, DnsReportStatus, FailingTarget, Forwarding,
        MAX_FAILING_TARGETS, REPORT_NAME,
    },
    target::{Failure, NameKind, TargetKind, Transport},
};

/// The definitions that the operator needs in its default profile. All but the first are for agents.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![DnsReport::crd(), DnsProbePlan::crd(), DnsNodeReport::crd()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_cluster_scoped_with_the_columns_of_a_cluster_operator() {
        let report = DnsReport::crd();
        let operator = openshift_api::ClusterOperator::crd();
        assert_eq!(report.metadata.name.as_deref(), Some("dnsreports.steward.dev"));
        assert_eq!((report.spec.scope.as_str(), report.spec.versions[0].name.as_str()), ("Cluster", "v1alpha1"));
        assert_eq!(
            report.spec.versions[0].additional_printer_columns,
            operator.spec.versions[0].additional_printer_columns
        );
    }
}
