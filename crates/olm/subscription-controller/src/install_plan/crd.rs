//! Reads the objects of a CRD, so that `olm-install` can judge whether they would survive its replacement.

use kube::api::{ApiResource, GroupVersionKind, ListParams};
use olm_bundle::schema::{Problem, Validator};
use olm_install::{Lack, Object, Refusal, SchemaCheck, Survey, Violation};
use reconciler::Reader;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::bundle::folded;

const PAGE: u32 = 100;

#[derive(Debug, Default)]
pub struct CrdVerdict {
    /// Why the CRD must not be replaced, in words that begin as upstream's do.
    pub refusal: Option<String>,
    /// Objects that fail the new schema, where a conversion webhook may yet make them fit.
    pub doubt: Option<String>,
    /// Fields that objects have and the new schema would prune.
    pub loss: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
    items: Vec<Object>,
}

pub async fn check_crd(reader: &Reader, live: &Object, new: &Object) -> CrdVerdict {
    let name = live.name();
    let converts = new.text("/spec/conversion/strategy") == "Webhook";
    let mut refusals = Vec::new();
    for check in olm_install::crd_checks(&unfolded(live), &unfolded(new), converts) {
        let mut survey = Survey::default();
        if let Err(error) = survey_objects(reader, live, &check, &mut survey).await {
            survey.fail(format!("{error:#}"));
        }
        check.conclude(&survey, &mut refusals, &mut Vec::new());
    }

    let mut invalid = Vec::new();
    let mut pruned = Vec::new();
    let mut verdict = CrdVerdict::default();
    let prefix = format!("error validating existing CRs against new CRD's schema for \"{name}\"");
    for refusal in refusals {
        match refusal {
            Refusal::ResourceFails { object, violation, .. } => {
                let key = object.namespace.iter().chain([&object.name]).cloned().collect::<Vec<_>>().join("/");
                if violation.is_pruned {
                    pruned.push(format!("{} of \"{key}\"", violation.pointer));
                } else {
                    let api = format!("{}, Kind={}", object.api.api_version, object.api.kind);
                    let cause = violation.message;
                    invalid.push(format!(
                        "error validating {api} \"{key}\": updated validation is too restrictive: {cause}"
                    ));
                }
            }
            // Objects that cannot be read may be lost, so this is no mere doubt even where a webhook converts them.
            Refusal::ResourcesUnreadable { lack, .. } => {
                let cause = if let Lack::Unavailable(error) = &lack { error } else { "their version is not served" };
                verdict.refusal = Some(format!("{prefix}: error listing resources: {cause}"));
            }
            _ => {}
        }
    }
    if !invalid.is_empty() {
        let message = format!("{prefix}: {}. Correct or delete these objects", invalid.join("; "));
        if converts {
            verdict.doubt = Some(message);
        } else {
            verdict.refusal = Some(message);
        }
    }
    if let (None, Some(version)) = (&verdict.refusal, olm_install::catalog::dropped_version(live, new)) {
        verdict.refusal = Some(format!(
            "risk of data loss updating \"{name}\": new CRD removes version {version} that is listed as a stored version \
             on the existing CRD. Write every object again, and then take {version} out of status.storedVersions"
        ));
    }
    if !pruned.is_empty() {
        verdict.loss = Some(format!("the new CRD \"{name}\" would drop data: {}", pruned.join("; ")));
    }
    verdict
}

fn unfolded(crd: &Object) -> Object {
    serde_json::from_value(json!(folded::whole(&json!(crd)))).unwrap_or_else(|_| crd.clone())
}

/// Reads the objects page by page, so that any number of them can be checked.
async fn survey_objects(reader: &Reader, crd: &Object, check: &SchemaCheck, survey: &mut Survey) -> anyhow::Result<()> {
    let Some(api) = &check.api else { return Ok(()) };
    let (group, version) = api.group_and_version();
    let kind = GroupVersionKind::gvk(group, version, &api.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, crd.text("/spec/names/plural"));
    let mut params = ListParams::default().limit(PAGE);
    loop {
        let page: Page = serde_json::from_str(&reader.list(&resource, "", &params).await?)?;
        for object in &page.items {
            let value = json!(object);
            check.judge(survey, object.id(), violations(&check.before, &value), violations(&check.after, &value));
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

fn violations(schema: &Value, object: &Value) -> Vec<Violation> {
    let found = Validator::new(schema).check(object).into_iter();
    let harmful = found.filter(|violation| violation.problem != Problem::Unknown { kept: true });
    harmful.map(|it| Violation::new(it.pointer.clone(), it.to_string(), !it.is_refused())).collect()
}
