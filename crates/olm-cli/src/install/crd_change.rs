//! Whether the objects of a CRD survive a change to it.

use std::collections::BTreeSet;

use kube::api::{DynamicObject, ListParams};
use kube::{ResourceExt, core::TypeMeta};
use olm_bundle::schema::{Problem, Validator};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Title};

const EXAMPLES: usize = 5;

fn versions(crd: &DynamicObject) -> impl Iterator<Item = &Value> {
    crd.data["spec"]["versions"].as_array().into_iter().flatten()
}

/// The refusal for a change that drops a version in which objects may be stored. The API server would refuse it too.
pub fn dropped_version(live: &DynamicObject, new: &DynamicObject) -> Option<String> {
    let mut stored = live.data["status"]["storedVersions"].as_array().into_iter().flatten();
    let dropped = stored.find(|name| versions(new).all(|version| version["name"] != **name))?.as_str()?;
    Some(format!(
        "the new CRD {} drops the stored version {dropped}; first rewrite its objects in a version that stays, and \
         remove {dropped} from the CRD's status.storedVersions",
        live.name_any()
    ))
}

/// What a new schema makes of the existing objects.
#[derive(Default)]
pub struct Impact {
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
}

/// Checks every object in every version whose schema changes. What fails the old schema as well is not held against it.
pub async fn impact(cluster: &Cluster, live: &DynamicObject, new: &DynamicObject, converts: bool) -> Impact {
    let (mut impact, name) = (Impact::default(), live.name_any());
    let served = |version: &&Value| version["served"] == true;
    for version in versions(new).filter(served) {
        // Without a webhook, a new version shows the stored objects as they are.
        let same = versions(live).filter(served).find(|it| it["name"] == version["name"]);
        let stored = || versions(live).filter(served).find(|it| it["storage"] == true && !converts);
        let Some(old) = same.or_else(stored) else { continue };
        let (before, after) = (&old["schema"]["openAPIV3Schema"], &version["schema"]["openAPIV3Schema"]);
        if before == after {
            continue;
        }

        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let spec = &live.data["spec"];
        let api_version = format!("{}/{}", text(&spec["group"]), text(&old["name"]));
        let types = TypeMeta { api_version, kind: text(&spec["names"]["kind"]) };
        let (mut old_rules, mut new_rules) = (Validator::new(before), Validator::new(after));
        let (mut seen, mut failing) = (0, 0);
        let judge = |object: DynamicObject| {
            seen += 1;
            let value = json!(object);
            let known = old_rules.check(&value);
            let mut harms = new_rules.check(&value).into_iter().filter(|it| !known.contains(it));
            let harm = harms.find_map(|it| match it.problem {
                Problem::Unknown { kept: true } => None,
                // Whatever the operator reports, it can report again; and a version that is only served stores nothing.
                Problem::Unknown { .. } if it.pointer.split('/').nth(1) == Some("status") => None,
                Problem::Unknown { .. } if version["storage"] != true && old["storage"] != true => None,
                Problem::Unknown { .. } => Some(format!("{it} any more, so its value would be lost")),
                _ => Some(it.to_string()),
            });
            failing += usize::from(harm.is_some());
            if let Some(harm) = harm.filter(|_| failing <= EXAMPLES) {
                impact.refusals.push(format!(
                    "{} would fail version {} of the new CRD {name}: {harm}; fix it, or use --skip-crd-check",
                    Title(&object),
                    text(&version["name"]),
                ));
            }
        };
        if let Err(error) = cluster.each(&types, "", ListParams::default(), judge).await {
            impact
                .refusals
                .push(format!("the objects of {name} cannot be checked ({error:#}); --skip-crd-check goes on"));
        }
        if failing > EXAMPLES {
            impact.refusals.push(format!("{} more objects would fail the new CRD {name}", failing - EXAMPLES));
        }
        if seen > 0 && !cel_rules(after).is_subset(&cel_rules(before)) {
            impact
                .warnings
                .push(format!("the CRD {name} gains CEL rules, which its {seen} object(s) were not checked against"));
        }
    }
    impact
}

fn cel_rules(schema: &Value) -> BTreeSet<&str> {
    let own = schema["x-kubernetes-validations"].as_array().into_iter().flatten().filter_map(|it| it["rule"].as_str());
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let nested = fields.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    own.chain(nested.flat_map(cel_rules)).collect()
}
