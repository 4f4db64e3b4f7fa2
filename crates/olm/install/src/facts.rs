//! What is known of the cluster, and what has yet to be found out.

use std::collections::{BTreeMap, BTreeSet};

use olm_api::{group::OperatorGroup, subscription::Subscription};

use crate::crd::{SchemaCheck, SurveyId};
use crate::installed::Installed;
use crate::object::{Api, Object, ObjectId};
use crate::step::Step;
use crate::survey::Survey;

/// What is known of the cluster. The lists have to be complete from the start; the maps hold the answers so far.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The answer to [`Question::ServerVersion`].
    pub server_version: Option<String>,
    /// The operators of all namespaces, oldest version first.
    pub installed: Vec<Installed>,
    /// The OperatorGroups of the request's namespace.
    pub groups: Vec<OperatorGroup>,
    /// The Subscriptions of all namespaces.
    pub subscriptions: Vec<Subscription>,
    /// The answer to [`Question::Components`].
    pub components: Option<Vec<Object>>,
    /// The answers to [`Question::Api`].
    pub apis: BTreeMap<Api, Discovery>,
    /// The answers to [`Question::Object`], with `None` for an object that was seen not to exist.
    pub objects: BTreeMap<ObjectId, Option<Object>>,
    /// The objects that the asker may not read. A revision leaves them out, and is then good only for being shown.
    pub hidden: BTreeSet<ObjectId>,
    /// The answers to [`Question::Rehearsal`].
    pub rehearsals: BTreeMap<ObjectId, Rehearsal>,
    /// The answers to [`Question::Survey`].
    pub surveys: BTreeMap<SurveyId, Survey>,
}

/// A fact that a plan depends on, and that it was not given.
#[derive(Clone, Debug)]
pub enum Question {
    /// Which version does the API server report?
    ServerVersion,
    /// Does the cluster serve this kind?
    Api(Api),
    /// What is stored under this name, with its `managedFields`?
    Object(ObjectId),
    /// What is the metadata of the objects with this label, in the request's namespace and outside any? Only the kinds
    /// that bundles carry count, and neither CSVs nor CRDs.
    Components(String),
    /// What does the API server say to this step in a dry run?
    Rehearsal {
        /// What the answer is filed under.
        id: ObjectId,
        /// The step.
        step: Box<Step>,
        /// Whether the real write will be this very request. If not, only a finding that the object is invalid counts.
        is_exact: bool,
    },
    /// How do the objects of a CRD fare under a new schema?
    Survey(Box<SchemaCheck>),
}

/// What discovery says of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Discovery {
    /// It is served, and its objects are in namespaces.
    Namespaced,
    /// It is served, and its objects are not.
    ClusterScoped,
    /// It is not served.
    NotServed,
    /// Its group did not answer, with this error.
    Unavailable(String),
}

/// The outcome of a dry run.
#[derive(Clone, Debug)]
pub enum Rehearsal {
    /// An update would leave this object.
    Result(Box<Object>),
    /// Nothing was found wrong with a new object.
    NoObjection,
    /// A field would change that cannot, in the API server's words.
    Immutable(String),
    /// The object is invalid, in the API server's words.
    Invalid(String),
}
