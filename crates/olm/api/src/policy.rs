//! UpgradePolicy: an admin's rules for upgrades, set once for many Subscriptions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kind::kind;
use crate::schema;

/// The name of the CRD. Everything works without it.
pub const CRD: &str = "upgradepolicies.steward.dev";
/// The type of a policy's one condition.
pub const VALID: &str = "Valid";

const DURATION: &str = r"^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$";
const TIME_OF_DAY: &str = "^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$";

kind! {
    /// Says which versions may be installed, when upgrades may start, which need approval, and when they are undone.
    /// All policies that select a Subscription apply, and the strictest wins.
    UpgradePolicy(UpgradePolicySpec, UpgradePolicyStatus),
    "UpgradePolicy", "steward.dev", "v1alpha1", "upgradepolicies", ClusterResourceScope
}

/// The Subscriptions that the policy selects, and its rules for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradePolicySpec {
    /// Selects the Subscriptions to these packages. By default, all are selected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    /// Selects the Subscriptions in namespaces with these labels. By default, all are selected.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::atomic::<LabelSelector>")]
    pub namespace_selector: Option<LabelSelector>,
    /// Versions that are never installed, not even as a dependency or as a step on the way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<Denial>,
    /// How long the cluster must have known a version before it upgrades to it, such as 72h.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub minimum_age: Option<String>,
    /// The times at which an upgrade may start. By default, it may start at any time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<Window>,
    /// The upgrades that wait for an approval, even if their Subscription is Automatic.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approval_for: Vec<ApprovalFor>,
    /// When a failed upgrade is undone.
    pub rollback: Rollback,
}

/// Some versions of one package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["package", "versions"]))]
pub struct Denial {
    /// The package.
    #[schemars(length(min = 1))]
    pub package: String,
    /// A version or a range, such as "1.1.0" or ">=1.1.0 <1.1.4".
    #[schemars(length(min = 1, max = 1024))]
    pub versions: String,
    /// Why, for whoever wonders about the missing upgrade.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// A time of the week. It belongs to the day on which it opens, and may pass midnight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["from", "to"]))]
pub struct Window {
    /// The days on which it opens. By default, it opens every day.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<Day>,
    /// When it opens, such as "02:00".
    #[schemars(pattern(TIME_OF_DAY))]
    pub from: String,
    /// When it closes. A time that is not after `from` is on the next day.
    #[schemars(pattern(TIME_OF_DAY))]
    pub to: String,
    /// The name of a time zone, such as Europe/Berlin. The default is UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a described variant would make the schema a list of alternatives")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// Any upgrade, one that gains rights, one to another major version, or one that cannot be undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a described variant would make the schema a list of alternatives")]
pub enum ApprovalFor {
    Any,
    NewRights,
    MajorVersion,
    NoWayBack,
}

/// When a failed upgrade is undone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollback {
    /// Safe, the default, undoes an upgrade whose code never ran or whose old pods never stopped. Always also undoes
    /// an upgrade whose code has run. Never leaves it to a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<RollbackWhen>,
    /// How long an upgrade may be unhealthy. The default is 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub after: Option<String>,
    /// For how long after its success an upgrade is still watched. The default is 10m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub watch_for: Option<String>,
}

/// Which upgrades are undone. A later variant is stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a described variant would make the schema a list of alternatives")]
pub enum RollbackWhen {
    Always,
    Safe,
    Never,
}

/// What the policy selects and holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UpgradePolicyStatus {
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// How many Subscriptions the policy selects.
    pub selected: i64,
    /// How many of those are held by a kind of rule that the policy has.
    pub held: i64,
    /// The first 50 that are held.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_subscriptions: Vec<HeldSubscription>,
    /// The condition Valid says whether the policy can be read.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "crate::times::standard_conditions")]
    #[schemars(schema_with = "crate::condition::list_schema")]
    pub conditions: Vec<Condition>,
}

/// A Subscription that does not get a version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HeldSubscription {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The reason of its condition UpgradeWithheld.
    pub reason: String,
}
