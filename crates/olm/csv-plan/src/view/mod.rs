//! What we keep of each kind of object.

mod copy;
mod csv;
mod meta;
mod olm;
mod rbac;
mod serving;
mod workload;

use std::{any::Any, marker::PhantomData, ops::Deref, sync::Arc};

use olm_api::{names, operator::ComponentCondition};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

pub use self::{
    copy::{CopyContent, CopySource},
    meta::Meta,
};
pub(crate) use self::{
    csv::*,
    meta::{WireMeta, is_olm},
    olm::*,
    rbac::*,
    serving::*,
    workload::*,
};
use crate::Kind;

/// A way to look objects up other than by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index<'a> {
    /// By the kind, namespace and name in the owner labels.
    LabelledOwner(&'a str, &'a str, &'a str),
    /// By the UID of a CSV in the owner references.
    OwnedByCsv(&'a str),
    /// By the name of the Operator that it is a component of.
    Component(&'a str),
    /// Copies and cloned RBAC, by the namespace and name of the original CSV.
    CopiedFrom(&'a str, &'a str),
    /// Bindings, by their own namespace and a user or service account that they name.
    User(&'a str, &'a str),
    /// Bindings, by their own namespace and a group of users that they name.
    UserGroup(&'a str, &'a str),
    /// OperatorGroups that are not global, by their own namespace and each target.
    Covers(&'a str),
    /// OperatorGroups, by an API that they claim.
    Claims(&'a str),
    /// Global OperatorGroups, by an API that they claim.
    ClaimsGlobally(&'a str),
    /// CRDs, by group and kind.
    Defines(&'a str, &'a str),
    /// CSVs, by the name of a Service that they need.
    ServesThrough(&'a str),
    /// CSVs, by the ClusterOperator that they report to.
    ReportsTo(&'a str),
    /// CSVs, by their namespace and `spec.replaces`.
    Replaces(&'a str, &'a str),
    /// CSVs that target all namespaces.
    Global,
    /// Deployments of an `olm-operator` that have a ready pod.
    OlmOperator,
}

/// The view of an object of any kind.
pub trait Object: Any + Send + Sync {
    /// Its metadata.
    fn meta(&self) -> &Meta;
    /// Calls `found` with each index entry.
    fn indexes(&self, found: &mut dyn FnMut(Index<'_>));
    /// Its status conditions, which are kept only for the components of an Operator.
    fn component_conditions(&self) -> Vec<ComponentCondition>;
    /// Whether `other` would lead to the same plans.
    fn same(&self, other: &dyn Object) -> bool;
}

impl PartialEq for dyn Object {
    fn eq(&self, other: &Self) -> bool {
        self.same(other)
    }
}

/// What we keep of one object: its metadata, and the details of its kind.
#[derive(PartialEq)]
pub(crate) struct View<T> {
    pub meta: Meta,
    conditions: Packed<Vec<ComponentCondition>>,
    detail: T,
}

/// A view as a cache hands it out.
pub(crate) type Cached<T> = Arc<View<T>>;

impl<T> Deref for View<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.detail
    }
}

impl<T> View<T> {
    pub fn namespace(&self) -> &str {
        self.meta.namespace()
    }

    pub fn name(&self) -> &str {
        self.meta.name()
    }
}

/// The part of a view that is particular to its kind.
pub(crate) trait Detail: Sized + PartialEq + Send + Sync + 'static {
    /// `None` leaves the object out of the cache.
    fn project(wire: &Wire<'_>) -> serde_json::Result<Option<Self>>;

    fn indexes(&self, _meta: &Meta, _found: &mut dyn FnMut(Index<'_>)) {}
}

/// For kinds of which the metadata is enough.
impl Detail for () {
    fn project(_: &Wire<'_>) -> serde_json::Result<Option<Self>> {
        Ok(Some(()))
    }
}

impl<T: Detail> Object for View<T> {
    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn indexes(&self, found: &mut dyn FnMut(Index<'_>)) {
        meta_indexes(&self.meta, found);
        self.detail.indexes(&self.meta, found);
    }

    fn component_conditions(&self) -> Vec<ComponentCondition> {
        self.conditions.unpack()
    }

    fn same(&self, other: &dyn Object) -> bool {
        (other as &dyn Any).downcast_ref::<Self>().is_some_and(|other| self == other)
    }
}

fn meta_indexes(meta: &Meta, found: &mut dyn FnMut(Index<'_>)) {
    if let Some((kind, namespace, name)) = meta.labelled_owner() {
        found(Index::LabelledOwner(kind, namespace, name));
    }
    let original = if meta.kind() == Kind::Copy { Some(meta.name()) } else { meta.label(names::OWNER) };
    if let Some(namespace) = meta.label(names::COPIED_FROM)
        && let Some(name) = original
    {
        found(Index::CopiedFrom(namespace, name));
    }
    meta.csv_owners().for_each(|owner| found(Index::OwnedByCsv(&owner.uid)));
    meta.operators().for_each(|operator| found(Index::Component(operator)));
}

/// A kind together with the type of its views.
pub(crate) struct KindOf<T>(pub Kind, PhantomData<T>);

impl<T> Clone for KindOf<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for KindOf<T> {}

macro_rules! views {
    ($($name:ident: $kind:ident => $detail:ty,)*) => {
        $(pub(crate) const $name: KindOf<$detail> = KindOf(Kind::$kind, PhantomData);)*

        /// Makes the view of an object from its JSON. `None` means that the object can matter to no plan.
        pub fn decode(kind: Kind, json: &str) -> serde_json::Result<Option<Arc<dyn Object>>> {
            let wire: Wire<'_> = serde_json::from_str(json)?;
            match kind {
                $(Kind::$kind => view($name, &wire),)*
            }
        }
    };
}

views! {
    CSV: Csv => Csv,
    COPY: Copy => (),
    GROUP: Group => Group,
    CONDITION: Condition => Condition,
    CONFIG: Config => Config,
    OPERATOR: Operator => Operator,
    SUBSCRIPTION: Subscription => Subscription,
    INSTALL_PLAN: InstallPlan => InstallPlan,
    NAMESPACE: Namespace => (),
    SERVICE_ACCOUNT: ServiceAccount => (),
    SECRET: Secret => Secret,
    SERVICE: Service => Service,
    CONFIG_MAP: ConfigMap => (),
    NOTICE: Notice => Notice,
    DEPLOYMENT: Deployment => Deployment,
    ROLE: Role => Role,
    ROLE_BINDING: RoleBinding => Binding,
    CLUSTER_ROLE: ClusterRole => Role,
    CLUSTER_ROLE_BINDING: ClusterRoleBinding => Binding,
    CRD: Crd => Crd,
    API_SERVICE: ApiService => ApiService,
    VALIDATING_WEBHOOK: ValidatingWebhook => WebhookConfiguration,
    MUTATING_WEBHOOK: MutatingWebhook => WebhookConfiguration,
    PROXY: Proxy => Proxy,
    CLUSTER_OPERATOR: ClusterOperator => ClusterOperator,
    POD: Pod => Pod,
}

fn view<T: Detail>(of: KindOf<T>, wire: &Wire<'_>) -> serde_json::Result<Option<Arc<dyn Object>>> {
    let Some(detail) = T::project(wire)? else { return Ok(None) };
    let meta = Meta::new(of.0, &wire.metadata);
    Ok(Some(Arc::new(View { conditions: component_conditions(&meta, wire), meta, detail })))
}

fn component_conditions(meta: &Meta, wire: &Wire<'_>) -> Packed<Vec<ComponentCondition>> {
    #[derive(Deserialize, Default)]
    struct Status<'a> {
        #[serde(borrow)]
        conditions: Option<&'a RawValue>,
    }
    if meta.kind() == Kind::Csv || meta.operators().next().is_none() {
        return Packed::default();
    }
    parse::<Status<'_>>(wire.status).and_then(|status| Packed::new(status.conditions)).unwrap_or_default()
}

/// The top-level fields of every kind, each still as text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Wire<'a> {
    pub metadata: WireMeta<'a>,
    pub spec: Option<&'a RawValue>,
    pub status: Option<&'a RawValue>,
    rules: Option<&'a RawValue>,
    aggregation_rule: Option<&'a RawValue>,
    subjects: Option<&'a RawValue>,
    role_ref: Option<&'a RawValue>,
    webhooks: Option<&'a RawValue>,
    data: Option<&'a RawValue>,
    involved_object: Option<&'a RawValue>,
}

pub(crate) fn parse<'a, T: Deserialize<'a> + Default>(part: Option<&'a RawValue>) -> serde_json::Result<T> {
    part.map_or_else(|| Ok(T::default()), |part| serde_json::from_str(part.get()))
}

/// A value kept as JSON text, which takes a fraction of the memory of its many small strings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Packed<T>(Box<str>, PhantomData<T>);

impl<T: DeserializeOwned + Default> Packed<T> {
    /// Fails unless `part` decodes, so that unpacking cannot.
    pub fn new(part: Option<&RawValue>) -> serde_json::Result<Self> {
        parse::<T>(part).map(|_| Self(part.map_or("", RawValue::get).into(), PhantomData))
    }

    pub fn unpack(&self) -> T {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for Packed<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Some(<&RawValue>::deserialize(deserializer)?)).map_err(serde::de::Error::custom)
    }
}
