//! Which conversion a CRD has after an upgrade.
//!
//! A conversion that the CSV describes belongs to the CSV controller, and stays as it is. Otherwise the bundle's
//! conversion is written. An admin's edit stays for as long as the bundle's conversion does not change. Once the bundle
//! changes its conversion, the bundle wins, since the old webhook would not know the new versions.

use serde_json::Value;

use crate::edits::{self, RECORD, Record};
use crate::object::Object;
use crate::refusal::Warning;

const SERVICE: &str = "/spec/conversion/webhook/clientConfig/service";
const CA_BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";

fn path() -> Vec<String> {
    vec!["spec".into(), "conversion".into()]
}

pub(crate) fn has_webhook(crd: &Object) -> bool {
    crd.text("/spec/conversion/strategy") == "Webhook"
}

/// Notes on a rendered CRD which conversion webhook the bundle gives it.
pub(crate) fn record(crd: &mut Object) {
    if has_webhook(crd) {
        let digest = edits::digest(&path(), &crd.data["spec"]["conversion"]);
        crd.annotations_mut().insert(RECORD.into(), digest);
    }
}

/// Puts into a rendered CRD what is to stay of the live CRD's conversion.
pub(crate) fn keep(crd: &mut Object, live: &Object, is_described: bool, warnings: &mut Vec<Warning>) {
    if !crd.data["spec"].is_object() {
        return;
    }
    let is_edited = is_edited(live);
    let is_as_before = match Record::of(live) {
        Some(record) => record.has(&path(), &crd.data["spec"]["conversion"]),
        None => !has_webhook(crd),
    };
    if (is_described && has_webhook(live)) || (is_edited && is_as_before) {
        crd.data["spec"]["conversion"] = live.data["spec"]["conversion"].clone();
        return;
    }
    let service = |it: &Object| ["namespace", "name"].map(|key| it.text(&format!("{SERVICE}/{key}")).to_owned());
    if has_webhook(crd) && has_webhook(live) && service(crd) == service(live) {
        // A bundle cannot know the CA of its Service. The tool that injected the CA may not inject it a second time.
        let client = crd.data.pointer_mut("/spec/conversion/webhook/clientConfig").and_then(Value::as_object_mut);
        if let (Some(client), Some(ca)) = (client, live.data.pointer(CA_BUNDLE)) {
            client.entry("caBundle").or_insert_with(|| ca.clone());
        }
    }
    if is_edited && !is_described && crd.data["spec"]["conversion"] != live.data["spec"]["conversion"] {
        warnings.push(Warning::ConversionOverwritten(live.id()));
    }
}

/// Whether somebody has changed more of the conversion than its CA.
fn is_edited(live: &Object) -> bool {
    fn has_more_than_the_ca(set: &Value) -> bool {
        let parts = set.as_object().into_iter().flatten();
        parts.into_iter().any(|(key, part)| match key.as_str() {
            "." | "f:caBundle" => false,
            "f:webhook" | "f:clientConfig" => has_more_than_the_ca(part),
            _ => true,
        })
    }
    let sets = edits::within(&edits::within(&edits::edited_fields(live), "spec"), "conversion");
    // Whoever creates a CRD counts as having set the default, which is no conversion.
    (has_webhook(live) || Record::of(live).is_some()) && sets.into_iter().any(has_more_than_the_ca)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    /// A CRD that converts through the Service with this name, if any.
    fn crd(service: &str) -> Object {
        let webhook = json!({"clientConfig": {"service": {"namespace": "ns", "name": service}}});
        let conversion = json!({"conversion": {"strategy": "Webhook", "webhook": webhook}});
        let mut crd = object(json!({"metadata": {}, "spec": if service.is_empty() { json!({}) } else { conversion }}));
        record(&mut crd);
        crd
    }

    fn live(installed: &str, service: &str, manager: &str, field: &str) -> Object {
        let mut live = crd(service);
        let set = json!({"f:spec": {"f:conversion": {"f:webhook": {"f:clientConfig": {field: {}}}}}});
        let managers = json!([{"manager": "olm-cli"}, {"manager": manager, "fieldsV1": set}]);
        live.metadata.managed_fields = serde_json::from_value(managers).unwrap();
        live.metadata.annotations = crd(installed).metadata.annotations;
        live
    }

    #[test]
    fn the_bundles_conversion_is_written_unless_the_csv_or_an_admin_has_a_say() {
        // The old bundle's Service, the live one and who set it, the new bundle's, and whether the new CSV describes
        // the conversion; then the Service in the end, and whether there is a warning.
        let cases = [
            ("old", "old", "olm-cli", "new", false, "new", false),
            ("old", "old", "olm-cli", "", false, "", false),
            ("", "made", "olm", "", true, "made", false),
            ("", "made", "olm", "new", false, "new", false),
            ("", "made", "olm", "", false, "", false),
            ("old", "mine", "kubectl", "old", false, "mine", false),
            ("old", "mine", "kubectl", "new", false, "new", true),
            ("", "mine", "kubectl", "", false, "mine", false),
        ];
        for case @ (old, now, manager, new, is_described, expected, warns) in cases {
            let mut new = crd(new);
            let mut warnings = Vec::new();
            keep(&mut new, &live(old, now, manager, "f:service"), is_described, &mut warnings);
            assert_eq!((new.text(&format!("{SERVICE}/name")), !warnings.is_empty()), (expected, warns), "{case:?}");
        }
    }

    #[test]
    fn an_injected_ca_stays_with_its_service() {
        let mut live = live("old", "old", "cainjector", "f:caBundle");
        live.data["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] = json!("Q0E=");
        for (service, ca) in [("old", "Q0E="), ("new", "")] {
            let mut new = crd(service);
            let mut warnings = Vec::new();
            keep(&mut new, &live, false, &mut warnings);
            assert_eq!((new.text(CA_BUNDLE), warnings), (ca, vec![]));
        }
    }
}
