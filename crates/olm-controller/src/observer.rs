//! Running a decision against the caches, and fetching whatever else it turns out to need.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail};
use jiff::Timestamp;
use kube::api::ListParams;
use olm_plan::{Discovery, Issued, Kind, Meta, Settings, Target, World};
use parking_lot::Mutex;
use queueinformer::{Informers, Topic, Watch};
use serde::{Deserialize, de::IgnoredAny};
use tokio::time::timeout;

use crate::{
    api::{self, Api},
    caches::{self, Caches},
    copying::Ledger,
    snapshot::{Answer, Answers, Question, Reads, Snapshot},
};

/// Each round of answers can lead a plan down a branch with new questions, but not for long.
const MOST_ROUNDS: usize = 8;
/// How long to wait for what a plan can do without: someone's aggregated server, or the pods behind a message.
const PATIENCE: Duration = Duration::from_secs(5);

/// A cache that the decision needs is not in working order. Its recovery is among the topics that were read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {} objects at the moment", .0.name())]
pub(crate) struct Stale(Kind);

pub(crate) type Listener = Arc<dyn Fn(&[Topic]) + Send + Sync>;

pub(crate) struct Observer {
    pub api: Api,
    pub informers: Informers,
    pub caches: Caches,
    pub settings: Settings,
    pub ledger: Ledger,
    /// Told of changes to pods, whose caches come and go.
    listener: Listener,
    server_version: Mutex<Option<String>>,
    /// Kinds that discovery has listed, each with the revision that its APIService had then.
    served: Mutex<BTreeMap<Question, u64>>,
}

impl Observer {
    pub fn new(api: Api, informers: Informers, caches: Caches, settings: Settings, listener: Listener) -> Self {
        let ledger = Ledger::new(&caches);
        Self {
            api,
            informers,
            caches,
            settings,
            ledger,
            listener,
            server_version: Mutex::default(),
            served: Mutex::default(),
        }
    }

