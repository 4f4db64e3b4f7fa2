//! OpenShift's ClusterOperators: ours, and those that labelled CSVs such as the package server report to.

use conditions::Condition;
use olm_api::{csv::Phase, properties::MAX_OPENSHIFT_VERSION as MAX_VERSION};
use openshift_api::{
    AVAILABLE, ClusterOperatorStatus, DEGRADED, OPERATOR_VERSION, OperandVersion, PROGRESSING, RelatedObject,
    UPGRADEABLE,
};
use serde_json::json;
use versions::Operands;

use crate::{
    Index, Inputs, Kind, Plan, Scope, Write,
    access::ScopedAccount,
    plan::Desired,
    view::{CLUSTER_OPERATOR, Csv, View},
};

pub(crate) fn plan(inputs: &Inputs<'_>, name: &str) -> Plan {
    let settings = inputs.settings;
    let is_own = name == settings.status_name;
    if (!is_own && settings.package_status_name.is_empty()) || name.is_empty() {
        return Plan::retired();
    }
    if !inputs.cluster.serves(Kind::ClusterOperator) {
        return Plan::default();
    }
    let mut reporters = inputs.live_csvs(Scope::Index(Index::ReportsTo(name)));
    // A tenant's label must not let it speak for a component of the cluster.
    reporters.retain(|csv| settings.watches(csv.namespace()) && ScopedAccount::of(inputs, csv.namespace()).is_none());
    let is_wanted = is_own || name == settings.package_status_name || !reporters.is_empty();
    let Some(live) = inputs.get(CLUSTER_OPERATOR, "", name) else {
        let create = || Desired::unmanaged(Kind::ClusterOperator, "", name).create(inputs, &json!({"spec": {}}));
        return if is_wanted { Plan::of([create()]) } else { Plan::retired() };
    };

    let stored = live.status.unpack();
    let mut status = stored.clone();
    let is_replaced =
        |csv: &View<Csv>| reporters.iter().any(|other| other.spec.replaces == csv.name() && other.name() != csv.name());
    let newest = reporters.iter().max_by_key(|csv| (!is_replaced(csv), csv.meta.seniority()));
    match newest {
        _ if is_own => own_status(inputs, &mut status),
        Some(csv) => csv_status(inputs, csv, &mut status),
        None if is_wanted || stored.related_objects.iter().any(is_csv) => vacant_status(inputs, name, &mut status),
        None => return Plan::retired(),
    }
    Plan::of((!status.says_the_same_as(&stored)).then(|| Write::status(&live.meta, &status)))
}

fn set(inputs: &Inputs<'_>, status: &mut ClusterOperatorStatus, kind: &str, holds: bool, reason: &str, message: &str) {
    conditions::merge(&mut status.conditions, [Condition::new(kind, holds.into(), reason, message, inputs.now)]);
}

fn related(csv: &View<Csv>) -> RelatedObject {
    RelatedObject::new(olm_api::GROUP, "clusterserviceversions", csv.namespace(), csv.name())
}

fn is_csv(object: &RelatedObject) -> bool {
    object.resource == "clusterserviceversions"
}

/// We plan only once every cache has synced, which is when this version is deployed.
fn own_status(inputs: &Inputs<'_>, status: &mut ClusterOperatorStatus) {
    let settings = inputs.settings;
    let wanted = [(OPERATOR_VERSION, &*settings.release_version), (&*settings.status_name, &*settings.version)];
    let mut operands = Operands::new(status.versions.iter().map(OperandVersion::as_pair), wanted);
    wanted.iter().for_each(|(name, _)| operands.reach(name));
    status.versions = operands.current().map(|(name, version)| OperandVersion::new(name, version)).collect();
    status.related_objects =
        inputs.live_csvs(Scope::Namespace(&settings.namespace)).iter().map(|csv| related(csv)).collect();
    set(inputs, status, PROGRESSING, false, "", &format!("Deployed {}", settings.version));
    set(inputs, status, AVAILABLE, true, "", "");
    set(inputs, status, DEGRADED, false, "", "");
    let (reason, message) = upgrade_block(inputs).unwrap_or_default();
    set(inputs, status, UPGRADEABLE, reason.is_empty(), reason, &message);
}

/// 4.23 and 5.0 are one release.
fn minor_release(major: u64, minor: u64) -> (u64, u64) {
    if (major, minor) == (4, 23) { (5, 0) } else { (major, minor) }
}

