//! The cluster as one plan sees it. Planning never waits, so no event comes between two of its reads.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use olm_plan::{Cluster, CopyContent, Discovery, Issued, Kind, Meta, Object, Scope, Target};
use queueinformer::{ObjectKey, Term, Topic, Unreadable};

use crate::{caches::Views, copying, observer::Observer};

/// Something that a plan asked for and that no cache holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Question {
    ServerVersion,
    Discover { group: String, version: String, kind: String },
    Metadata(Target),
    HasGroup(String),
    Certificate { namespace: String, service: String },
    Pods { namespace: String, selector: String },
    Copy(Target),
}

pub(crate) enum Answer {
    ServerVersion(Option<String>),
    Discovery(Discovery),
    Metadata(Option<Arc<Meta>>),
    HasGroup(bool),
    Certificate(Arc<Issued>),
    Pods(Views),
}

pub(crate) type Answers = BTreeMap<Question, Answer>;

/// What a plan read.
#[derive(Default)]
pub(crate) struct Reads {
    pub topics: Vec<Topic>,
    /// Every question that it asked, answered or not.
    pub asked: BTreeSet<Question>,
    pub selectors: BTreeMap<String, Selector>,
    /// A cache that cannot be trusted at the moment.
    pub stale: Option<Kind>,
    pub unreadable: Option<(Kind, Unreadable)>,
}

pub(crate) struct Snapshot<'a> {
    pub observer: &'a Observer,
    pub answers: &'a Answers,
    pub reads: RefCell<Reads>,
}

impl Snapshot<'_> {
    fn cache(&self, kind: Kind, topic: impl FnOnce(&Views) -> Topic) -> Option<&Views> {
        let (cache, mut reads) = (self.observer.caches.of(kind)?, self.reads.borrow_mut());
        reads.topics.push(topic(cache));
        if !cache.is_synced() || cache.failing_for().is_some() {
            reads.topics.push(cache.topic_of_health());
            reads.stale = Some(kind);
        }
        Some(cache)
    }

    fn readable<T>(&self, kind: Kind, entry: Result<T, Unreadable>) -> Option<T> {
        entry.map_err(|unreadable| self.reads.borrow_mut().unreadable = Some((kind, unreadable))).ok()
    }

    fn ask(&self, question: Question) -> Option<&Answer> {
        let answer = self.answers.get(&question);
        self.reads.borrow_mut().asked.insert(question);
        answer
    }
}

impl Cluster for Snapshot<'_> {
    fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Arc<dyn Object>> {
        let key = ObjectKey::new(namespace, name);
        self.readable(kind, self.cache(kind, |cache| cache.topic_of_key(&key))?.get(&key))?
    }

    fn list(&self, kind: Kind, scope: Scope<'_>) -> Vec<Arc<dyn Object>> {
        let found = match scope {
            Scope::All => self.cache(kind, Views::topic_of_all).map(Views::all),
            Scope::Namespace(namespace) => self.cache(kind, |cache| cache.topic_of_namespace(namespace)).map(|cache| {
                cache.in_namespace(namespace).into_iter().filter_map(|entry| self.readable(kind, entry)).collect()
            }),
            Scope::Index(index) => {
                let term = Term::of(index);
                self.cache(kind, |cache| cache.topic_of_term(term)).map(|cache| cache.find(term))
            }
        };
        found.unwrap_or_default()
    }

    fn serves(&self, kind: Kind) -> bool {
        self.cache(kind, Views::topic_of_health).is_some() && self.observer.caches.is_watched(kind)
    }

    fn pods(&self, namespace: &str, selector: &LabelSelector) -> Vec<Arc<dyn Object>> {
        let Ok(selector) = Selector::try_from(selector.clone()) else { return Vec::new() };
        let text = selector.to_string();
        self.reads.borrow_mut().selectors.insert(text.clone(), selector);
        match self.ask(Question::Pods { namespace: namespace.into(), selector: text }) {
            Some(Answer::Pods(pods)) => {
                self.reads.borrow_mut().topics.push(pods.topic_of_all());
                pods.all()
            }
            _ => Vec::new(),
        }
    }

    fn copy_content(&self, copy: &Meta) -> CopyContent {
        self.observer.ledger.content(copy).unwrap_or_else(|| {
            // More than a few are all read together, so the names of the rest would only take up memory.
            if self.reads.borrow().asked.len() <= copying::FEW {
                self.ask(Question::Copy(copy.target()));
            }
            CopyContent::default()
        })
    }

    fn server_version(&self, minimum: &str) -> Option<String> {
        self.observer.known_version(minimum).or_else(|| match self.ask(Question::ServerVersion) {
            Some(Answer::ServerVersion(version)) => version.clone(),
            _ => None,
        })
    }

    fn discover(&self, group: &str, version: &str, kind: &str) -> Discovery {
        let question = Question::Discover { group: group.into(), version: version.into(), kind: kind.into() };
        if self.observer.is_known_served(&question) {
            return Discovery::Served;
        }
        match self.ask(question) {
            Some(Answer::Discovery(answer)) => answer.clone(),
            _ => Discovery::Unavailable,
        }
    }

    fn read_live(&self, target: &Target) -> Option<Arc<Meta>> {
        match self.ask(Question::Metadata(target.clone())) {
            Some(Answer::Metadata(meta)) => meta.clone(),
            _ => None,
        }
    }

    fn has_group_live(&self, namespace: &str) -> bool {
        !matches!(self.ask(Question::HasGroup(namespace.into())), Some(Answer::HasGroup(false)))
    }

    fn issue(&self, namespace: &str, service: &str) -> Arc<Issued> {
        match self.ask(Question::Certificate { namespace: namespace.into(), service: service.into() }) {
            Some(Answer::Certificate(issued)) => issued.clone(),
            _ => Arc::default(),
        }
    }
}
