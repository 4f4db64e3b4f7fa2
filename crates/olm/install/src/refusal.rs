//! What speaks against an install, or should be known before it.

use olm_api::{Targets, csv::InstallModeType};

use crate::bundle::Need;
use crate::object::{Api, ObjectId};
use crate::survey::Harm;

/// Why this cluster should not get the bundle.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// An object that would be written, or the namespace, is being deleted.
    BeingDeleted(ObjectId),
    /// The bundle's install modes do not allow the targets that were asked for.
    UnsupportedTargets(Targets),
    /// The OperatorGroup of an InstallPlan needs this install mode, which the bundle lacks.
    ModeMissing(InstallModeType),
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
    /// This CSV's OperatorCondition forbids an upgrade, with this message.
    NotUpgradeable(ObjectId, String),
    /// This CSV should own an object, and does not exist.
    OwnerMissing(String),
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
    /// A CRD would change a field that says what its objects are, which the API server does not allow.
    ChangesIdentity {
        /// The CRD's name.
        crd: String,
        /// The field.
        field: String,
        /// Its present value.
        from: String,
        /// The bundle's value.
        to: String,
    },
    /// Stored objects would lose fields to a CRD's new schema.
    LosesFields {
        /// The CRD's name.
        crd: String,
        /// The kind, in a version in which its objects can be listed today.
        listed: Api,
        /// The fields.
        harms: Vec<Harm>,
    },
    /// Stored objects would fail a CRD's new schema.
    ResourcesFail {
        /// The CRD's name.
        crd: String,
        /// The kind, in the version whose schema it is.
        api: Api,
        /// What is wrong.
        harms: Vec<Harm>,
    },
    /// A newer version in another namespace uses a CRD, and the bundle's operator cannot work with that CRD.
    CrdWouldGoBack {
        /// The CRD's name.
        crd: String,
        /// The newer CSV.
        user: ObjectId,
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
pub enum Warning {
    /// The watched namespace with this name does not exist.
    TargetMissing(String),
    /// Something that the bundle needs is missing, and that was overridden.
    Unmet(Need, Lack),
    /// This object is left out, as the cluster does not serve its kind.
    Skipped(ObjectId),
    /// A CRD gains CEL rules that its objects could not be checked against.
    UncheckedRules {
        /// The CRD's name.
        crd: String,
    },
    /// This CRD is newer than the bundle's, and stays since the operator can work with it.
    CrdStays(String),
    /// The bundle no longer serves this version of a CRD, but an operator in another namespace works with the version.
    VersionStays {
        /// The CRD's name.
        crd: String,
        /// The version.
        version: String,
    },
    /// The bundle no longer has this object. It stays, since somebody has edited its data.
    EditedObjectStays(ObjectId),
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
    /// Somebody has edited the field at this path, and the bundle changes it too. The edit stays.
    EditClashes(ObjectId, Vec<String>),
    /// Somebody has edited this CRD's conversion, and the bundle changes it too. The bundle's is written.
    ConversionOverwritten(ObjectId),
    /// Somebody has edited the field at this path, and nothing tells whether the bundle changes it. The edit stays.
    EditKept(ObjectId, Vec<String>),
}

/// In what way something is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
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
pub struct Violation {
    /// The JSON pointer of the field.
    pub pointer: String,
    /// The validator's words.
    pub message: String,
    /// Whether the API server would drop the field, as opposed to refusing the object.
    pub is_pruned: bool,
}
