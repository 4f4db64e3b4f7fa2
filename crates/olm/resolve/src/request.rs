//! The question: all that one resolution depends on. Each part can be compared, so a caller can tell when to ask again.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use olm_api::csv::{ApiServiceDescription, ClusterServiceVersion, CrdDescription, Phase, Reason};
use olm_api::group::{OperatorGroup, UpgradeStrategy};
use olm_api::names;
use olm_api::properties::{self as types, Property as Wire};
use olm_api::subscription::Options;
use olm_catalog::{Api, Catalog, Property};
use serde::{Serialize, Serializer};
use versions::Version;

/// The annotation by which an OperatorGroup hides the global catalogs from its namespace.
const EXCLUDE_GLOBAL: &str = "olm.operatorframework.io/exclude-global-namespace-resolution";

/// One namespace, and the catalogs around it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The namespace to resolve.
    pub namespace: String,
    /// The namespace whose sources all namespaces see.
    pub global_namespace: String,
    /// The namespace's OperatorGroups. Nothing is installed unless there is exactly one.
    pub groups: Vec<Group>,
    /// The CatalogSources. Those that the namespace cannot see are passed over.
    pub sources: Vec<Source>,
    /// The namespace's Subscriptions.
    pub subscriptions: Vec<Subscription>,
    /// The namespace's CSVs.
    pub installed: Vec<Installed>,
    /// The bundles that nothing may install, by package and name, each with the reason.
    pub denied: BTreeMap<(String, String), String>,
    /// The APIs that the cluster serves through CRDs which OLM did not install.
    pub foreign_apis: BTreeMap<Api, ForeignApi>,
}

/// What is known of whoever put an API on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ForeignApi {
    /// A tool such as Helm manages its CRD. The API meets a requirement, and no operator is installed over it.
    Managed,
    /// Nothing shows that a controller stands behind its CRD. The API meets a requirement only if no catalog does.
    Unmarked,
}

impl Request {
    /// An empty namespace.
    pub fn new(namespace: &str, global_namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            global_namespace: global_namespace.to_owned(),
            groups: Vec::new(),
            sources: Vec::new(),
            subscriptions: Vec::new(),
            installed: Vec::new(),
            denied: BTreeMap::new(),
            foreign_apis: BTreeMap::new(),
        }
    }

    /// The sources that the namespace sees, best first: by priority, then its own before global ones, then by name.
    pub(crate) fn visible_sources(&self, group: &Group) -> Vec<&Source> {
        let is_local = |source: &Source| source.id.namespace == self.namespace;
        let is_global = |source: &Source| source.id.namespace == self.global_namespace && !group.excludes_global;
        let mut sources: Vec<_> = self.sources.iter().filter(|source| is_local(source) || is_global(source)).collect();
        sources.sort_by_key(|source| (Reverse(source.priority), !is_local(source), &source.id.name));
        sources
    }
}

/// The items in the order of their names. Of two with one name the later counts, as when a file is applied.
pub(crate) fn by_name<'a, T>(items: &'a [T], name: impl Fn(&'a T) -> &'a String) -> Vec<&'a T> {
    items.iter().map(|item| (name(item), item)).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// What resolution needs of an OperatorGroup.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Group {
    /// Whether a CSV that has failed may be upgraded.
    pub fail_forward: bool,
    /// Whether the global sources are hidden.
    pub excludes_global: bool,
}

impl From<&OperatorGroup> for Group {
    fn from(group: &OperatorGroup) -> Self {
        let exclusion = group.metadata.annotations.as_ref().and_then(|all| all.get(EXCLUDE_GLOBAL));
        Self {
            fail_forward: group.spec.upgrade_strategy == UpgradeStrategy::TechPreviewUnsafeFailForward,
            excludes_global: exclusion.is_some_and(|value| value == "true"),
        }
    }
}

/// Names a CatalogSource. It is shown and serialized as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl SourceId {
    /// The source of this name in this namespace.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Serialize for SourceId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A CatalogSource and its content.
#[derive(Clone, Debug)]
pub struct Source {
    /// Which it is.
    pub id: SourceId,
    /// Its `spec.priority`. Dependencies come from higher ones first.
    pub priority: i64,
    /// Its content, or why that is unknown. An unknown source holds only those whose answer it could change.
    pub catalog: Result<Arc<Catalog>, String>,
}

impl Source {
    /// A source of priority 0.
    pub fn new(id: SourceId, catalog: Result<Arc<Catalog>, String>) -> Self {
        Self { id, priority: 0, catalog }
    }
}

/// What resolution needs of a Subscription. An empty text is a field that is not set.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Subscription {
    /// Its name.
    pub name: String,
    /// The package that it asks for.
    pub package: String,
    /// The channel. Without one, all count: the default first, and then the others by name.
    pub channel: String,
    /// The source. Without one, all that the namespace sees count.
    pub source: Option<SourceId>,
    /// The bundle to begin with, if nothing is installed.
    pub starting_csv: String,
    /// Its `status.installedCSV`.
    pub installed_csv: String,
    /// Its `status.currentCSV`.
    pub current_csv: String,
    /// The version or range to go to and stay in, as the user typed it.
    pub pin: Option<String>,
    /// Whether a pin below the installed version rolls it back.
    pub allows_downgrade: bool,
    /// Whether a newer version is installed even if no upgrade leads there.
    pub allows_jump: bool,
    /// The bundles that it must not choose, each with the reason. A patch release of such a bundle may take its place.
    pub passed_over: BTreeMap<String, String>,
    /// The bundles that it must not choose yet, each with the reason. Nothing takes their place.
    pub postponed: BTreeMap<String, String>,
    /// Whether its installed CSV has never run, so that it need not follow the upgrades from there.
    pub starts_afresh: bool,
    /// Whether the Subscription is to stay at its installed CSV, whatever the catalogs offer.
    pub is_held: bool,
}

