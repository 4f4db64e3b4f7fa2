//! Refusals and warnings in words. The remedies that are flags or annotations are added by whoever offers them.
//!
//! The messages about CRDs begin as upstream's do, because its clients look for those words in an InstallPlan.

use olm_api::names;

use crate::bundle::{Bundle, Need};
use crate::object::ObjectId;
use crate::refusal::{Lack, Owner, Refusal, Warning};
use crate::survey::Harm;

impl Refusal {
    /// What stands in the way of `bundle`.
    pub fn describe(&self, bundle: &Bundle) -> String {
        let name = bundle.name();
        let Bundle { package, version, .. } = bundle;
        let modes = bundle.csv.spec.install_modes.iter().filter(|mode| mode.supported).map(|mode| mode.type_.as_str());
        let supported = format!("{name} supports only {}", modes.collect::<Vec<_>>().join(", "));
        let taken = |other| format!("the package {package} is already installed as {}", csv(other));
        let validating = |crd| format!("error validating existing CRs against new CRD's schema for \"{crd}\"");
        match self {
            Self::BeingDeleted(object) => format!("{object} is being deleted"),
            Self::UnsupportedTargets(asked) => format!("{supported}, so it cannot watch {asked}"),
            Self::ModeMissing(mode) => format!("{name} lacks the install mode {mode}, which the OperatorGroup needs"),
            Self::TargetsRequired => supported,
            Self::NoCommonTargets => format!("{supported}, which does not suit the other bundles"),
            Self::SeveralGroups(names) => format!("the namespace has several OperatorGroups ({})", names.join(", ")),
            Self::GroupDiffers { group, current, asked } => {
                format!("the {group} watches {current}, not {asked}, and is not this package's alone")
            }
            Self::GroupUnsuitable { group, current, .. } if current.is_empty() => {
                format!("the {group} selects no namespace")
            }
            Self::GroupUnsuitable { group, current, .. } => format!("the {group} watches {current}, but {supported}"),

            Self::Downgrade(newer) => format!("{} would be downgraded to {version}", csv(newer)),
            Self::UnknownVersion(other) => {
                format!("the version of {} cannot be read, so {version} may be a downgrade", csv(other))
            }
            Self::Paused(paused) => format!(
                "{} is paused; `kubectl annotate csv -n {} {} {}-` resumes it",
                csv(paused),
                paused.namespace.as_deref().unwrap_or_default(),
                paused.name,
                names::PAUSED
            ),
            Self::NotUpgradeable(old, message) => format!("{} is not upgradeable for now: {message}", csv(old)),
            Self::OwnerMissing(owner) => format!("error generating ownerrefs: ClusterServiceVersion {owner} not found"),
            Self::Subscribed(subscription) => format!("the {subscription} manages {package}"),
            Self::Overlaps(other) => format!("{}, and the two would watch the same namespaces", taken(other)),
            Self::SharesCrds { with, already: false } => taken(with),
            Self::SharesCrds { with, already: true } => format!("{}, on the same CRDs", taken(with)),

            Self::KubernetesTooOld(server) => {
                let minimum = &bundle.csv.spec.min_kube_version;
                format!("{name} needs Kubernetes {minimum} or later, and the cluster runs {server}")
            }
            Self::Unmet(need, lack) => unmet(name, need, lack),
            Self::KindMissing(object, Lack::Unavailable(error)) => {
                format!("{object}: its API does not answer ({error})")
            }
            Self::KindMissing(object, _) => unserved(object),

            Self::DropsStoredVersion { crd, version } => format!(
                "risk of data loss updating \"{crd}\": new CRD removes version {version} that is listed as a stored \
                 version on the existing CRD. Write every object again in a version that stays, and then take {version} \
                 out of the CRD's status.storedVersions"
            ),
            Self::ChangesIdentity { crd, field, from, to } => {
                format!("the new CRD \"{crd}\" changes {field} from {from} to {to}, and that field is immutable")
            }
            Self::LosesFields { crd, harms, .. } => {
                let fields: Vec<_> = harms.iter().map(|harm| format!("{} of {}", harm.field, objects(harm))).collect();
                format!("the new CRD \"{crd}\" would drop data: {}", fields.join(", "))
            }
            Self::ResourcesFail { crd, api, harms } => {
                let describe = |harm: &Harm| {
                    let objects = format!("{}, Kind={} {}", api.api_version, api.kind, objects(harm));
                    format!("error validating {objects}: updated validation is too restrictive: {}", harm.message)
                };
                let faults: Vec<_> = harms.iter().map(describe).collect();
                format!("{}: {}. Correct these objects", validating(crd), faults.join("; "))
            }
            Self::ResourcesUnreadable { crd, lack } => {
                let why =
                    if let Lack::Unavailable(error) = lack { error } else { "their stored version is not served" };
                format!("{}: its objects cannot be checked ({why})", validating(crd))
            }
            Self::CrdWouldGoBack { crd, user } => format!(
                "{name} cannot work with the CRD {crd} as it is, and the newer {} needs it so; install that version here too",
                csv(user)
            ),

            Self::NotOurs(object, owner) => format!("{object} {}", whose(owner)),
            Self::NameTaken(object, owner) => format!("{object} {}; remove it first", whose(owner)),
            Self::Rejected(object, flaw) => format!("writing {object}: {}", flaw.message),
            Self::CarriedTwice(object, [first, second]) => format!("both {first} and {second} carry {object}"),
        }
    }
}

