//! How a plan reads the cluster.

use std::{any::Any, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube_core::ApiResource;
use olm_api::csv::Phase;

use crate::{
    CopyContent, Index, Issued, Kind, Meta, Object, Settings, Target,
    view::{CRD, CSV, Cached, Csv, DEPLOYMENT, Detail, KindOf, NAMESPACE, POD, Pod, View},
};

/// Which objects of a kind to list.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// All of them.
    All,
    /// The objects in one namespace.
    Namespace(&'a str),
    /// The objects under one index entry.
    Index(Index<'a>),
}

/// What discovery says of a kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Discovery {
    /// The server lists the kind.
    Served,
    /// The server does not list the kind.
    Absent,
    /// The server could not answer for now.
    Unavailable,
    /// The server answered with this error.
    Failed(String),
}

/// One moment of a cluster.
///
/// An implementation that does not yet know an answer returns a placeholder, and discards the finished plan. So
/// planners take every answer as true, and "unknown" is never mistaken for "absent".
pub trait Cluster {
    /// One object.
    fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Arc<dyn Object>>;
    /// Several objects, in order of namespace and name.
    fn list(&self, kind: Kind, scope: Scope<'_>) -> Vec<Arc<dyn Object>>;
    /// Whether an optional kind is there.
    fn serves(&self, kind: Kind) -> bool;
    /// The pods that a selector matches.
    fn pods(&self, namespace: &str, selector: &LabelSelector) -> Vec<Arc<dyn Object>>;
    /// What a copy holds.
    fn copy_content(&self, copy: &Meta) -> CopyContent;
    /// The server's version, which may be an earlier answer if that was at least `minimum`.
    fn server_version(&self, minimum: &str) -> Option<String>;
    /// Whether the server lists a kind.
    fn discover(&self, group: &str, version: &str, kind: &str) -> Discovery;
    /// An object's metadata from the server itself, for an object that no cache would hold.
    fn read_live(&self, target: &Target) -> Option<Arc<Meta>>;
    /// Whether the server itself has an OperatorGroup in `namespace`.
    fn has_group_live(&self, namespace: &str) -> bool;
    /// A new certificate for a Service. Calls return the same certificate until a plan that holds it has been carried
    /// out.
    fn issue(&self, namespace: &str, service: &str) -> Arc<Issued>;
}

/// All that a plan depends on.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// The cluster.
    pub cluster: &'a dyn Cluster,
    /// The admin's choices.
    pub settings: &'a Settings,
    /// The time.
    pub now: Timestamp,
}

pub(crate) fn typed<T: Detail>(_: KindOf<T>, object: Arc<dyn Object>) -> Option<Cached<T>> {
    (object as Arc<dyn Any + Send + Sync>).downcast().ok()
}

pub(crate) fn peek<T: Detail>(_: KindOf<T>, object: &dyn Object) -> Option<&View<T>> {
    (object as &dyn Any).downcast_ref()
}

impl Inputs<'_> {
    /// Whether a CRD defines `resource` and is ready to serve it.
    pub fn defines(&self, resource: &ApiResource) -> bool {
        let crd = self.get(CRD, "", &format!("{}.{}", resource.plural, resource.group));
        crd.is_some_and(|crd| crd.established && !crd.meta.is_deleting() && crd.served.contains(&resource.version))
    }

    pub(crate) fn get<T: Detail>(&self, of: KindOf<T>, namespace: &str, name: &str) -> Option<Cached<T>> {
        typed(of, self.cluster.get(of.0, namespace, name)?)
    }

    pub(crate) fn list<T: Detail>(&self, of: KindOf<T>, scope: Scope<'_>) -> Vec<Cached<T>> {
        self.cluster.list(of.0, scope).into_iter().filter_map(|object| typed(of, object)).collect()
    }

    pub(crate) fn within<T: Detail>(&self, of: KindOf<T>, namespace: &str) -> Vec<Cached<T>> {
        self.list(of, Scope::Namespace(namespace))
    }

    pub(crate) fn find<T: Detail>(&self, of: KindOf<T>, index: Index<'_>) -> Vec<Cached<T>> {
        self.list(of, Scope::Index(index))
    }

    /// The objects whose owner labels name `owner`.
    pub(crate) fn labelled_for<T: Detail>(&self, of: KindOf<T>, owner: &Meta) -> Vec<Cached<T>> {
        self.find(of, Index::LabelledOwner(owner.kind().name(), owner.namespace(), owner.name()))
    }

    pub(crate) fn pods(&self, namespace: &str, selector: &LabelSelector) -> Vec<Cached<Pod>> {
        self.cluster.pods(namespace, selector).into_iter().filter_map(|pod| typed(POD, pod)).collect()
    }

    /// A CSV, unless it is a copy or on its way out.
    pub(crate) fn live_csv(&self, namespace: &str, name: &str) -> Option<Cached<Csv>> {
        self.get(CSV, namespace, name).filter(|csv| csv.is_live())
    }

    pub(crate) fn live_csvs(&self, scope: Scope<'_>) -> Vec<Cached<Csv>> {
        self.list(CSV, scope).into_iter().filter(|csv| csv.is_live()).collect()
    }

    /// Whether a CSV has, or is about to have, an operator running.
    pub(crate) fn is_installed(&self, csv: &View<Csv>) -> bool {
        matches!(csv.phase, Phase::InstallReady | Phase::Installing | Phase::Succeeded)
            || self.labelled_for(DEPLOYMENT, &csv.meta).iter().any(|deployment| !deployment.meta.is_deleting())
    }

    /// Of two CSVs that want the same thing, the CSV with the lower rank wins: the installed CSV, or else the older
    /// CSV.
    pub(crate) fn rank<'a>(&self, csv: &'a View<Csv>) -> impl Ord + use<'a> {
        (!self.is_installed(csv), csv.meta.seniority())
    }

    /// Whether a namespace is being deleted, in which case nothing can be created there.
    pub(crate) fn is_terminating(&self, namespace: &str) -> bool {
        self.get(NAMESPACE, "", namespace).is_some_and(|namespace| namespace.meta.is_deleting())
    }

    /// A standard condition that holds, or does not, as of now.
    pub(crate) fn condition(&self, type_: &str, holds: bool, reason: &str, message: &str) -> Condition {
        Condition {
            type_: type_.into(),
            status: conditions::Status::from(holds).to_string(),
            reason: reason.into(),
            message: message.into(),
            last_transition_time: self.time(),
            observed_generation: None,
        }
    }

    /// The time as the API server will store it.
    pub(crate) fn time(&self) -> Time {
        Time(conditions::whole_seconds(self.now))
    }
}
