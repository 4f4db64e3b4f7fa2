//! What somebody asks for.

use olm_api::Targets;

use crate::bundle::Bundle;

/// One bundle for one namespace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The bundle.
    pub bundle: &'a Bundle,
    /// The namespace that the operator is to run in.
    pub namespace: &'a str,
    /// What the operator is to watch. Without it, that follows from the OperatorGroup or the install modes.
    pub targets: Option<Targets>,
    /// The bundles that go into the namespace just before this one, and so can meet its needs.
    pub earlier: &'a [Bundle],
    /// The bundles that go in just after it. A new OperatorGroup has to suit them too.
    pub later: &'a [Bundle],
    /// The refusals to set aside.
    pub overrides: Overrides,
    /// The value for the annotation [`CONFIG`](olm_api::tuning::CONFIG). Without one, that of the installed CSV stays.
    pub config: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// A request for this bundle alone, with no overrides.
    pub fn new(bundle: &'a Bundle, namespace: &'a str) -> Self {
        Self {
            bundle,
            namespace,
            targets: None,
            earlier: &[],
            later: &[],
            overrides: Overrides::default(),
            config: None,
        }
    }
}

/// The refusals that may be set aside.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Overrides {
    /// Replace a newer version, or go back from an upgrade that has not finished.
    pub allow_downgrade: bool,
    /// Install a package that another namespace has too, sharing its CRDs.
    pub allow_shared: bool,
    /// Overwrite objects that belong to someone else.
    pub take_ownership: bool,
    /// Change a CRD without looking at its objects.
    pub skip_crd_check: bool,
    /// Install although a required API or package is missing.
    pub skip_needs: bool,
}
