//! Finds out what a revision needs to know. It only reads and rehearses, and decides nothing.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use olm_install::{
    Api, Discovery, Facts, Method, Object, ObjectId, Origin, Question, Rehearsal, Request, Revision, Step,
};
use serde_json::value::RawValue;

use crate::cluster::{Cluster, Detail, Mode, Rejection, decode, unless_forbidden};

/// The revision for a request on the cluster as it is now. `facts` has to have the installed operators, and for a
/// person's request the OperatorGroups and Subscriptions too.
///
/// A request that rehearses nothing is only for being shown, so what the client may not read is left out of it.
pub async fn revise(cluster: &Cluster, request: &Request<'_>, mut facts: Facts) -> Result<Revision> {
    loop {
        match olm_install::plan(request, &facts) {
            Ok(revision) => return Ok(revision),
            Err(questions) => {
                for question in questions {
                    answer(cluster, request, question, &mut facts).await?;
                }
            }
        }
    }
}

async fn answer(cluster: &Cluster, request: &Request<'_>, question: Question, facts: &mut Facts) -> Result<()> {
    let is_only_shown = !request.rehearses;
    match question {
        Question::ServerVersion => facts.server_version = Some(cluster.version().await?),
        Question::Api(api) => {
            let discovery = match cluster.served(&api).await {
                Ok(Some(served)) if served.namespaced => Discovery::Namespaced,
                Ok(Some(_)) => Discovery::ClusterScoped,
                Ok(None) => Discovery::NotServed,
                Err(error) => Discovery::Unavailable(format!("{error:#}")),
            };
            facts.apis.insert(api, discovery);
        }
        Question::Object(id) if facts.objects.contains_key(&id) => {}
        Question::Object(id) => match read(cluster, request, &id).await {
            Ok(object) => drop(facts.objects.insert(id, object)),
            Err(error) if is_only_shown && Rejection::of(&error).is_some_and(|it| it.code == 403) => {
                facts.hidden.insert(id);
            }
            Err(error) => return Err(error),
        },
        Question::Components(label) => {
            let mut components = Vec::new();
            for api in further_kinds() {
                let listed = cluster.names(&api, Some(request.namespace), &label).await;
                components.extend(if is_only_shown { unless_forbidden(listed)?.unwrap_or_default() } else { listed? });
            }
            facts.components = Some(components);
        }
        Question::Rehearsal { id, step, is_exact } => {
            facts.rehearsals.insert(id, rehearse(cluster, &step, is_exact).await?);
        }
        Question::Survey(check) => {
            facts.surveys.insert(check.id.clone(), crate::survey::take(cluster, &check).await);
        }
    }
    Ok(())
}

fn further_kinds() -> impl Iterator<Item = Api> {
    let kinds = olm_bundle::KINDS.iter().filter(|kind| !kind.is_csv_or_crd());
    kinds.map(|kind| Api::new(kind.api_version, kind.name))
}

/// The metadata of what a package's bundles have brought for the cluster's namespace, other than CSVs and CRDs.
/// ClusterRoleBindings come whole.
pub async fn parts(cluster: &Cluster, package: &str) -> Result<Vec<Object>> {
    parts_of_kinds(cluster, package, further_kinds()).await
}

/// The [`parts`] that can hold somebody's data. Listing them takes no rights outside the namespace.
pub async fn parts_with_data(cluster: &Cluster, package: &str) -> Result<Vec<Object>> {
    parts_of_kinds(cluster, package, [Api::of::<ConfigMap>(), Api::of::<Secret>()].into_iter()).await
}

async fn parts_of_kinds(cluster: &Cluster, package: &str, kinds: impl Iterator<Item = Api>) -> Result<Vec<Object>> {
    let namespace = &cluster.namespace;
    let mut parts = Vec::<Object>::new();
    for api in kinds {
        let Some(served) = cluster.served(&api).await? else { continue };
        let detail = if api.kind == "ClusterRoleBinding" { Detail::Whole } else { Detail::Metadata };
        for selector in olm_install::part_selectors(package, namespace) {
            let keep = |raw: &RawValue| {
                let part = decode::whole(raw, &api)?;
                if parts.iter().all(|known| known.metadata.uid != part.metadata.uid) {
                    parts.push(part);
                }
                Ok(())
            };
            cluster.each(&served, Some(namespace), &selector, detail, keep).await?;
        }
    }
    Ok(parts)
}

async fn read(cluster: &Cluster, request: &Request<'_>, id: &ObjectId) -> Result<Option<Object>> {
    // In a request's path, such a name would address some other object. No object can have the name, and the API
    // server says so when the object is created.
    if matches!(id.name.as_str(), "" | "." | "..") || id.name.contains(['/', '%']) {
        return Ok(None);
    }
    match id.api.kind.as_str() {
        // Of what the controller makes, only the owner matters.
        "Deployment" | "APIService" | "Namespace" => cluster.get_part(id, &[]).await,
        _ if request.origin == Origin::InstallPlan => cluster.get_folded(id).await,
        _ => cluster.get(id).await,
    }
}

async fn rehearse(cluster: &Cluster, step: &Step, is_exact: bool) -> Result<Rehearsal> {
    let object = &step.object;
    let outcome = match &step.method {
        Method::Create => cluster.create(object, Mode::DryRun).await.map(|_| None),
        Method::Replace => cluster.replace(object, Mode::DryRun).await.map(|()| None),
        Method::Merge(patch) => cluster.merge(&object.id(), patch, Mode::DryRun).await.map(Some),
        Method::Apply => cluster.apply(object, Mode::DryRun).await.map(Some),
        Method::Delete | Method::Recreate => Ok(None),
    };
    let error = match outcome {
        Ok(None) => return Ok(Rehearsal::NoObjection),
        Ok(Some(result)) => return Ok(Rehearsal::Result(Box::new(decode::whole(&result, &object.api)?))),
        Err(error) => error,
    };
    match Rejection::of(&error) {
        Some(rejection) if rejection.is_about_an_immutable_field() => {
            Ok(Rehearsal::Immutable(rejection.message.clone()))
        }
        Some(rejection) if rejection.is_invalid() => Ok(Rehearsal::Invalid(rejection.message.clone())),
        // A binding's dry run gives 404 while its role is missing. The real run creates the role first.
        Some(rejection) if !is_exact || rejection.code == 404 => Ok(Rehearsal::NoObjection),
        _ => Err(error),
    }
}
