//! What whoever decides on an upgrade needs to know of it: what changes, and what stands in the way.

use std::collections::BTreeSet;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use crate::bundle::Bundle;
use crate::diff::Difference;
use crate::object::{Api, ObjectId};
use crate::refusal::{Owner, Refusal};
use crate::revision::{Change, Revision};

/// What a bundle would do to a cluster, as far as that bears on whether it should.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    /// What changes.
    pub differences: Vec<Difference>,
    /// What stands in the way. What the [`Permits`] lift is not listed.
    pub obstacles: Vec<Obstacle>,
    /// What should be known, although the bundle can be installed.
    pub warnings: Vec<String>,
    /// The changes for which an admin can ask for an approval.
    pub risks: BTreeSet<Risk>,
}

/// One thing that keeps a bundle from being installed.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    /// Which kind of thing it is.
    pub kind: ObstacleKind,
    /// What exactly, for people.
    pub message: String,
    /// The obstacle lasts until a blocker changes. Without blockers, only another review can tell that the obstacle has
    /// gone.
    pub blockers: Vec<Blocker>,
}

/// What an [`Obstacle`] depends on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocker {
    /// One object.
    Object(ObjectId),
    /// All objects of a kind, apart from their status.
    ObjectsOf(Api),
}

/// The kinds of [`Obstacle`], which call for different remedies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObstacleKind {
    /// The operator cannot run here, as when the cluster is too old or an install mode is missing.
    CannotRun,
    /// Stored objects would lose fields.
    DataLoss,
    /// Stored objects would fail a new CRD, or the API server would refuse that CRD.
    RefusedCrd,
    /// A CRD would go back while a newer operator in another namespace uses it.
    SharedCrd,
    /// An object of the bundle exists, and is somebody else's.
    ForeignObject,
}

/// A change that is allowed, but that a person may want to see first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// The operator gains a right.
    NewRights,
    /// The old version could not be installed again afterwards.
    NoWayBack,
}

/// The refusals that an admin has lifted for one version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permits {
    /// Stored objects may lose fields.
    pub data_loss: bool,
    /// Other people's objects may be overwritten.
    pub ownership: bool,
    /// The bundle may be older than what runs.
    pub downgrade: bool,
}

impl Refusal {
    /// The kind of obstacle that this refusal is. None means that the cause is temporary, and an InstallPlan waits.
    pub fn obstacle_kind(&self) -> Option<ObstacleKind> {
        match self {
            Self::KubernetesTooOld(_) | Self::ModeMissing(_) => Some(ObstacleKind::CannotRun),
            Self::LosesFields { .. } => Some(ObstacleKind::DataLoss),
            Self::DropsStoredVersion { .. }
            | Self::ChangesIdentity { .. }
            | Self::ResourcesFail { .. }
            | Self::ResourcesUnreadable { .. } => Some(ObstacleKind::RefusedCrd),
            Self::Rejected(object, _) if object.api.kind == crate::object::CRD => Some(ObstacleKind::RefusedCrd),
            Self::CrdWouldGoBack { .. } => Some(ObstacleKind::SharedCrd),
            Self::NotOurs(..) | Self::NameTaken(..) => Some(ObstacleKind::ForeignObject),
            _ => None,
        }
    }

    fn blockers(&self) -> Vec<Blocker> {
        let crd_named = |name: &str| Blocker::Object(Api::of::<CustomResourceDefinition>().named(None, name));
        match self {
            Self::LosesFields { crd, listed, .. } => vec![crd_named(crd), Blocker::ObjectsOf(listed.clone())],
            Self::CrdWouldGoBack { crd, user } => vec![crd_named(crd), Blocker::Object(user.clone())],
            Self::NotOurs(object, owner) | Self::NameTaken(object, owner) => {
                let mut blockers = vec![Blocker::Object(object.clone())];
                if let Owner::Operator(csv) = owner {
                    blockers.push(Blocker::Object(csv.clone()));
                }
                blockers
            }
            _ => Vec::new(),
        }
    }
}

impl Review {
    /// The review of a revision that was made for `bundle` in `namespace`.
    pub fn of(revision: &Revision, bundle: &Bundle, namespace: &str) -> Self {
        let mut review = Self {
            differences: revision.differences.clone(),
            obstacles: Vec::new(),
            warnings: revision.warnings.iter().map(|warning| warning.describe(bundle, namespace)).collect(),
            risks: revision.differences.iter().filter_map(|difference| difference.risk).collect(),
        };
        let goes_back = matches!(revision.change, Change::Downgrade(_));
        for refusal in &revision.refusals {
            let message = refusal.describe(bundle);
            let blockers = refusal.blockers();
            match refusal.obstacle_kind() {
                // A step back that a CRD refuses must leave no CSV behind, as a refused upgrade does.
                Some(ObstacleKind::RefusedCrd) if goes_back => {
                    review.obstacles.push(Obstacle { kind: ObstacleKind::DataLoss, message, blockers });
                }
                Some(kind) => review.obstacles.push(Obstacle { kind, message, blockers }),
                None => review.warnings.push(message),
            }
        }
        review
    }

    /// Whether some obstacle can go without a change to any [`Blocker`].
    pub fn can_change_unseen(&self) -> bool {
        self.obstacles.iter().any(|obstacle| obstacle.blockers.is_empty())
    }

    /// The messages of the obstacles of one kind.
    pub fn obstacles_of(&self, kind: ObstacleKind) -> Vec<&str> {
        let found = self.obstacles.iter().filter(|obstacle| obstacle.kind == kind);
        found.map(|obstacle| obstacle.message.as_str()).collect()
    }
}
