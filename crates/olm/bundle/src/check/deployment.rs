//! What the API server demands of a Deployment in the install strategy.

use std::collections::HashSet;

use olm_api::certificates;
use serde_json::Value;

use super::checker::{Checker, Form};
use crate::bundle::Bundle;

pub fn check_all(bundle: &Bundle, check: &mut Checker<'_>) {
    let strategy = &bundle.csv.spec.install.spec;
    let mut accounts = HashSet::from(["", "default"]);
    accounts
        .extend(strategy.permissions.iter().chain(&strategy.cluster_permissions).map(|it| &*it.service_account_name));
    accounts.extend(bundle.objects.iter().filter(|it| it.kind.name == "ServiceAccount").map(|it| it.name()));

    let mut names = HashSet::new();
    for (index, entry) in strategy.deployments.iter().enumerate() {
        let at = format!("/spec/install/spec/deployments/{index}");
        check.require(names.insert(&entry.name), &at, format_args!("the Deployment {} is listed twice", entry.name));
        deployment(&accounts, check, &at);
    }
}

/// `entry` points at one item of `deployments`, and `accounts` are the ServiceAccounts that will exist.
fn deployment(accounts: &HashSet<&str>, check: &mut Checker<'_>, entry: &str) {
    let csv = check.manifest;
    let labels = format!("{entry}/spec/template/metadata/labels");
    let pod = format!("{entry}/spec/template/spec");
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
    let message = format!("no pod starts until the ServiceAccount {account} exists, and the bundle does not make it");
    check.advise(accounts.contains(account), &at, message);

    containers(check, &pod);
}

fn containers(check: &mut Checker<'_>, pod: &str) {
    let csv = check.manifest;
    check.require(!csv.items(&format!("{pod}/containers")).is_empty(), pod, "a pod needs a container");
    let mut volumes = HashSet::from(certificates::VOLUMES.map(|added_by_olm| added_by_olm.name));
    volumes.extend(csv.items(&format!("{pod}/volumes")).iter().filter_map(|volume| volume["name"].as_str()));
    let mut names = HashSet::new();
    for list in ["initContainers", "containers"] {
        for (index, container) in csv.items(&format!("{pod}/{list}")).iter().enumerate() {
            let at = format!("{pod}/{list}/{index}");
            check.name(&format!("{at}/name"), Form::Label);
            check.require(names.insert(container["name"].as_str()), &at, "two containers have this name");
            if container["image"].as_str().unwrap_or_default().is_empty() {
                check.error(&at, "a container needs an image");
            } else {
                check.image(&format!("{at}/image"));
            }
            for (index, mount) in csv.items(&format!("{at}/volumeMounts")).iter().enumerate() {
                let name = mount["name"].as_str().unwrap_or_default();
                let message = format_args!("the pod has no volume {name:?}");
                check.require(volumes.contains(name), &format!("{at}/volumeMounts/{index}"), message);
            }
        }
    }
}
