//! What somebody asks for.

use olm_api::Targets;

use crate::bundle::Bundle;

/// Who has chosen a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A person, with `install`. The installer then also sees to the namespace, the OperatorGroup, the bundle's needs
    /// and its place among the installed versions.
    Person,
    /// An InstallPlan, for which the resolver has settled those things.
    InstallPlan,
}

/// One bundle for one namespace.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    /// The bundle.
    pub bundle: &'a Bundle,
    /// The namespace that the operator is to run in.
    pub namespace: &'a str,
    /// Who has chosen the bundle.
    pub origin: Origin,
    /// Whether the API server is asked for dry runs of the writes.
    pub rehearses: bool,
    /// Whether the revision is to list its [differences](crate::Revision::differences).
    pub compares: bool,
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
    /// A person's request for this bundle alone, with no overrides.
    pub fn new(bundle: &'a Bundle, namespace: &'a str) -> Self {
        Self {
            bundle,
            namespace,
            origin: Origin::Person,
            rehearses: true,
            compares: false,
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
pub struct Overrides {
    /// Replace a newer version, or go back from an upgrade that has not finished.
    pub allow_downgrade: bool,
    /// Install a package that another namespace has too, sharing its CRDs.
    pub allow_shared: bool,
    /// Overwrite objects that belong to someone else.
    pub take_ownership: bool,
    /// Change a CRD without looking at its objects.
    pub skip_crd_check: bool,
    /// Change a CRD although its objects would lose fields, would fail it, or cannot be read.
    pub accept_data_loss: bool,
    /// Install although a required API or package is missing.
    pub skip_needs: bool,
}

impl From<crate::Permits> for Overrides {
    fn from(permits: crate::Permits) -> Self {
        Self {
            allow_downgrade: permits.downgrade,
            take_ownership: permits.ownership,
            accept_data_loss: permits.data_loss,
            ..Self::default()
        }
    }
}