fn upgrade_block(inputs: &Inputs<'_>) -> Option<(&'static str, String)> {
    let (major, minor) = match versions::parse_lenient(&inputs.settings.release_version) {
        Ok(release) => minor_release(release.major, release.minor),
        Err(error) => {
            let heading = "Encountered errors while checking compatibility with the next minor version of OpenShift";
            return Some(("ErrorCheckingOperatorCompatibility", format!("{heading}: RELEASE_VERSION: {error}")));
        }
    };
    let next = (major, minor.saturating_add(1));
    let line = |csv: &View<Csv>| {
        let name = format!("{}/{}", csv.namespace(), csv.name());
        match max_version(csv) {
            Err(fault) => Some(format!("- {name} has invalid {MAX_VERSION} properties: {fault}")),
            Ok(max) => max
                .filter(|(major, minor)| minor_release(*major, *minor) < minor_release(next.0, next.1))
                .map(|(major, minor)| format!("- maximum supported OCP version for {name} is {major}.{minor}")),
        }
    };
    let lines: Vec<_> = inputs.live_csvs(Scope::All).iter().filter_map(|csv| line(csv)).collect();
    let upgrades = match next {
        (4, 23) => "minor version upgrades to 4.23 or major version upgrades to 5.0".into(),
        (major, minor) => format!("minor version upgrades to {major}.{minor}"),
    };
    (!lines.is_empty()).then(|| {
        ("IncompatibleOperatorsInstalled", format!("ClusterServiceVersions blocking {upgrades}:\n{}", lines.join("\n")))
    })
}

fn max_version(csv: &Csv) -> Result<Option<(u64, u64)>, String> {
    let mut properties = csv.properties().map_err(|error| error.to_string())?;
    properties.retain(|property| property.type_ == MAX_VERSION);
    let text = match &properties[..] {
        [] => return Ok(None),
        [only] => only.value.as_str().map_or_else(|| only.value.to_string(), String::from),
        _ => return Err(format!("defining more than one {MAX_VERSION:?} property is not allowed")),
    };
    match versions::parse_lenient(&text).map_err(|error| error.to_string())? {
        version if version.patch == 0 && version.pre.is_empty() => Ok(Some((version.major, version.minor))),
        version => Err(format!(
            "property {MAX_VERSION} must specify only <major>.<minor> version, got invalid value {version}"
        )),
    }
}

fn csv_status(inputs: &Inputs<'_>, csv: &View<Csv>, status: &mut ClusterOperatorStatus) {
    let version = csv.version();
    let observed = format!("ClusterServiceVersion {}/{} observed in phase {}", csv.namespace(), csv.name(), csv.phase);
    status.related_objects = vec![RelatedObject::new("", "namespaces", "", csv.namespace()), related(csv)];
    set(inputs, status, DEGRADED, false, "", "");
    set(inputs, status, UPGRADEABLE, true, "", "Safe to upgrade");
    match csv.phase {
        Phase::Succeeded => {
            set(inputs, status, AVAILABLE, true, "ClusterServiceVersionSucceeded", &observed);
            set(inputs, status, PROGRESSING, false, "", &format!("Deployed version {version}"));
            let release = &inputs.settings.release_version;
            status.versions =
                vec![OperandVersion::new(OPERATOR_VERSION, release), OperandVersion::new(csv.name(), version)];
        }
        Phase::Failed => {
            let message = format!("{observed} with reason: {}, message: {}", csv.reason, csv.status.unpack().message);
            set(inputs, status, AVAILABLE, false, "ClusterServiceVersionNotSucceeded", &message);
            set(inputs, status, PROGRESSING, false, "", &format!("Failed to deploy {version}"));
        }
        _ => {
            if conditions::find(&status.conditions, AVAILABLE).is_none() {
                set(inputs, status, AVAILABLE, false, "", "");
            }
            set(inputs, status, PROGRESSING, true, "", &format!("Working toward {version}"));
        }
    }
}

/// With no CSV, the stored status tells whether there was one.
fn vacant_status(inputs: &Inputs<'_>, name: &str, status: &mut ClusterOperatorStatus) {
    if let Some(gone) = status.related_objects.iter().position(is_csv).map(|at| status.related_objects.remove(at)) {
        let version = status
            .versions
            .iter()
            .position(|entry| entry.name == gone.name)
            .map(|at| status.versions.remove(at).version);
        let message = format!("Uninstalled version {}", version.as_deref().unwrap_or(versions::UNKNOWN));
        status.related_objects.retain(|object| !is_csv(object));
        set(inputs, status, AVAILABLE, false, "ClusterServiceVersionDeleted", &message);
        set(inputs, status, PROGRESSING, false, "", &message);
    } else if status.conditions.is_empty() {
        set(inputs, status, DEGRADED, false, "", "");
        set(inputs, status, AVAILABLE, false, "", "");
        set(inputs, status, PROGRESSING, true, "", &format!("waiting for events - source={name}"));
    }
}
