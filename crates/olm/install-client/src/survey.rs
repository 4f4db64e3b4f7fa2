//! Checks the stored objects of a CRD against two schemas, one object at a time.

use anyhow::Result;
use olm_bundle::schema::{Problem, TooManyViolations, Validator};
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
        let object = match decode::whole(raw, api) {
            Ok(object) => object,
            Err(error) => {
                judge.add_unreadable(survey, &decode::part(raw, api, &[])?, &error.to_string());
                return Ok(());
            }
        };
        let value = json!(object);
        let (known, mut found) = match (violations(&mut before, &value), violations(&mut after, &value)) {
            (Ok(known), Ok(found)) => (known, found),
            (Err(error), _) | (_, Err(error)) => {
                judge.add_unreadable(survey, &object, &error.to_string());
                return Ok(());
            }
        };
        for BrokenRule { pointer, rule } in validations.broken_by(&value) {
            let field = if pointer.is_empty() { "the object" } else { &pointer };
            found.push(Violation { message: format!("{field} must meet the rule {rule}"), pointer, is_pruned: false });
        }
        judge.add(survey, &object, &known, found);
        if validations.has_untried {
            survey.note_untried_rules();
        }
        Ok(())
    };
    cluster.each(&cluster.must_serve(api).await?, None, "", Detail::Whole, visit).await
}

fn violations(validator: &mut Validator<'_>, object: &Value) -> Result<Vec<Violation>, TooManyViolations> {
    let mut found = Vec::new();
    for violation in validator.check(object)? {
        if violation.problem != (Problem::Unknown { kept: true }) {
            let message = violation.to_string();
            found.push(Violation { message, is_pruned: !violation.is_refused(), pointer: violation.pointer });
        }
    }
    Ok(found)
}
