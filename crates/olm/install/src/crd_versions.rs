//! Where the versions of a CRD depart from the bundle's, for the sake of the operators that run.

use serde_json::{Value, json};

use crate::conversion::has_webhook;
use crate::installed::Installed;
use crate::object::Object;

fn versions_mut(crd: &mut Object) -> Option<&mut Vec<Value>> {
    crd.data.pointer_mut("/spec/versions")?.as_array_mut()
}

fn storage_version(crd: &Object) -> Option<&Value> {
    crd.items("/spec/versions").iter().find(|version| version["storage"] == true).map(|version| &version["name"])
}

/// Goes on serving the versions that `others` work with. Returns the names of those versions.
///
/// Refusing the upgrade is no option, because two installs of one package would then wait for each other.
pub(crate) fn keep_served(wanted: &mut Object, live: &Object, others: &[&Installed]) -> Vec<String> {
    let mut kept = Vec::new();
    let Some(versions) = versions_mut(wanted) else { return kept };
    for old in live.items("/spec/versions").iter().filter(|version| version["served"] == true) {
        let name = old["name"].as_str().unwrap_or_default();
        if !others.iter().any(|other| other.uses_version(live.name(), name)) {
            continue;
        }
        match versions.iter_mut().find(|version| version["name"] == name) {
            Some(same) if same["served"] == true => continue,
            Some(same) => same["served"] = json!(true),
            None => {
                let mut old = old.clone();
                old["storage"] = json!(false);
                versions.push(old);
            }
        }
        kept.push(name.to_owned());
    }
    kept
}

/// For a CRD whose conversion webhook comes with the new CSV: leaves the storage version as it is for now. Until that
/// webhook is set, each write would be pruned to the new version's schema. And once a version has been the storage
/// version, no rollback can drop it. Returns the merge patch that moves the storage later.
pub(crate) fn postpone_storage(wanted: &mut Object, live: &Object) -> Option<Value> {
    let present = storage_version(live)?;
    if has_webhook(live) || storage_version(wanted) == Some(present) {
        return None;
    }
    let versions = versions_mut(wanted)?;
    if versions.iter().all(|version| version["name"] != *present) {
        return None;
    }
    let patch = json!({"spec": {"versions": versions}});
    for version in versions.iter_mut().filter(|version| version.is_object()) {
        version["storage"] = json!(version["name"] == *present);
    }
    Some(patch)
}

#[cfg(test)]
mod tests {
    use olm_api::csv::CrdDescription;

    use super::*;
    use crate::fixtures::{installed, object};

    /// A CRD from the names of its versions, with `*` before the storage version and `-` before one that is not served.
    fn crd(words: &str) -> Object {
        let version = |word: &str| {
            let name = word.trim_start_matches(['*', '-']);
            json!({"name": name, "served": !word.contains('-'), "storage": word.contains('*')})
        };
        let versions: Vec<_> = words.split(' ').map(version).collect();
        object(json!({"metadata": {"name": "widgets.shop"}, "spec": {"versions": versions}}))
    }

    #[test]
    fn a_version_stays_served_while_another_operator_works_with_it() {
        let mut other = installed("far", "shop.v1.0.0", "");
        let used = CrdDescription { name: "widgets.shop".into(), version: "v1".into(), ..CrdDescription::default() };
        other.csv.spec.custom_resource_definitions.required.push(used);
        for (live, shipped, expected) in [
            ("v1 *v2", "*v2", "*v2 v1"),
            ("v1 *v2", "-v1 *v2", "v1 *v2"),
            ("*v1 v2", "*v1", "*v1"),
            ("-v1 *v2", "*v2", "*v2"),
        ] {
            let mut wanted = crd(shipped);
            let kept = keep_served(&mut wanted, &crd(live), &[&other]);
            assert_eq!(wanted, crd(expected), "{live} to {shipped}");
            assert_eq!(kept.is_empty(), shipped == expected);
        }
    }

    #[test]
    fn the_storage_moves_only_once_there_is_a_webhook() {
        let mut wanted = crd("v1 *v2");
        assert_eq!(postpone_storage(&mut wanted, &crd("*v1")), Some(crd("v1 *v2").data));
        assert_eq!(wanted, crd("*v1 v2"));

        let mut converted = crd("*v1 v2");
        converted.data["spec"]["conversion"] = json!({"strategy": "Webhook"});
        assert_eq!(postpone_storage(&mut crd("v1 *v2"), &converted), None);
        assert_eq!(postpone_storage(&mut crd("*v1 v2"), &crd("*v1")), None);
    }
}
