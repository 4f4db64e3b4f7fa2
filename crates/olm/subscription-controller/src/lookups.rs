//! Answers the questions of decisions.

use std::time::Instant;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use reconciler::{Lookups, Reader, Target, found};
use tokio::task::spawn_blocking;

use crate::{
    bundle,
    metrics::Series,
    questions::{Answer, Question},
    views::Metadata,
};

pub struct Answerer {
    pub client: Client,
    pub csvs: queueinformer::Cache<crate::views::CsvView>,
    pub series: Series,
}

impl Lookups for Answerer {
    type Question = Question;
    type Answer = Answer;

    async fn answer(&self, questions: Vec<Question>) -> anyhow::Result<Vec<(Question, Answer)>> {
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
            // A decision that needs more rounds than one attempt has can then go on from where it was.
            Answer::Resolution(_) => !was_applied,
            Answer::Steps(_) => true,
            // What stands in the way may have been mended by the next time.
            Answer::Review(review) => review.as_ref().ok().is_none_or(|review| review.obstacles.is_empty()),
            Answer::ServerVersion(_) | Answer::ConfigMap(_) => false,
        }
    }
}

impl Answerer {
    async fn answer_one(&self, question: &Question) -> anyhow::Result<Answer> {
        let reader = Reader::new(self.client.clone());
        Ok(match question {
            Question::ServerVersion => Answer::ServerVersion(self.client.apiserver_version().await?.git_version),
            Question::ConfigMap(key) => {
                let json = found(reader.get_metadata(&Target::of::<ConfigMap>(key.namespace(), key.name())).await)?;
                Answer::ConfigMap(json.map(|json| serde_json::from_str::<Metadata>(&json)).transpose()?.map(Into::into))
            }
            Question::Resolve(request) => {
                let (request, started) = (request.input.clone(), Instant::now());
                let resolution = spawn_blocking(move || olm_resolve::resolve(&request)).await?;
                let has_failed = resolution.blocked.iter().any(|blocked| blocked.cause.reason().is_some());
                self.series.resolved(has_failed, started.elapsed());
                Answer::Resolution(resolution)
            }
            Question::Steps(chosen) => {
                let content = bundle::load(&reader, &chosen.input).await?;
                Answer::Steps(content.map(|content| Box::new(bundle::steps(&chosen.input, content))))
            }
            Question::Review(chosen) => Answer::Review(match bundle::load(&reader, &chosen.input).await? {
                Ok(content) => Ok(bundle::review(&self.client, &self.csvs, &chosen.input, content).await?),
                Err(fault) => Err(fault),
            }),
        })
    }
}
