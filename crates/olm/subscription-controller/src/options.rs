//! The annotations by which a Subscription asks for more than upstream would do. Those that narrow what it may choose
//! are the resolver's.

use kube::ResourceExt;
use olm_api::{names, subscription::Subscription};

/// One annotation, and the value that turns it on.
#[derive(Clone, Copy)]
pub struct OptIn(pub &'static str, pub &'static str);

/// Its plans hold nothing of its neighbours', and its own `installPlanApproval` decides.
pub const OWN_APPROVAL: OptIn = OptIn(names::APPROVAL, "own");
/// Deleting it removes the operator.
pub const UNINSTALL: OptIn = OptIn(names::ON_DELETE, "uninstall");
/// An operator that serves the namespace from another one can meet a dependency.
pub const SHARED_DEPENDENCIES: OptIn = OptIn("steward.dev/dependencies", "shared");
/// Versions that cannot run here are passed over.
pub const SKIP_INCOMPATIBLE: OptIn = OptIn("steward.dev/incompatible-versions", "skip");
/// A waiting plan is replaced when it is outdated.
pub const REPLACE_OUTDATED: OptIn = OptIn("steward.dev/outdated-plan", "replace");
/// No plan is made for an upgrade whose CRDs would be refused or would lose data.
pub const CHECK_FIRST: OptIn = OptIn("steward.dev/crd-checks", "first");

/// The refusals that one of these Subscriptions has lifted for a CSV.
pub fn permits(subscriptions: &[std::sync::Arc<Subscription>], csv: &str) -> olm_install::Permits {
    let has = |key: &str, value: &str| {
        subscriptions.iter().any(|it| it.annotations().get(key).is_some_and(|given| given == value))
    };
    olm_install::Permits {
        data_loss: has("steward.dev/accept-data-loss", csv),
        ownership: has("steward.dev/take-ownership", csv),
        downgrade: has(names::ALLOW_DOWNGRADE, "true"),
    }
}

impl OptIn {
    pub fn is_set_on(self, subscription: &Subscription) -> bool {
        subscription.annotations().get(self.0).is_some_and(|value| value == self.1)
    }
}

impl std::fmt::Display for OptIn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the annotation {}={}", self.0, self.1)
    }
}
