//! Views of OLM's other kinds, and of OpenShift's.

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1 as meta};
use olm_api::{
    Targets,
    condition::{OperatorConditionSpec, OperatorConditionStatus},
    config::{OlmConfigSpec, OlmConfigStatus},
    group::{OperatorGroupSpec, OperatorGroupStatus},
    install_plan::PlanPhase,
    names,
    operator::OperatorStatus,
    subscription::SubscriptionConfig,
};
use openshift_api::ClusterOperatorStatus;
use serde::Deserialize;

use super::{Detail, Index, Meta, Packed, Wire, parse};

#[derive(PartialEq)]
pub(crate) struct Group {
    pub spec: OperatorGroupSpec,
    pub status: Option<OperatorGroupStatus>,
    /// As its status has them.
    pub targets: Targets,
    /// The APIs in its annotation.
    pub claims: Box<[String]>,
}

impl Group {
    pub fn claims(&self, api: &str) -> bool {
        self.claims.iter().any(|claimed| claimed == api)
    }
}

impl Detail for Group {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let listed = wire.metadata.annotations()?.remove(names::PROVIDED_APIS).unwrap_or_default();
        let claims: BTreeSet<_> = listed.split(',').map(str::trim).filter(|api| !api.is_empty()).collect();
        let status: Option<OperatorGroupStatus> = parse(wire.status)?;
        Ok(Some(Self {
            spec: parse(wire.spec)?,
            targets: Targets::from_wire(status.iter().flat_map(|status| &status.namespaces)),
            status,
            claims: claims.into_iter().map(String::from).collect(),
        }))
    }

    fn indexes(&self, meta: &Meta, found: &mut dyn FnMut(Index<'_>)) {
        if self.targets.is_empty() {
            return;
        }
        self.claims.iter().for_each(|api| found(Index::Claims(api)));
        if self.targets == Targets::All {
            self.claims.iter().for_each(|api| found(Index::ClaimsGlobally(api)));
        } else {
            found(Index::Covers(meta.namespace()));
            self.targets.named().for_each(|namespace| found(Index::Covers(namespace)));
        }
    }
}

#[derive(PartialEq)]
pub(crate) struct Condition {
    pub generation: i64,
    pub spec: Packed<OperatorConditionSpec>,
    pub status: Packed<OperatorConditionStatus>,
}

impl Detail for Condition {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        let generation = wire.metadata.generation;
        Ok(Some(Self { generation, spec: Packed::new(wire.spec)?, status: Packed::new(wire.status)? }))
    }
}

#[derive(PartialEq)]
pub(crate) struct Config {
    pub copies_disabled: bool,
    pub conditions: Vec<meta::Condition>,
}

impl Detail for Config {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        Ok(Some(Self {
            copies_disabled: parse::<OlmConfigSpec>(wire.spec)?.copies_disabled(),
            conditions: parse::<OlmConfigStatus>(wire.status)?.conditions,
        }))
    }
}

#[derive(PartialEq)]
pub(crate) struct Operator {
    pub status: Packed<OperatorStatus>,
}

impl Detail for Operator {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        Ok(Some(Self { status: Packed::new(wire.status).unwrap_or_default() }))
    }
}

#[derive(PartialEq)]
pub(crate) struct Subscription {
    pub package: String,
    pub config: Packed<SubscriptionConfig>,
    /// The annotation that adds to its config.
    pub tunings: Option<String>,
    pub installed_csv: String,
    pub current_csv: String,
    pub install_plan: Option<String>,
}

impl Detail for Subscription {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Spec {
            name: String,
            config: Packed<SubscriptionConfig>,
        }
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Status {
            #[serde(rename = "installedCSV")]
            installed: String,
            #[serde(rename = "currentCSV")]
            current: String,
            #[serde(rename = "installPlanRef")]
            plan: ObjectReference,
        }
        let spec: Spec = parse(wire.spec)?;
        let status: Status = parse(wire.status)?;
        let mut annotations = wire.metadata.annotations()?;
        Ok(Some(Self {
            tunings: annotations.remove(olm_api::tuning::CONFIG),
            package: spec.name,
            config: spec.config,
            installed_csv: status.installed,
            current_csv: status.current,
            install_plan: status.plan.name,
        }))
    }
}

#[derive(PartialEq)]
pub(crate) struct InstallPlan {
    /// The CSVs whose objects it is still creating.
    pub installing: Box<[String]>,
    /// Whether the catalog operator is done with it, or waits for a person.
    pub is_at_rest: bool,
}

impl Detail for InstallPlan {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Part {
            cluster_service_version_names: Box<[String]>,
            phase: PlanPhase,
        }
        let spec: Part = parse(wire.spec)?;
        let status: Part = parse(wire.status)?;
        let installing =
            if status.phase == PlanPhase::Installing { spec.cluster_service_version_names } else { Box::default() };
        let is_at_rest = matches!(status.phase, PlanPhase::Complete | PlanPhase::Failed | PlanPhase::RequiresApproval);
        Ok(Some(Self { installing, is_at_rest }))
    }
}

#[derive(PartialEq)]
pub(crate) struct Notice {
    /// The UID of the CSV that it is about.
    pub subject: String,
}

impl Detail for Notice {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        Ok(Some(Self { subject: parse::<ObjectReference>(wire.involved_object)?.uid.unwrap_or_default() }))
    }
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Proxy {
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
}

impl Detail for Proxy {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        parse(wire.status).map(Some)
    }
}

#[derive(PartialEq)]
pub(crate) struct ClusterOperator {
    pub status: Packed<ClusterOperatorStatus>,
}

impl Detail for ClusterOperator {
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        Ok(Some(Self { status: Packed::new(wire.status).unwrap_or_default() }))
    }
}
