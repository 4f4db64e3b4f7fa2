//! Fetching what a plan asks for and no cache holds.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Context;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{Client, api::ListParams, core::Selector};
use olm_api::names;
use olm_csv_plan::{Discovery, Issued, Kind, Meta, Settings, Target};
use parking_lot::Mutex;
use queueinformer::{Informers, Watch};
use reconciler::{Lookups, Reader, Waker, found};
use serde::{Deserialize, de::IgnoredAny};
use tokio::time::timeout;

use crate::{
    caches::{self, Caches, Views, address},
    copies::CopyContents,
};

/// How long to wait for what a plan can do without: someone's aggregated server, or the pods behind a message.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Question {
    ServerVersion,
    Discover(GroupVersionKind),
    Metadata(Target),
    HasGroup(String),
    Certificate {
        namespace: String,
        service: String,
    },
    /// The selector is a `LabelSelector` as JSON, which can be ordered.
    Pods {
        namespace: String,
        selector: String,
    },
    /// This gets no [`Answer`]. The content goes into [`CopyContents`], where it serves later plans too.
    Copy(Target),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GroupVersionKind {
    pub group: String,
    pub version: String,
    pub kind: String,
}

pub(crate) enum Answer {
    ServerVersion(Option<String>),
    Discovery(Discovery),
    Metadata(Option<Arc<Meta>>),
    HasGroup(bool),
    Certificate(Arc<Issued>),
    Pods(Views),
}

/// All that the plans of this controller are made from.
pub(crate) struct Sources {
    pub caches: Caches,
    pub settings: Settings,
    pub copies: CopyContents,
    pub informers: Informers,
    client: Client,
    /// For the caches of pods, which come and go.
    waker: Waker,
    server_version: Mutex<Option<String>>,
    /// Kinds that discovery has listed, each with the revision that its APIService had then.
    served: Mutex<BTreeMap<GroupVersionKind, u64>>,
}

impl Lookups for Sources {
    type Question = Question;
    type Answer = Answer;

    async fn answer(&self, questions: Vec<Question>) -> anyhow::Result<Vec<(Question, Answer)>> {
        let reader = Reader::new(self.client.clone());
        let mut answers = Vec::new();
        let mut copies = Vec::new();
        for question in questions {
            let answer = match &question {
                Question::Copy(copy) => {
                    copies.push(copy.clone());
                    continue;
                }
                Question::ServerVersion => Answer::ServerVersion(self.read_server_version().await?),
                Question::Discover(kind) => Answer::Discovery(self.discover(kind).await),
                Question::Metadata(target) => Answer::Metadata(read_metadata(&reader, target).await?),
                Question::HasGroup(namespace) => Answer::HasGroup(has_group(&reader, namespace).await?),
                Question::Certificate { namespace, service } => {
                    Answer::Certificate(Arc::new(Issued::new(namespace, service, Timestamp::now())?))
                }
                Question::Pods { namespace, selector } => Answer::Pods(self.watch_pods(namespace, selector).await?),
            };
            answers.push((question, answer));
        }
        self.copies.read(&reader, &copies).await.context("cannot read copies")?;
        Ok(answers)
    }

    /// A task keeps its watches on pods, and a certificate that it has yet to store.
    fn keeps(answer: &Answer, was_applied: bool) -> bool {
        match answer {
            Answer::Pods(_) => true,
            Answer::Certificate(_) => !was_applied,
            _ => false,
        }
    }
}

impl Sources {
    pub fn new(client: Client, informers: Informers, caches: Caches, settings: Settings, waker: Waker) -> Self {
        let copies = CopyContents::new(&caches);
        let server_version = Mutex::default();
        let served = Mutex::default();
        Self { caches, settings, copies, informers, client, waker, server_version, served }
    }

    /// Servers are not downgraded, so a version that is high enough needs no second look.
    pub fn known_version(&self, minimum: &str) -> Option<String> {
        self.server_version.lock().clone().filter(|server| versions::check_min_kube_version(minimum, server).is_ok())
    }

    async fn read_server_version(&self) -> anyhow::Result<Option<String>> {
        let version = match self.client.apiserver_version().await.map_err(reconciler::Error::from) {
            Ok(info) => Some(info.git_version),
            Err(error) if matches!(error.code, Some(403 | 404)) => None,
            Err(error) => return Err(error).context("cannot read the server's version"),
        };
        self.server_version.lock().clone_from(&version);
        Ok(version)
    }

    pub fn is_known_served(&self, kind: &GroupVersionKind) -> bool {
        let known = self.served.lock().get(kind).copied();
        known.is_some() && known == self.api_service_revision(kind)
    }

    async fn discover(&self, kind: &GroupVersionKind) -> Discovery {
        let revision = self.api_service_revision(kind);
        let listing = async {
            match kind.group.as_str() {
                "" => self.client.list_core_api_resources(&kind.version).await,
                group => self.client.list_api_group_resources(&format!("{group}/{}", kind.version)).await,
            }
        };
        match timeout(PATIENCE, listing).await {
            Ok(Ok(list)) if list.resources.iter().any(|resource| resource.kind == kind.kind) => {
                let mut served = self.served.lock();
                served.retain(|kind, revision| self.api_service_revision(kind) == Some(*revision));
                served.extend(revision.map(|revision| (kind.clone(), revision)));
                Discovery::Served
            }
            Ok(Ok(_)) => Discovery::Absent,
            Ok(Err(kube::Error::Api(status))) => match status.code {
                404 => Discovery::Absent,
                code @ (400 | 401 | 403 | 405 | 406) => Discovery::Failed(format!("HTTP status {code}")),
                _ => Discovery::Unavailable,
            },
            Ok(Err(kube::Error::SerdeError(_))) => Discovery::Failed("its answer is no list of resources".into()),
            Ok(Err(_)) | Err(_) => Discovery::Unavailable,
        }
    }

    fn api_service_revision(&self, kind: &GroupVersionKind) -> Option<u64> {
        let api_service = Target::new(Kind::ApiService, "", &names::api_service(&kind.version, &kind.group));
        self.caches.get(&api_service).map(|live| live.meta().revision())
    }

    async fn watch_pods(&self, namespace: &str, selector: &str) -> anyhow::Result<Views> {
        let selector = Selector::try_from(serde_json::from_str::<LabelSelector>(selector)?)?;
        let watch = Watch::resource(Kind::Pod.resource()).namespace(namespace).labels(selector).page_size(20);
        let pods = self.informers.temporary(watch, caches::projection(Kind::Pod));
        self.waker.follow(&pods);
        // Pods that are listed after the timeout wake the task.
        let _ = timeout(PATIENCE, pods.synced()).await;
        Ok(pods)
    }
}

async fn read_metadata(reader: &Reader, target: &Target) -> anyhow::Result<Option<Arc<Meta>>> {
    let json = found(reader.get_metadata(&address(target)).await).with_context(|| format!("cannot read {target}"))?;
    Ok(json.map(|json| Meta::from_json(target.kind, &json)).transpose()?.map(Arc::new))
}

async fn has_group(reader: &Reader, namespace: &str) -> anyhow::Result<bool> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<IgnoredAny>,
    }
    let json = reader.list(&Kind::Group.resource(), namespace, &ListParams::default().limit(1)).await;
    let list: List = serde_json::from_str(&json.with_context(|| format!("cannot read the groups of {namespace}"))?)?;
    Ok(!list.items.is_empty())
}
