//! Whether a live object already is what a bundle wants, although the API server has filled in defaults.

use serde_json::Value;

use crate::crd;
use crate::object::{CRD, Object};

/// Whether `live` has all the content of `wanted`. Metadata does not count.
pub(crate) fn is_met(wanted: &Object, live: &Object) -> bool {
    if wanted.kind() == CRD {
        return crd::is_same(live, wanted);
    }
    if wanted.is_rbac() {
        // Here an absent field has a meaning: a rule without `resourceNames` is for every name.
        let is_aggregated = wanted.data.get("aggregationRule").is_some();
        if !is_aggregated && !is_within(&live.data["rules"], &wanted.data["rules"]) {
            return false;
        }
    }
    wanted.content().into_iter().all(|(key, value)| is_within(value, &live.data[key]))
}

/// Whether `whole` has every value that `part` sets.
pub(crate) fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(key, value)| {
            // Go writes 0 for a target port that is not set.
            (key == "targetPort" && *value == 0) || is_within(value, &whole[key])
        }),
        Value::Array(items) => {
            let others = whole.as_array().map_or(&[][..], Vec::as_slice);
            items.len() == others.len() && items.iter().zip(others).all(|(item, other)| is_within(item, other))
        }
        // The API server leaves out empty strings, false and zero.
        _ if whole.is_null() => *part == "" || *part == false || *part == 0,
        _ => part == whole,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    #[test]
    fn defaults_make_no_difference_but_a_narrower_rule_does() {
        let service = |port| object(json!({"metadata": {}, "spec": {"ports": [port]}}));
        let live = service(json!({"port": 80, "targetPort": 80, "protocol": "TCP"}));
        assert!(is_met(&service(json!({"port": 80, "targetPort": 0})), &live));
        assert!(!is_met(&service(json!({"port": 81})), &live));

        let role =
            |rule| object(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {}, "rules": [rule]}));
        let wide = role(json!({"verbs": ["get"]}));
        let narrow = role(json!({"verbs": ["get"], "resourceNames": ["a"]}));
        assert!(is_met(&wide, &wide) && !is_met(&wide, &narrow) && !is_met(&narrow, &wide));
    }
}
