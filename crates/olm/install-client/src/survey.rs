//! Checks the stored objects of a CRD against two schemas, one object at a time.

use anyhow::Result;
use olm_bundle::schema::{Problem, Validator};
use olm_catalog::{BrokenRule, NewValidations};
use olm_install::{Judge, SchemaCheck, Survey, Violation};
use serde_json::{Value, json, value::RawValue};

use crate::cluster::{Cluster, Detail, decode};

pub async fn take(cluster: &Cluster, check: &SchemaCheck) -> Survey {
    let mut survey = Survey::default();
    if let Err(error) = judge_each(cluster, check, &mut survey).await {
        survey.fail(format!("{error:#}"));
    }
    survey
}

async fn judge_each(cluster: &Cluster, check: &SchemaCheck, survey: &mut Survey) -> Result<()> {
    let Some(api) = &check.api else { return Ok(()) };
    let judge = Judge::new(check);
    let mut before = Validator::new(&judge.before);
    let mut after = Validator::new(&judge.after);
    let mut validations = NewValidations::new(&judge.before, &judge.after);
    let visit = |raw: &RawValue| {
        match decode::whole(raw, api) {
            Ok(object) => {
                let value = json!(object);
                let mut found = violations(&mut after, &value);
                for BrokenRule { pointer, rule } in validations.broken_by(&value) {
                    let field = if pointer.is_empty() { "the object" } else { &pointer };
                    found.push(Violation {
                        message: format!("{field} must meet the rule {rule}"),
                        pointer,
                        is_pruned: false,
                    });
                }
                judge.add(survey, &object, &violations(&mut before, &value), found);
                if validations.has_untried {
                    survey.note_untried_rules();
                }
            }
            Err(error) => judge.add_unreadable(survey, &decode::part(raw, api, &[])?, &error.to_string()),
        }
        Ok(())
    };
    cluster.each(&cluster.must_serve(api).await?, None, "", Detail::Whole, visit).await
}

fn violations(validator: &mut Validator<'_>, object: &Value) -> Vec<Violation> {
    let found = validator.check(object).into_iter().filter(|it| it.problem != Problem::Unknown { kept: true });
    found.map(|it| Violation { message: it.to_string(), is_pruned: !it.is_refused(), pointer: it.pointer }).collect()
}
