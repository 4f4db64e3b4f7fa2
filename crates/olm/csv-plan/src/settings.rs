//! What the admin chose at start-up, and the names that are ours alone.

use std::collections::BTreeSet;

use annotations::AnnotationsSpec;
use jiff::{SignedDuration, Timestamp};

/// The field manager of our writes. The name is upstream's, so that either controller can take back what the other set.
pub const FIELD_MANAGER: &str = "olm";
/// The annotation that, set to `true` on a certificate's Secret, has it replaced at once.
pub const ROTATE: &str = "steward.dev/rotate";
/// The keys of an `--annotations` file.
pub const COMPONENTS: [&str; 9] = [
    "deployment",
    "service",
    "secret",
    "rbac",
    "webhook",
    "apiservice",
    "operatorcondition",
    "operator",
    "clusteroperator",
];

/// The label that records what we last wrote to an object.
pub(crate) const APPLIED: &str = "steward.dev/applied";
/// The annotation that lists the edits found on a Deployment when we took it over.
pub(crate) const KEPT_EDITS: &str = "steward.dev/kept-edits";
/// The label on cluster RBAC that stands in for namespaced RBAC under a global group.
pub(crate) const WIDENED: &str = "steward.dev/widened";

/// The inputs of planning that do not come from the cluster.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The namespaces to manage; all of them if empty.
    pub watched_namespaces: BTreeSet<String>,
    /// The namespaces that keep their copies while copying is disabled.
    pub protected_namespaces: BTreeSet<String>,
    /// Annotations for the objects that we create.
    pub annotations: AnnotationsSpec,
    /// When this process began. Time before it does not count against an install.
    pub started: Timestamp,
    /// How often to ask again for the server's version while a CSV needs a newer version.
    pub interval: SignedDuration,
    /// The namespace whose CSVs our ClusterOperator lists.
    pub namespace: String,
    /// The name of our own ClusterOperator, if any.
    pub status_name: String,
    /// The name of the package server's ClusterOperator, if any.
    pub package_status_name: String,
    /// The OpenShift release.
    pub release_version: String,
    /// The version of this program.
    pub version: String,
    /// Whether copies of CSVs leave out the marks by which GitOps tools track an object.
    pub copies_without_tracking: bool,
}

impl Settings {
    /// Whether objects in `namespace` are ours to manage.
    pub fn watches(&self, namespace: &str) -> bool {
        self.watched_namespaces.is_empty() || self.watched_namespaces.contains(namespace)
    }
}
