//! What is known of the cluster, and what has yet to be found out.

use std::collections::BTreeMap;

use olm_api::{group::OperatorGroup, subscription::Subscription};

use crate::crd::{SchemaCheck, Survey, SurveyId};
use crate::installed::Installed;
use crate::object::{Api, Object, ObjectId};
use crate::step::Step;

/// What is known of the cluster. The lists have to be complete from the start; the maps hold the answers so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Facts {
    /// The version that the API server reports.
    pub server_version: String,
    /// The operators of all namespaces, oldest version first.
    pub installed: Vec<Installed>,
    /// The OperatorGroups of the request's namespace.
    pub groups: Vec<OperatorGroup>,
    /// The Subscriptions of all namespaces.
    pub subscriptions: Vec<Subscription>,
    /// The metadata of the cluster-scoped objects, other than CRDs, that have the package's
    /// [component label](olm_api::names::component_label) and are of a kind that bundles carry.
    pub components: Vec<Object>,
    /// The answers to [`Question::Api`].
    pub apis: BTreeMap<Api, Discovery>,
    /// The answers to [`Question::Object`], with `None` for an object that was seen not to exist.
    pub objects: BTreeMap<ObjectId, Option<Object>>,
    /// The answers to [`Question::Rehearsal`].
    pub rehearsals: BTreeMap<ObjectId, Rehearsal>,
    /// The answers to [`Question::Survey`].
    pub surveys: BTreeMap<SurveyId, Survey>,
}

/// A fact that a plan depends on, and that it was not given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Question {
    /// Does the cluster serve this kind?
    Api(Api),
    /// What is stored under this name, with its `managedFields`?
    Object(ObjectId),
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
#[non_exhaustive]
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
#[non_exhaustive]
pub enum Rehearsal {
    /// An update would leave this object.
    Result(Box<Object>),
    /// Nothing was found wrong with a new object.
    NoObjection,
    /// The object is invalid, in the API server's words.
    Invalid(String),
}
