//! Answers the questions of decisions.

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, ReplicaSet},
        core::v1::{ConfigMap, Pod},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Client, ResourceExt,
    api::{ApiResource, ListParams},
    core::Selector,
};
use olm_api::{install_plan::InstallPlan, names};
use olm_catalog::Api;
use olm_install::Review;
use olm_subscription_plan::{
    BundleFault, Chosen, Key, Steps,
    view::{CsvView, Metadata, OperatorPod},
};
use queueinformer::Cache;
use reconciler::{Lookups, Reader, Target, found};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::task::spawn_blocking;

use crate::{
    bundle::{self, ReadError},
    metrics::Series,
    questions::{Answer, Question},
};

pub struct Answerer {
    pub client: Client,
    pub csvs: Cache<CsvView>,
    pub series: Series,
}

impl Lookups for Answerer {
    type Question = Question;
    type Answer = Answer;

    async fn answer(&self, questions: Vec<Question>) -> Result<Vec<(Question, Answer)>> {
        // One at a time, since a bundle can take tens of megabytes while it is read.
        let mut answers = Vec::new();
        for question in questions {
            let answer = self.answer_one(&question).await?;
            answers.push((question, answer));
        }
        Ok(answers)
    }

    fn keeps(answer: &Answer, was_applied: bool) -> bool {
        match answer {
            Answer::Review(Err(BundleFault::Unavailable(_))) | Answer::Steps(Err(BundleFault::Unavailable(_))) => false,
            Answer::Steps(_) | Answer::ServedApis(_) => true,
            // A decision that needs more rounds than one attempt has can then go on from where it was.
            Answer::Resolution(_) => !was_applied,
            Answer::Review(review) => !was_applied || review.as_ref().ok().is_none_or(|it| !it.can_change_unseen()),
            Answer::ServerVersion(_) | Answer::ConfigMap(_) | Answer::OperatorPods(_) => false,
        }
    }
}

impl Answerer {
    async fn answer_one(&self, question: &Question) -> Result<Answer> {
        let reader = &Reader::new(self.client.clone());
        Ok(match question {
            Question::ServerVersion => Answer::ServerVersion(self.client.apiserver_version().await?.git_version),
            Question::ConfigMap(key) => {
                let json = found(reader.get_metadata(&Target::of::<ConfigMap>(key.namespace(), key.name())).await)?;
                Answer::ConfigMap(json.map(|json| serde_json::from_str::<Metadata>(&json)).transpose()?.map(Into::into))
            }
            Question::ServedApis { crd, .. } => Answer::ServedApis(served_apis(reader, crd).await?),
            Question::Resolve(request) => {
                let request = request.input.clone();
                let started = Instant::now();
                let resolution = spawn_blocking(move || olm_resolve::resolve(&request)).await?;
                let has_failed = resolution.blocked.iter().any(|blocked| blocked.cause.reason().is_some());
                self.series.resolved(has_failed, started.elapsed());
                Answer::Resolution(Arc::new(resolution))
            }
            Question::Review { bundle, .. } => Answer::Review(self.review(&bundle.input).await.map_err(Into::into)),
            Question::Steps(bundle) => Answer::Steps(self.steps(&bundle.input).await.map_err(Into::into)),
            Question::StoredSteps(stored) => {
                let json = reader.get(&Target::of::<InstallPlan>(stored.plan.namespace(), stored.plan.name())).await?;
                Answer::Steps(bundle::steps_again(serde_json::from_str(&json)?, stored).map(Arc::new))
            }
            Question::OperatorPods(csv) => Answer::OperatorPods(operator_pods(reader, csv).await?),
        })
    }

    async fn review(&self, chosen: &Chosen) -> Result<Arc<Review>, ReadError> {
        let content = bundle::load(&self.client, chosen).await?;
        Ok(Arc::new(bundle::review(&self.client, &self.csvs, chosen, content).await?))
    }

    async fn steps(&self, chosen: &Chosen) -> Result<Arc<Steps>, ReadError> {
        let mut steps = bundle::steps(chosen, bundle::load(&self.client, chosen).await?);
        bundle::secrets::move_steps(&self.client, &mut steps.steps).await?;
        Ok(Arc::new(steps))
    }
}

async fn served_apis(reader: &Reader, name: &str) -> Result<Vec<Api>> {
    // These leave the schemas out, which can take megabytes.
    #[derive(Deserialize)]
    struct Crd {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        group: String,
        names: Names,
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    struct Names {
        kind: String,
    }
    #[derive(Deserialize)]
    struct Version {
        name: String,
        served: bool,
    }
    let Some(json) = found(reader.get(&Target::of::<CustomResourceDefinition>("", name)).await)? else {
        return Ok(Vec::new());
    };
    let Crd { spec } = serde_json::from_str(&json)?;
    let served = spec.versions.iter().filter(|version| version.served);
    Ok(served.map(|version| Api::new(&spec.group, &version.name, &spec.names.kind)).collect())
}

async fn operator_pods(reader: &Reader, csv: &Key) -> Result<Vec<OperatorPod>> {
    let owned = Selector::from_iter([(names::OWNER.to_owned(), csv.name().to_owned())]);
    let mut found = Vec::new();
    for deployment in list::<Deployment>(reader, csv.namespace(), &owned).await? {
        let name = deployment.name_any();
        let selector = Selector::try_from(deployment.spec.unwrap_or_default().selector)?;
        let replica_sets = list::<ReplicaSet>(reader, csv.namespace(), &selector).await?;
        for pod in list::<Pod>(reader, csv.namespace(), &selector).await? {
            found.push(OperatorPod::of(&name, &pod, &replica_sets));
        }
    }
    Ok(found)
}

async fn list<K>(reader: &Reader, namespace: &str, selector: &Selector) -> Result<Vec<K>>
where
    K: kube::Resource<DynamicType = ()> + DeserializeOwned,
{
    #[derive(Deserialize)]
    struct List<K> {
        items: Vec<K>,
    }
    let json =
        reader.list(&ApiResource::erase::<K>(&()), namespace, &ListParams::default().labels_from(selector)).await?;
    Ok(serde_json::from_str::<List<K>>(&json)?.items)
}
