//! Whether the objects of a CRD would survive its replacement.

use kube::api::{ApiResource, GroupVersionKind, ListParams};
use olm_bundle::schema::{Problem, Validator};
use olm_install::Object;
use reconciler::Reader;
use serde::Deserialize;
use serde_json::Value;
use tokio::task::spawn_blocking;

const PAGE: u32 = 100;
const NAMED_OFFENDERS: usize = 5;

#[derive(Debug, Default)]
pub struct CrdVerdict {
    /// Why the CRD must not be replaced, in words that begin as upstream's do.
    pub refusal: Option<String>,
    /// Objects that fail the new schema, where a conversion webhook may yet make them fit.
    pub doubt: Option<String>,
    /// Fields that objects have and the new schema would prune.
    pub loss: Option<String>,
}

/// The first few objects that something is wrong with, and how many there are.
#[derive(Default)]
struct Offenders {
    named: Vec<String>,
    count: usize,
}

impl Offenders {
    fn add(&mut self, offence: String) {
        self.count += 1;
        if self.named.len() < NAMED_OFFENDERS {
            self.named.push(offence);
        }
    }

    fn describe(self) -> Option<String> {
        let more = self.count - self.named.len();
        let more = if more > 0 { format!("; and {more} more") } else { String::new() };
        (self.count > 0).then(|| self.named.join("; ") + &more)
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
    items: Vec<Value>,
}

pub async fn check_crd(reader: &Reader, live: &Object, new: &Object) -> CrdVerdict {
    let (name, mut verdict) = (live.name(), CrdVerdict::default());
    let (mut invalid, mut pruned) = (Offenders::default(), Offenders::default());
    for version in new.items("/spec/versions").iter().filter(|version| version["served"] == true) {
        let is_the_same = |old: &Value| old["name"] == version["name"] && old["served"] == true;
        if !live.items("/spec/versions").iter().any(is_the_same) {
            continue;
        }
        let kind = GroupVersionKind::gvk(
            live.text("/spec/group"),
            version["name"].as_str().unwrap_or_default(),
            live.text("/spec/names/kind"),
        );
        let resource = ApiResource::from_gvk_with_plural(&kind, live.text("/spec/names/plural"));
        if let Err(error) = survey(reader, &resource, &version["schema"], &mut invalid, &mut pruned).await {
            // Objects that cannot be read may be lost, so this is no mere doubt even where a webhook converts them.
            let cause = format!("error listing resources in {}: {error:#}", resource.api_version);
            verdict.refusal =
                Some(format!("error validating existing CRs against new CRD's schema for \"{name}\": {cause}"));
            return verdict;
        }
    }
    if let Some(offenders) = invalid.describe() {
        let message = format!(
            "error validating existing CRs against new CRD's schema for \"{name}\": {offenders}. Correct or delete these objects"
        );
        let converts = new.text("/spec/conversion/strategy") == "Webhook";
        *(if converts { &mut verdict.doubt } else { &mut verdict.refusal }) = Some(message);
    }
    if let (None, Some(version)) = (&verdict.refusal, olm_install::catalog::dropped_version(live, new)) {
        verdict.refusal = Some(format!(
            "risk of data loss updating \"{name}\": new CRD removes version {version} that is listed as a stored version \
             on the existing CRD. Write every object again, and then take {version} out of status.storedVersions"
        ));
    }
    verdict.loss = pruned.describe().map(|offenders| format!("the new CRD \"{name}\" would drop data: {offenders}"));
    verdict
}

/// Reads the objects page by page, so that any number of them can be checked.
async fn survey(
    reader: &Reader,
    resource: &ApiResource,
    schema: &Value,
    invalid: &mut Offenders,
    pruned: &mut Offenders,
) -> anyhow::Result<()> {
    let mut params = ListParams::default().limit(PAGE);
    loop {
        let page: Page = serde_json::from_str(&reader.list(resource, "", &params).await?)?;
        if !page.items.is_empty() {
            let (schema, api) = (schema.clone(), format!("{}, Kind={}", resource.api_version, resource.kind));
            let (refused, lost) =
                spawn_blocking(move || crate::bundle::folded::schema(schema).map(|it| judge(&it, &api, &page.items)))
                    .await??;
            refused.into_iter().for_each(|offence| invalid.add(offence));
            lost.into_iter().for_each(|offence| pruned.add(offence));
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// What the schema refuses, and what it prunes, at most once for each object.
fn judge(schema: &Value, api: &str, objects: &[Value]) -> (Vec<String>, Vec<String>) {
    let (mut validator, mut refused, mut lost) = (Validator::new(schema), Vec::new(), Vec::new());
    for object in objects {
        let text = |key: &str| object["metadata"][key].as_str();
        let name = text("namespace").into_iter().chain(text("name")).collect::<Vec<_>>().join("/");
        let violations = validator.check(object);
        if let Some(violation) = violations.iter().find(|violation| violation.is_refused()) {
            refused
                .push(format!("error validating {api} \"{name}\": updated validation is too restrictive: {violation}"));
        }
        // What the operator reports, it can report again.
        let is_lost = |it: &&olm_bundle::schema::Violation| {
            it.problem == Problem::Unknown { kept: false } && !it.pointer.starts_with("/status")
        };
        lost.extend(violations.iter().find(is_lost).map(|violation| format!("{} of \"{name}\"", violation.pointer)));
    }
    (refused, lost)
}
