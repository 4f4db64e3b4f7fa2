//! What the controller demands of a ClusterServiceVersion.

use std::collections::{HashMap, HashSet};

use olm_api::csv::{DEPLOYMENT_STRATEGY, InstallModeType};
use olm_api::validity::{self, RuleList};

use super::checker::{Checker, Form};
use crate::bundle::Bundle;

pub fn check(bundle: &Bundle, check: &mut Checker<'_>) {
    let spec = &bundle.csv.spec;
    // The CSV's name and the package's name both end up in labels.
    check.name("/metadata/name", Form::LabelValue);
    let package = &bundle.package;
    let message = format!("the package is named {package:?}, but must be {}", Form::Subdomain.rule());
    check.require(Form::Subdomain.fits(package), "/metadata/name", message);
    check.advise(!spec.version.is_empty(), "/spec", "spec.version is missing, and counts as 0.0.0");
    let minimum = &spec.min_kube_version;
    let readable = minimum.is_empty() || versions::check_min_kube_version(minimum, "999999.0.0").is_ok();
    check.require(readable, "/spec/minKubeVersion", format_args!("{minimum:?} needs three numbers, such as 1.30.0"));

    install_modes(bundle, check);
    strategy(bundle, check);
    apis(bundle, check);
}

fn install_modes(bundle: &Bundle, check: &mut Checker<'_>) {
    let modes = &bundle.csv.spec.install_modes;
    let known = |type_| type_ != InstallModeType::Unknown;
    let any = modes.iter().any(|mode| mode.supported && known(mode.type_));
    check.require(any, "/spec/installModes", "no install mode is supported, so no OperatorGroup would fit");
    for (index, mode) in modes.iter().enumerate() {
        let at = format!("/spec/installModes/{index}/type");
        let name = check.manifest.text(&at);
        check.advise(known(mode.type_), &at, format_args!("{name:?} is not an install mode"));
    }
    if let Some(index) = validity::repeated_install_mode(modes) {
        let at = format!("/spec/installModes/{index}/type");
        let name = check.manifest.text(&at);
        check.error(&at, format_args!("the install mode {name} is listed twice"));
    }
}

fn strategy(bundle: &Bundle, check: &mut Checker<'_>) {
    let install = &bundle.csv.spec.install;
    check.require(
        install.strategy == DEPLOYMENT_STRATEGY,
        "/spec/install/strategy",
        "the strategy must be \"deployment\"",
    );
    let lists = [
        ("permissions", RuleList::Permissions, &install.spec.permissions),
        ("clusterPermissions", RuleList::ClusterPermissions, &install.spec.cluster_permissions),
    ];
    for (field, list, permissions) in lists {
        for (index, permission) in permissions.iter().enumerate() {
            let at = format!("/spec/install/spec/{field}/{index}");
            check.name(&format!("{at}/serviceAccountName"), Form::Subdomain);
            for (index, rule) in permission.rules.iter().enumerate() {
                if let Some(fault) = validity::rule_fault(rule, list) {
                    check.error(&format!("{at}/rules/{index}"), fault);
                }
            }
        }
    }
}

fn apis(bundle: &Bundle, check: &mut Checker<'_>) {
    let crds = &bundle.csv.spec.custom_resource_definitions;
    for (index, required) in crds.required.iter().enumerate() {
        let at = format!("/spec/customresourcedefinitions/required/{index}/name");
        check.require(required.plural_and_group().is_some(), &at, "a CRD's name is its plural, a dot and its group");
    }
    let in_bundle: HashMap<_, _> = bundle.crds.iter().map(|crd| (crd.name(), crd)).collect();
    let served: HashSet<_> =
        bundle.crds.iter().flat_map(|crd| crd.served_versions().map(|version| (crd.name(), version))).collect();
    for (index, owned) in crds.owned.iter().enumerate() {
        let at = format!("/spec/customresourcedefinitions/owned/{index}");
        let name = owned.name.as_str();
        let version = owned.version.as_str();
        let Some(crd) = in_bundle.get(name) else {
            check.error(&format!("{at}/name"), format_args!("the owned CRD {name} is not in the bundle"));
            continue;
        };
        let message = format_args!("the CRD {name} does not serve {version}");
        check.require(served.contains(&(name, version)), &format!("{at}/version"), message);
        let kind = crd.text("/spec/names/kind");
        check.advise(
            kind == owned.kind,
            &format!("{at}/kind"),
            format_args!("the kind of the CRD {name} is {kind:.63}"),
        );
    }
    let owned: HashSet<_> = crds.owned.iter().map(|crd| crd.name.as_str()).collect();
    for name in in_bundle.keys().filter(|name| !owned.contains(*name)) {
        let message = format_args!("the bundle has the CRD {name}, which is not listed as owned");
        check.warn("/spec/customresourcedefinitions", message);
    }
}
