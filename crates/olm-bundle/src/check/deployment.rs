//! What the API server demands of a Deployment in the install strategy.

use serde_json::Value;

use super::{Checker, Form};
use crate::Bundle;

/// `entry` points at one item of `deployments`.
pub fn check(bundle: &Bundle, check: &mut Checker<'_>, entry: &str) {
    let csv = check.manifest;
    let (labels, pod) = (format!("{entry}/spec/template/metadata/labels"), format!("{entry}/spec/template/spec"));
    check.name(&format!("{entry}/name"), Form::Subdomain);
    check.labels(&format!("{entry}/label"));
    check.labels(&labels);

    let at = format!("{entry}/spec/selector");
    let field = |pointer: &str| csv.object.pointer(pointer).unwrap_or(&Value::Null);
    let wanted: Vec<_> = field(&at)["matchLabels"].as_object().into_iter().flatten().collect();
    let selects = !wanted.is_empty() || !csv.items(&format!("{at}/matchExpressions")).is_empty();
    check.require(selects, &at, "a Deployment's selector cannot be empty");
    for (key, value) in wanted {
        let message = format!("the selector wants {key}: {value}, which the pod template's labels lack");
        check.require(field(&labels)[key] == *value, &at, message);
    }

    let at = format!("{pod}/serviceAccountName");
    let account = csv.text(&at);
    let strategy = &bundle.csv.spec.install.spec;
    let made =
        strategy.permissions.iter().chain(&strategy.cluster_permissions).any(|it| it.service_account_name == account)
            || bundle.objects.iter().any(|it| it.kind.name == "ServiceAccount" && it.name() == account);
    let message = format!("no pod starts until the ServiceAccount {account} exists, and the bundle does not make it");
    check.advise(made || matches!(account, "" | "default"), &at, message);

    check.require(!csv.items(&format!("{pod}/containers")).is_empty(), &pod, "a pod needs a container");
    let volumes = csv.items(&format!("{pod}/volumes"));
    let mut names = Vec::new();
    for list in ["initContainers", "containers"] {
        for (index, container) in csv.items(&format!("{pod}/{list}")).iter().enumerate() {
            let at = format!("{pod}/{list}/{index}");
            check.name(&format!("{at}/name"), Form::Label);
            check.require(!names.contains(&&container["name"]), &at, "two containers have this name");
            names.push(&container["name"]);
            check.require(!csv.text(&format!("{at}/image")).is_empty(), &at, "a container needs an image");
            for (index, mount) in csv.items(&format!("{at}/volumeMounts")).iter().enumerate() {
                let name = &mount["name"];
                let added_by_olm = name == "webhook-cert" || name == "apiservice-cert";
                let exists = added_by_olm || volumes.iter().any(|volume| volume["name"] == *name);
                check.require(
                    exists,
                    &format!("{at}/volumeMounts/{index}"),
                    format_args!("the pod has no volume {name}"),
                );
            }
        }
    }
}
