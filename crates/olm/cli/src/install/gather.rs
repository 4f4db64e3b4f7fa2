//! Finds out what a plan needs to know. It only reads and rehearses, and decides nothing.

use anyhow::{Result, bail};
use olm_api::names;
use olm_bundle::schema::{Problem, Validator};
use olm_install::{
    Api, Discovery, Facts, Method, Plan, Question, Rehearsal, Request, SchemaCheck, Step, Survey, Violation,
};
use serde_json::{Value, json, value::RawValue};

use crate::cluster::{Cluster, Detail, Mode, Rejection, decode};
use crate::installed;

/// The plan for a request on the cluster as it is now.
pub async fn plan(cluster: &Cluster, request: &Request<'_>) -> Result<Plan> {
    cluster.rediscover();
    let mut facts = first_facts(cluster, request).await?;
    loop {
        match olm_install::plan(request, &facts) {
            Ok(plan) => return Ok(plan),
            Err(questions) => {
                for question in questions {
                    answer(cluster, question, &mut facts).await?;
                }
            }
        }
    }
}

async fn first_facts(cluster: &Cluster, request: &Request<'_>) -> Result<Facts> {
    let mut facts = Facts::default();
    facts.installed = installed::list(cluster, None).await?;
    let targets = ["spec.targetNamespaces", "spec.selector", "status.namespaces"];
    facts.groups = cluster.list(Some(request.namespace), &targets).await?;
    facts.subscriptions = installed::subscriptions(cluster, None).await?;
    facts.server_version = cluster.version().await?;
    let component = names::component_label(&request.bundle.package, request.namespace);
    for kind in olm_bundle::KINDS.iter().filter(|kind| !kind.is_csv_or_crd()) {
        let api = Api::new(kind.api_version, kind.name);
        if cluster.served(&api).await?.is_some_and(|served| !served.namespaced) {
            facts.components.extend(cluster.names(&api, None, &component).await?);
        }
    }
    Ok(facts)
}

#[warn(clippy::wildcard_enum_match_arm)]
async fn answer(cluster: &Cluster, question: Question, facts: &mut Facts) -> Result<()> {
    match question {
        Question::Api(api) => {
            let discovery = match cluster.served(&api).await {
                Ok(Some(served)) if served.namespaced => Discovery::Namespaced,
                Ok(Some(_)) => Discovery::ClusterScoped,
                Ok(None) => Discovery::NotServed,
                Err(error) => Discovery::Unavailable(format!("{error:#}")),
            };
            facts.apis.insert(api, discovery);
        }
        Question::Object(id) => {
            // Of what the controller makes, only the owner matters.
            let object = match id.api.kind.as_str() {
                "Deployment" | "APIService" | "Namespace" => cluster.get_part(&id, &[]).await?,
                _ => cluster.get(&id).await?,
            };
            facts.objects.insert(id, object);
        }
        Question::Rehearsal { id, step, is_exact } => {
            facts.rehearsals.insert(id, rehearse(cluster, &step, is_exact).await?);
        }
        Question::Survey(check) => {
            let mut survey = Survey::default();
            if let Err(error) = check_each(cluster, &check, &mut survey).await {
                survey.fail(format!("{error:#}"));
            }
            facts.surveys.insert(check.id, survey);
        }
        other => bail!("this command cannot answer {other:?}"),
    }
    Ok(())
}

async fn rehearse(cluster: &Cluster, step: &Step, is_exact: bool) -> Result<Rehearsal> {
    let object = &step.object;
    let outcome = match &step.method {
        Method::Create => cluster.create(object, Mode::DryRun).await.map(|_| None),
        Method::Merge(patch) => cluster.merge(&object.id(), patch, Mode::DryRun).await.map(Some),
        Method::Apply => cluster.apply(object, Mode::DryRun).await.map(Some),
        other => bail!("this command cannot rehearse {other:?}"),
    };
    let error = match outcome {
        Ok(None) => return Ok(Rehearsal::NoObjection),
        Ok(Some(result)) => return Ok(Rehearsal::Result(Box::new(decode::whole(&result, &object.api)?))),
        Err(error) => error,
    };
    match Rejection::of(&error) {
        Some(rejection) if rejection.is_invalid() => Ok(Rehearsal::Invalid(rejection.message.clone())),
        // A 404 is for the role of a new binding, which comes first in earnest.
        Some(rejection) if !is_exact || (rejection.code == 404 && step.method == Method::Create) => {
            Ok(Rehearsal::NoObjection)
        }
        _ => Err(error),
    }
}

async fn check_each(cluster: &Cluster, check: &SchemaCheck, survey: &mut Survey) -> Result<()> {
    let Some(api) = &check.api else { return Ok(()) };
    let (mut before, mut after) = (Validator::new(&check.before), Validator::new(&check.after));
    let judge = |raw: &RawValue| {
        match decode::whole(raw, api) {
            Ok(object) => {
                let value = json!(object);
                check.judge(survey, object.id(), violations(&mut before, &value), violations(&mut after, &value));
            }
            Err(error) => survey.fail(format!("reading {}: {error}", decode::part(raw, api, &[])?.id())),
        }
        Ok(())
    };
    cluster.each(&cluster.must_serve(api).await?, None, "", Detail::Whole, judge).await
}

fn violations(validator: &mut Validator<'_>, object: &Value) -> Vec<Violation> {
    let found = validator.check(object).into_iter().filter(|it| it.problem != Problem::Unknown { kept: true });
    found.map(|it| Violation::new(it.pointer.clone(), it.to_string(), !it.is_refused())).collect()
}
