//! What speaks against an install, or should be known before it. Whoever shows these puts them into words.

use olm_api::Targets;

use crate::bundle::Need;
use crate::object::ObjectId;

/// Why this cluster should not get the bundle.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Refusal {
    /// An object that would be written, or the namespace, is being deleted.
    BeingDeleted(ObjectId),
    /// The bundle's install modes do not allow the targets that were asked for.
    UnsupportedTargets(Targets),
    /// The bundle can watch neither all namespaces nor its own, and no targets were asked for.
    TargetsRequired,
    /// No targets suit this bundle and those that go in with it.
    NoCommonTargets,
    /// The namespace has the OperatorGroups with these names, and may have only one.
    SeveralGroups(Vec<String>),
    /// The OperatorGroup watches other namespaces than were asked for, and is not ours to change.
    GroupDiffers {
        /// The group.
        group: ObjectId,
        /// What it watches.
        current: Targets,
        /// What was asked for.
        asked: Targets,
    },
    /// The OperatorGroup's targets are none, or do not suit the bundle's install modes.
    GroupUnsuitable {
        /// The group.
        group: ObjectId,
        /// What it watches.
        current: Targets,
        /// Whether asking for other targets would change the group.
        can_change: bool,
    },
    /// This CSV is newer than the bundle.
    Downgrade(ObjectId),
    /// This CSV's version cannot be read, so the bundle may be a downgrade.
    UnknownVersion(ObjectId),
    /// This CSV is paused, and the install would change it or its objects.
    Paused(ObjectId),
    /// This Subscription manages the package.
    Subscribed(ObjectId),
    /// This CSV is of the same package, and would watch some of the same namespaces.
    Overlaps(ObjectId),
    /// Another namespace has the package, and would share its CRDs.
    SharesCrds {
        /// The CSV there.
        with: ObjectId,
        /// Whether the two share them already.
        already: bool,
    },
    /// The cluster runs this version, which is below the CSV's `minKubeVersion`.
    KubernetesTooOld(String),
    /// Something that the bundle needs is missing.
    Unmet(Need, Lack),
    /// The cluster cannot take this object of the bundle, for lack of its kind.
    KindMissing(ObjectId, Lack),
    /// The new CRD lacks a version in which objects may be stored.
    DropsStoredVersion {
        /// The CRD's name.
        crd: String,
        /// The version.
        version: String,
    },
    /// An object would fail a CRD's new schema, or lose a field to it.
    ResourceFails {
        /// The CRD's name.
        crd: String,
        /// The version whose schema it is.
        version: String,
        /// The object.
        object: ObjectId,
        /// The first thing that is wrong.
        violation: Violation,
    },
    /// Further objects fail, beyond those that are named.
    MoreResourcesFail {
        /// The CRD's name.
        crd: String,
        /// How many.
        count: usize,
    },
    /// A CRD's schema changes, and its objects cannot be read to check them.
    ResourcesUnreadable {
        /// The CRD's name.
        crd: String,
        /// What stands in the way.
        lack: Lack,
    },
    /// An object of the bundle exists, and is somebody else's.
    NotOurs(ObjectId, Owner),
    /// An object that the controller will make exists, and is somebody else's.
    NameTaken(ObjectId, Owner),
    /// The API server does not let an existing object become the bundle's.
    Rejected(ObjectId, Flaw),
    /// The two packages with these names go in together, and both carry this object.
    CarriedTwice(ObjectId, [String; 2]),
}

/// What should be known, although the install can go ahead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The watched namespace with this name does not exist.
    TargetMissing(String),
    /// Something that the bundle needs is missing, and that was overridden.
    Unmet(Need, Lack),
    /// This object is left out, as the cluster does not serve its kind.
    Skipped(ObjectId),
    /// A CRD gains CEL rules, which its objects were not checked against.
    UncheckedRules {
        /// The CRD's name.
        crd: String,
        /// How many objects it has.
        objects: usize,
    },
    /// A binding named one of the operator's accounts in another namespace, and now names it in the operator's.
    SubjectMoved {
        /// The binding.
        binding: ObjectId,
        /// The account as the bundle has it.
        account: ObjectId,
    },
    /// A binding names the `default` account of another namespace, and may have meant the operator's.
    SubjectElsewhere {
        /// The binding.
        binding: ObjectId,
        /// The account.
        account: ObjectId,
    },
    /// Somebody has edited the field at this path, and the bundle changes it too. The bundle's value is written.
    EditOverwritten(ObjectId, Vec<String>),
    /// Somebody has edited the field at this path, and nothing tells whether the bundle changes it. The edit stays.
    EditKept(ObjectId, Vec<String>),
}

/// In what way something is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lack {
    /// The API is not served.
    NotServed,
    /// The API did not answer, with this error.
    Unavailable(String),
    /// No version of the package is installed.
    NotInstalled,
    /// The package is installed, but as this CSV.
    OtherVersion(ObjectId),
}

/// Whose an object is, if it is not this operator's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Owner {
    /// The operator with this CSV.
    Operator(ObjectId),
    /// The object that an ownerReference names.
    Object(ObjectId),
    /// The Helm release with this name.
    HelmRelease(String),
    /// The tool that the label `app.kubernetes.io/managed-by` names.
    Tool(String),
    /// Nothing says.
    Unknown,
}

/// What the API server finds wrong with one of the bundle's objects.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// The object as the bundle has it. For one that is made from the CSV, that is the CSV.
    pub manifest: ObjectId,
    /// The JSON pointer of the part that is meant, which is empty for the whole.
    pub pointer: String,
    /// The API server's words.
    pub message: String,
}

/// One way in which an object departs from a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Violation {
    /// The JSON pointer of the field.
    pub pointer: String,
    /// The validator's words.
    pub message: String,
    /// Whether the API server would drop the field, as opposed to refusing the object.
    pub is_pruned: bool,
}

impl Violation {
    /// A field that is refused or, if `is_pruned`, dropped.
    pub fn new(pointer: String, message: String, is_pruned: bool) -> Self {
        Self { pointer, message, is_pruned }
    }
}
