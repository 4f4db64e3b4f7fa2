//! The series that OpenShift exports for a ClusterOperator, here for the verdict of either profile.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use conditions::{Condition, Status};
use openshift_api::{AVAILABLE, OPERATOR_VERSION, OperandVersion};
use prometheus::{IntGaugeVec, Opts, Registry};

use crate::gauges::Gauges;

pub struct ConditionMetrics {
    name: String,
    up: Gauges<3>,
    conditions: Gauges<3>,
    transitions: IntGaugeVec,
    last_seen: RefCell<BTreeMap<String, Status>>,
}

impl ConditionMetrics {
    pub fn new(registry: &Registry, name: &str) -> prometheus::Result<Self> {
        let help = "How often this process has seen a condition change its status.";
        let transitions =
            IntGaugeVec::new(Opts::new("cluster_operator_condition_transitions", help), &["name", "condition"])?;
        registry.register(Box::new(transitions.clone()))?;
        Ok(Self {
            name: name.to_owned(),
            up: Gauges::register(
                registry,
                "cluster_operator_up",
                "1 while Available is True, else 0.",
                ["name", "reason", "version"],
            )?,
            conditions: Gauges::register(
                registry,
                "cluster_operator_conditions",
                "1 for a condition that is True and 0 for one that is False. One that is Unknown has no series.",
                ["condition", "name", "reason"],
            )?,
            transitions,
            last_seen: RefCell::default(),
        })
    }

    pub fn set(&self, conditions: &[Condition], versions: &[OperandVersion]) {
        let name = self.name.as_str();
        let version = versions.iter().find(|entry| entry.name == OPERATOR_VERSION).map_or("", |entry| &entry.version);
        let mut up = Vec::new();
        let mut known = Vec::new();
        for condition @ Condition { type_, status, reason, .. } in conditions {
            if type_ == AVAILABLE {
                up.push(([name, reason, version].map(Arc::from), condition.is_true().into()));
            }
            if *status != Status::Unknown {
                known.push(([type_.as_str(), name, reason].map(Arc::from), condition.is_true().into()));
            }
            let before = self.last_seen.borrow_mut().insert(type_.clone(), *status);
            let moved = before.is_some_and(|before| before != *status);
            self.transitions.with_label_values(&[name, type_]).add(moved.into());
        }
        self.up.replace(up);
        self.conditions.replace(known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{at, series};

    #[test]
    fn series_follow_the_latest_verdict() {
        let registry = Registry::new();
        let metrics = ConditionMetrics::new(&registry, "dns").unwrap();
        for (status, reason) in [(Status::True, "Fine"), (Status::True, "Fine"), (Status::Unknown, "Old")] {
            metrics
                .set(&[Condition::new(AVAILABLE, status, reason, "", at(0))], &[OperandVersion::new("operator", "1")]);
        }
        let expected = [
            r#"cluster_operator_condition_transitions{condition="Available",name="dns"} 1"#,
            r#"cluster_operator_up{name="dns",reason="Old",version="1"} 0"#,
        ];
        assert_eq!(series(&registry), expected);
    }
}