impl Subscription {
    /// A new Subscription to a package, in any channel of any source.
    pub fn new(name: &str, package: &str) -> Self {
        Self { name: name.to_owned(), package: package.to_owned(), ..Self::default() }
    }

    pub(crate) fn takes_source(&self, source: &Source) -> bool {
        self.source.as_ref().is_none_or(|id| *id == source.id)
    }

    pub(crate) fn takes_channel(&self, channel: &str) -> bool {
        self.channel.is_empty() || self.channel == channel
    }
}

impl From<&olm_api::subscription::Subscription> for Subscription {
    fn from(subscription: &olm_api::subscription::Subscription) -> Self {
        let spec = &subscription.spec;
        let status = subscription.status.as_ref();
        let options = Options::of(subscription);
        let has_source = !spec.source.is_empty() || !spec.source_namespace.is_empty();
        Self {
            name: subscription.metadata.name.clone().unwrap_or_default(),
            package: spec.name.clone(),
            channel: spec.channel.clone(),
            source: has_source.then(|| SourceId::new(&spec.source_namespace, &spec.source)),
            starting_csv: spec.starting_csv.clone(),
            installed_csv: status.map(|status| status.installed_csv.clone()).unwrap_or_default(),
            current_csv: status.map(|status| status.current_csv.clone()).unwrap_or_default(),
            pin: options.pin,
            allows_downgrade: options.allows_downgrade,
            allows_jump: options.allows_jump,
            ..Self::default()
        }
    }
}

/// What resolution needs of a ClusterServiceVersion in the namespace.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Installed {
    /// Its name.
    pub name: String,
    /// Its `spec.version`, or 0.0.0 without one.
    pub version: Version,
    /// The name of the CSV that it replaces.
    pub replaces: String,
    /// Its phase.
    pub phase: Phase,
    /// Whether it is a copy of another namespace's CSV, which neither meets a requirement nor is in anyone's way.
    pub is_copy: bool,
    /// Whether it is being deleted.
    pub is_terminating: bool,
    /// The properties in the CSV's annotation, or else the APIs that the CSV owns and requires.
    pub properties: Vec<Property>,
    /// Whether the properties are those of the annotation.
    pub is_annotated: bool,
    /// Why the annotation could not be read.
    pub annotation_error: Option<String>,
}

impl From<&ClusterServiceVersion> for Installed {
    fn from(csv: &ClusterServiceVersion) -> Self {
        let annotation = |key| csv.metadata.annotations.as_ref()?.get(key);
        let annotated = annotation(names::PROPERTIES).map(|json| types::from_annotation(json));
        let (properties, is_annotated, annotation_error) = match annotated {
            Some(Ok(properties)) => (properties, true, None),
            Some(Err(error)) => (inferred_properties(csv), false, Some(error.to_string())),
            None => (inferred_properties(csv), false, None),
        };
        let is_from_elsewhere = annotation(names::OPERATOR_NAMESPACE)
            .zip(csv.metadata.namespace.as_ref())
            .is_some_and(|(home, namespace)| home != namespace);
        let has_copy_label = csv.metadata.labels.as_ref().is_some_and(|all| all.contains_key(names::COPIED_FROM));
        Self {
            name: csv.metadata.name.clone().unwrap_or_default(),
            version: versions::parse_lenient(&csv.spec.version).unwrap_or(Version::new(0, 0, 0)),
            replaces: csv.spec.replaces.clone(),
            phase: csv.phase(),
            is_copy: csv.reason() == Reason::Copied || is_from_elsewhere || has_copy_label,
            is_terminating: csv.metadata.deletion_timestamp.is_some(),
            properties: properties.iter().map(Property::from).collect(),
            is_annotated,
            annotation_error,
        }
    }
}

/// The requirements are sorted as upstream sorts them, since their order can decide between dependencies.
fn inferred_properties(csv: &ClusterServiceVersion) -> Vec<Wire> {
    let apis = |type_, crds: &[CrdDescription], services: &[ApiServiceDescription]| {
        let crds = crds.iter().filter_map(|crd| Some((crd.plural_and_group()?.1, &crd.version, &crd.kind)));
        let services = services.iter().map(|service| (service.group.as_str(), &service.version, &service.kind));
        let mut apis: Vec<_> = crds.chain(services).collect();
        apis.sort();
        apis.dedup();
        let property = |(group, version, kind): (&str, &String, &String)| Wire::gvk(group, version, kind).value;
        apis.into_iter().map(|api| Wire::new(type_, property(api))).collect::<Vec<_>>()
    };
    let crds = &csv.spec.custom_resource_definitions;
    let services = &csv.spec.api_service_definitions;
    [apis(types::GVK, &crds.owned, &services.owned), apis(types::GVK_REQUIRED, &crds.required, &services.required)]
        .concat()
}