impl Warning {
    /// What should be known about `bundle` in `namespace`.
    pub fn describe(&self, bundle: &Bundle, namespace: &str) -> String {
        match self {
            Self::TargetMissing(target) => format!("the watched namespace {target} does not exist"),
            Self::Unmet(need, lack) => unmet(bundle.name(), need, lack),
            Self::Skipped(object) => format!("skipping {}", unserved(object)),
            Self::UncheckedRules { crd } => {
                format!("the CRD {crd} gains CEL rules that its objects could not be checked against")
            }
            Self::CrdStays(crd) => format!("the CRD {crd} is newer than this bundle's, and stays as it is"),
            Self::VersionStays { crd, version } => {
                format!("the CRD {crd} goes on serving {version}, which an operator in another namespace works with")
            }
            Self::EditedObjectStays(object) => {
                format!("the bundle no longer has {object}, which stays because it was edited")
            }
            Self::SubjectMoved { binding, account } => {
                format!(
                    "{binding} names the {account}; it is bound to the operator's own in namespace {namespace} instead"
                )
            }
            Self::SubjectElsewhere { binding, account } => {
                format!(
                    "{binding} names the {account}, so the operator's own in namespace {namespace} does not get its role"
                )
            }
            Self::EditClashes(object, path) => {
                format!("{} of {object} was edited, and stays although the bundle changes it too", path.join("."))
            }
            Self::ConversionOverwritten(crd) => {
                format!("spec.conversion of {crd} was edited, but the bundle changes it too, and the bundle's is used")
            }
            Self::EditKept(object, path) => format!(
                "{} of {object} was edited, and stays; what the previous bundle had is not known, so compare it with this one",
                path.join(".")
            ),
        }
    }
}

fn objects(harm: &Harm) -> String {
    let quoted = |id: &ObjectId| match &id.namespace {
        Some(namespace) => format!("\"{namespace}/{}\"", id.name),
        None => format!("\"{}\"", id.name),
    };
    let named = harm.named.iter().map(quoted).collect::<Vec<_>>().join(" and ");
    match harm.count - harm.named.len() {
        0 => named,
        count if named.is_empty() => format!("{count} object(s) outside this namespace"),
        count => format!("{named} and {count} more"),
    }
}

fn csv(id: &ObjectId) -> String {
    format!("{} in namespace {}", id.name, id.namespace.as_deref().unwrap_or_default())
}

fn unmet(name: &str, need: &Need, lack: &Lack) -> String {
    let need = match need {
        Need::Api(api) => format!("the API {} ({})", api.kind, api.api_version),
        Need::Package(package, range) => format!("the package {package} {range}"),
    };
    let lack = match lack {
        Lack::NotServed => "which the cluster does not serve".to_owned(),
        Lack::Unavailable(error) => format!("which does not answer ({error})"),
        Lack::NotInstalled => "which is not installed".to_owned(),
        Lack::OtherVersion(other) => format!("but the cluster has {}", csv(other)),
    };
    format!("{name} needs {need}, {lack}")
}

fn unserved(object: &ObjectId) -> String {
    format!("{object}: the cluster does not serve {} ({})", object.api.kind, object.api.api_version)
}

fn whose(owner: &Owner) -> String {
    match owner {
        Owner::Operator(other) => format!("belongs to {}", csv(other)),
        Owner::Object(other) => format!("belongs to {other}"),
        Owner::HelmRelease(release) => format!("belongs to the Helm release {release}"),
        Owner::Tool(tool) => format!("belongs to {tool}"),
        Owner::Unknown => "exists, and is not part of this operator".to_owned(),
    }
}