    /// Runs a decision that asks nothing of the server.
    pub fn glance<T>(&self, decide: impl FnOnce(&World<'_>) -> T) -> T {
        self.run(&Answers::new(), decide).0
    }

    /// Starts or stops the watch of each optional kind as its CRD comes or goes, and tells `lost` of those that go.
    pub fn open_optional_kinds(&self, lost: impl Fn(Kind)) {
        for kind in self.caches.optional_kinds().filter(|kind| *kind != Kind::Notice) {
            let is_defined = self.glance(|world| world.defines(&kind.resource()));
            if self.caches.set_watched(kind, is_defined) && !is_defined {
                lost(kind);
            }
        }
    }

    fn run<T>(&self, answers: &Answers, decide: impl FnOnce(&World<'_>) -> T) -> (T, Reads) {
        let snapshot = Snapshot { observer: self, answers, reads: Default::default() };
        let decision = decide(&World { cluster: &snapshot, settings: &self.settings, now: Timestamp::now() });
        (decision, snapshot.reads.into_inner())
    }

    /// Runs `decide` until it has had a true answer to all that it asked, and leaves just those in `answers`.
    ///
    /// `depends_on` is told what each run read before anything can change.
    pub async fn observe<T>(
        &self,
        answers: &mut Answers,
        decide: impl Fn(&World<'_>) -> T,
        depends_on: impl Fn(Vec<Topic>),
    ) -> anyhow::Result<T> {
        for _ in 0..MOST_ROUNDS {
            let (decision, mut reads) = self.run(answers, &decide);
            let open: Vec<_> = reads.asked.iter().filter(|question| !answers.contains_key(question)).cloned().collect();
            let is_sound = open.is_empty() && reads.stale.is_none() && reads.unreadable.is_none();
            depends_on(std::mem::take(&mut reads.topics));
            if is_sound {
                answers.retain(|question, _| reads.asked.contains(question));
                return Ok(decision);
            }
            drop(decision);
            if let Some(kind) = reads.stale {
                bail!(Stale(kind));
            }
            if let Some((kind, unreadable)) = reads.unreadable {
                bail!("{} {unreadable}", kind.name());
            }
            let mut copies = Vec::new();
            for question in open {
                match self.answer(&question, &reads).await? {
                    Some(answer) => drop(answers.insert(question, answer)),
                    None => copies.extend(if let Question::Copy(copy) = question { Some(copy) } else { None }),
                }
            }
            self.ledger.read(&self.api, &self.caches, &copies).await.context("cannot read copies")?;
        }
        bail!("the cluster keeps changing")
    }

    /// `None` for a copy, which is read together with the others.
    async fn answer(&self, question: &Question, reads: &Reads) -> anyhow::Result<Option<Answer>> {
        let failed = |what: String| move |error| anyhow!("cannot read {what}: {}", api::describe(&error));
        Ok(Some(match question {
            Question::Copy(_) => return Ok(None),
            Question::ServerVersion => {
                let version = match self.api.0.apiserver_version().await {
                    Ok(info) => Some(info.git_version),
                    Err(error) if matches!(api::code(&error), Some(403 | 404)) => None,
                    Err(error) => return Err(failed("the server's version".into())(error)),
                };
                self.server_version.lock().clone_from(&version);
                Answer::ServerVersion(version)
            }
            Question::Discover { group, version, kind } => {
                let revision = self.api_service_revision(question);
                let answer = self.discover(group, version, kind).await;
                if answer == Discovery::Served {
                    let mut served = self.served.lock();
                    served.retain(|question, revision| self.api_service_revision(question) == Some(*revision));
                    served.extend(revision.map(|revision| (question.clone(), revision)));
                }
                Answer::Discovery(answer)
            }
            Question::Metadata(target) => {
                let json = api::found(self.api.get_metadata(target).await).map_err(failed(target.to_string()))?;
                Answer::Metadata(json.map(|json| Meta::from_json(target.kind, &json)).transpose()?.map(Arc::new))
            }
            Question::HasGroup(namespace) => {
                #[derive(Deserialize)]
                struct List {
                    items: Vec<IgnoredAny>,
                }
                let list = self.api.list(Kind::Group, namespace, &ListParams::default().limit(1)).await;
                let list: List = serde_json::from_str(&list.map_err(failed(format!("the groups of {namespace}")))?)?;
                Answer::HasGroup(!list.items.is_empty())
            }
            Question::Certificate { namespace, service } => {
                Answer::Certificate(Arc::new(Issued::new(namespace, service, Timestamp::now())?))
            }
            Question::Pods { namespace, selector } => {
                let selector = reads.selectors.get(selector).cloned().context("a selector went missing")?;
                let watch = Watch::resource(Kind::Pod.resource()).namespace(namespace).labels(selector).page_size(20);
                let (pods, listener) =
                    (self.informers.temporary(watch, caches::projection(Kind::Pod)), self.listener.clone());
                pods.on_topics(move |topics| listener(topics));
                // If they come later they wake the task.
                let _ = timeout(PATIENCE, pods.synced()).await;
                Answer::Pods(pods)
            }
        }))
    }

    async fn discover(&self, group: &str, version: &str, kind: &str) -> Discovery {
        let listing = async {
            match group {
                "" => self.api.0.list_core_api_resources(version).await,
                _ => self.api.0.list_api_group_resources(&format!("{group}/{version}")).await,
            }
        };
        match timeout(PATIENCE, listing).await.map(api::found) {
            Ok(Ok(Some(list))) if list.resources.iter().any(|resource| resource.kind == kind) => Discovery::Served,
            Ok(Ok(_)) => Discovery::Absent,
            Ok(Err(error)) => match api::code(&error) {
                Some(code @ (400 | 401 | 403 | 405 | 406)) => Discovery::Failed(format!("HTTP status {code}")),
                None if matches!(error, kube::Error::SerdeError(_)) => {
                    Discovery::Failed("its answer is no list of resources".into())
                }
                _ => Discovery::Unavailable,
            },
            Err(_) => Discovery::Unavailable,
        }
    }

    fn api_service_revision(&self, question: &Question) -> Option<u64> {
        let Question::Discover { group, version, .. } = question else { return None };
        self.caches
            .get(&Target::new(Kind::ApiService, "", &format!("{version}.{group}")))
            .map(|live| live.meta().revision())
    }

    pub fn is_known_served(&self, question: &Question) -> bool {
        let known = self.served.lock().get(question).copied();
        known.is_some() && known == self.api_service_revision(question)
    }

    /// Servers are not downgraded, so a version that is high enough needs no second look.
    pub fn known_version(&self, minimum: &str) -> Option<String> {
        self.server_version.lock().clone().filter(|server| versions::check_min_kube_version(minimum, server).is_ok())
    }
}
