//! Our definitions against OpenShift's own, which are taken from the folder in `STEWARD_REFERENCE_CRDS`.

#[cfg(test)]
mod tests {
    use std::{env, fs, path::Path};

    use serde_json::{Value, json};

    /// The places where `ours` would prune or refuse something that `theirs` keeps.
    fn losses(path: &str, theirs: &Value, ours: &Value) -> Vec<String> {
        let keeps_all = |schema: &Value| schema["x-kubernetes-preserve-unknown-fields"] == true;
        let required = |schema: &Value| schema["required"].as_array().cloned().unwrap_or_default();
        let limits = ["enum", "pattern", "maxItems", "maxLength", "format", "x-kubernetes-list-type"];
        if ours["type"] != theirs["type"]
            || (keeps_all(theirs) && !keeps_all(ours))
            || (theirs["nullable"] == true && ours["nullable"] != true)
            || required(ours).iter().any(|field| !required(theirs).contains(field))
            || limits.iter().any(|limit| !ours[limit].is_null() && ours[limit] != theirs[limit])
        {
            return vec![path.to_owned()];
        }
        let mut found = Vec::new();
        for (name, field) in theirs["properties"].as_object().into_iter().flatten() {
            let implicit = path.is_empty() && ["apiVersion", "kind", "metadata"].contains(&name.as_str());
            if !(implicit || keeps_all(ours) && ours["properties"][name].is_null()) {
                found.extend(losses(&format!("{path}.{name}"), field, &ours["properties"][name]));
            }
        }
        for nested in ["items", "additionalProperties"].into_iter().filter(|nested| theirs[nested].is_object()) {
            found.extend(losses(&format!("{path}[]"), &theirs[nested], &ours[nested]));
        }
        found
    }

    #[test]
    fn a_missing_field_is_a_loss() {
        let with = |fields| json!({"type": "object", "properties": fields});
        assert_eq!(losses("", &with(json!({"a": {"type": "string"}})), &with(json!({}))), [".a"]);
    }

    #[test]
    #[ignore = "needs STEWARD_REFERENCE_CRDS"]
    fn ours_keep_whole_what_the_reference_keeps_under_the_same_names() {
        let folder = env::var_os("STEWARD_REFERENCE_CRDS").expect("STEWARD_REFERENCE_CRDS is not set");
        for crd in openshift_api::crds() {
            let file = Path::new(&folder).join(format!("openshift/{}.yaml", crd.spec.names.plural));
            let reference: Value = serde_saphyr::from_str(&fs::read_to_string(file).unwrap()).unwrap();
            let theirs = &reference["spec"];
            let ours = &json!(crd.spec);

            let identity = |spec: &Value| {
                let names = &spec["names"];
                let version = &spec["versions"][0];
                let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
                let columns: Vec<_> = list(&version["additionalPrinterColumns"])
                    .iter()
                    .map(|column| json!([column["name"], column["type"], column["jsonPath"]]))
                    .collect();
                json!([
                    [spec["group"], spec["scope"], names["kind"], names["singular"], list(&names["shortNames"])],
                    [list(&spec["versions"]).len(), version["name"], version["subresources"], columns],
                ])
            };
            assert_eq!(identity(ours), identity(theirs));

            let schema = |spec: &Value| spec["versions"][0]["schema"]["openAPIV3Schema"].clone();
            assert_eq!(losses("", &schema(theirs), &schema(ours)), [""; 0], "in {}", crd.spec.names.kind);
        }
    }
}
