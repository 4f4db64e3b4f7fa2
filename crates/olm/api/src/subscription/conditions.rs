//! The types and reasons of a Subscription's conditions. The stored list may hold other writers' conditions too, so
//! its fields are text, and these enums are how we read and write them.

/// The conditions that a Subscription can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub enum ConditionType {
    /// A catalog that the Subscription sees is missing or invalid.
    CatalogSourcesUnhealthy,
    /// Its plan has not finished.
    InstallPlanPending,
    /// Its plan has failed.
    InstallPlanFailed,
    /// Its plan has been deleted.
    InstallPlanMissing,
    /// No version can be chosen.
    ResolutionFailed,
    /// A bundle is being fetched.
    BundleUnpacking,
    /// A bundle cannot be fetched or read.
    BundleUnpackFailed,
    /// The catalog deprecates the package.
    PackageDeprecated,
    /// The catalog deprecates the channel.
    ChannelDeprecated,
    /// The catalog deprecates the installed version.
    BundleDeprecated,
    /// The catalog deprecates any of those three. Upstream does not know the types that follow.
    Deprecated,
    /// A version that meets the pin runs, with what it needs.
    Ready,
    /// There is a newer version, and something holds it back.
    UpgradeWithheld,
    /// What the plan that waits for approval would change.
    InstallPlanReview,
    /// An upgrade has been undone, or could not be.
    RolledBack,
    /// An UpgradePolicy denies the version that runs.
    DeniedVersionRunning,
    /// Objects of the bundle were not created, because the cluster does not serve their kind.
    ObjectsLeftOut,
    /// An annotation under `steward.dev/` is no option.
    UnknownOptions,
    /// The Subscription has been deleted, and its operator cannot be removed yet.
    UninstallBlocked,
}

/// The reasons that those conditions give. docs/on-call/troubleshooting.md says what to do about each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::EnumString)]
#[expect(missing_docs, reason = "each is a word on the wire, which the manual explains")]
pub enum Reason {
    // Upstream's.
    #[strum(serialize = "")]
    Unstated,
    AllCatalogSourcesHealthy,
    NoCatalogSourcesFound,
    UnhealthyCatalogSourceFound,
    InstallPlanNotYetReconciled,
    Planning,
    RequiresApproval,
    Installing,
    InstallPlanFailed,
    InstallComponentFailed,
    InstallCheckFailed,
    ReferencedInstallPlanNotFound,
    ConstraintsNotSatisfiable,
    ErrorPreventedResolution,
    UnpackingInProgress,
    ErrorPreventedUnpacking,
    BundleUnpackFailed,
    EnsureInstallPlanFailed,

    // Of Ready.
    Succeeded,
    Resolving,
    WaitingForCatalog,
    WaitingForDependency,
    DependencyMissing,
    NoSingleOperatorGroup,
    InvalidOption,
    ResolutionFailed,
    BundleUnpacking,
    InstallPlanRetrying,
    PinNotMet,
    #[strum(serialize = "CSVFailed")]
    CsvFailed,
    #[strum(serialize = "CSVDeleted")]
    CsvDeleted,

    // Of UpgradeWithheld, and of Ready where no suitable version runs.
    NewerVersionExists,
    CannotRun,
    DataLoss,
    ForeignObject,
    #[strum(serialize = "SharedCRD")]
    SharedCrd,
    RolledBack,
    Denied,
    TooNew,
    OutsideWindow,
    InvalidPolicy,

    // Of InstallPlanReview.
    Summary,
    Warnings,

    // Of the other conditions that upstream does not know.
    UpgradeFailed,
    Requested,
    Refused,
    KindNotServed,
    NotAnOption,
    NeededByOthers,
}
