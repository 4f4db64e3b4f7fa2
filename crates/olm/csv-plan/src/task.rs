//! The things that there are to look after, and which of them an object brings into being.

use std::{fmt, sync::Arc};

use olm_api::names;

use crate::{
    Inputs, Kind, Object, Plan, Settings, Target,
    cluster::peek,
    components::{adoption, labelling, operator},
    copies::{self, config},
    csv::{self, operator_condition, orphans},
    group, openshift,
    rbac::{self, delegation},
    view::{CSV, GROUP},
};

/// One thing to look after.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    kind: TaskKind,
    /// Empty where the subject is cluster-scoped.
    namespace: Arc<str>,
    name: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum TaskKind {
    Csv,
    Condition,
    ClusterRights,
    Clones,
    Copies,
    Adoption,
    Group,
    NamespaceLabels,
    Subscription,
    Operator,
    Config,
    ClusterOperator,
    Delegation,
    OrphansOf(Kind),
    Labelling(Kind),
}

/// How urgent a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Someone is waiting for it.
    Install,
    /// Its work grows with the number of namespaces, and gives way to installs.
    FanOut,
    /// The task sums up many objects, so a burst of changes is best handled in one plan.
    Summary,
}

impl Task {
    fn new(kind: TaskKind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// The task that drives a CSV.
    pub fn csv(namespace: &str, name: &str) -> Self {
        Self::new(TaskKind::Csv, namespace, name)
    }

    /// The tasks that are due even in an empty cluster.
    pub fn standing(settings: &Settings) -> Vec<Self> {
        let names = [&settings.status_name, &settings.package_status_name].into_iter().filter(|name| !name.is_empty());
        names.map(|name| Self::new(TaskKind::ClusterOperator, "", name)).collect()
    }

    /// The tasks that must exist while `object` is as it is. From its first plan on, a task is woken by what it read,
    /// and it retires only when no object gives rise to it.
    pub fn arising_from(object: &dyn Object, settings: &Settings) -> Vec<Self> {
        let meta = object.meta();
        let own = |kind| Self::new(kind, meta.namespace(), meta.name());
        let global = |kind, name: &str| Self::new(kind, "", name);
        let mut tasks = match meta.kind() {
            Kind::Csv => vec![own(TaskKind::Csv)],
            Kind::Copy => Vec::from_iter(
                meta.label(names::COPIED_FROM).map(|origin| Self::new(TaskKind::Copies, origin, meta.name())),
            ),
            Kind::Group => vec![own(TaskKind::Group)],
            Kind::Namespace if meta.labels().any(|(key, _)| key.starts_with(names::GROUP_LABEL_PREFIX)) => {
                vec![own(TaskKind::NamespaceLabels)]
            }
            Kind::Subscription => vec![own(TaskKind::Subscription)],
            Kind::Operator => vec![own(TaskKind::Operator)],
            Kind::Config => vec![own(TaskKind::Config)],
            _ => Vec::new(),
        };
        if let Some(csv) = peek(CSV, object).filter(|csv| csv.is_live()) {
            tasks.extend([TaskKind::Condition, TaskKind::ClusterRights, TaskKind::Clones, TaskKind::Copies].map(own));
            tasks.extend(meta.operators().next().map(|_| own(TaskKind::Adoption)));
            tasks.extend(csv.reports_to.iter().map(|name| global(TaskKind::ClusterOperator, name)));
        }
        if let Some(group) = peek(GROUP, object) {
            tasks.extend(group.targets.named().map(|target| global(TaskKind::NamespaceLabels, target)));
        }
        if operator::is_component(meta) && (meta.namespace().is_empty() || settings.watches(meta.namespace())) {
            tasks.extend(meta.operators().map(|name| global(TaskKind::Operator, name)));
        }
        tasks.extend(delegation::service_of(meta).map(|service| global(TaskKind::Delegation, service)));
        tasks.extend(
            orphans::owner_of(meta)
                .map(|owner| Self::new(TaskKind::OrphansOf(owner.kind), &owner.namespace, &owner.name)),
        );
        tasks.extend(labelling::is_due(meta).then(|| own(TaskKind::Labelling(meta.kind()))));
        tasks.retain(|task| task.namespace.is_empty() || settings.watches(&task.namespace));
        tasks
    }

    /// Which queue it belongs in.
    pub fn lane(&self) -> Lane {
        match self.kind {
            TaskKind::Copies | TaskKind::Clones => Lane::FanOut,
            TaskKind::Config | TaskKind::Operator | TaskKind::ClusterOperator => Lane::Summary,
            _ => Lane::Install,
        }
    }

    /// The object that the task looks after, where an admin would look for trouble. The object need not exist.
    pub fn subject(&self) -> Option<Target> {
        let kind = match self.kind {
            TaskKind::Csv | TaskKind::Condition | TaskKind::Adoption => Kind::Csv,
            TaskKind::ClusterRights | TaskKind::Clones | TaskKind::Copies => Kind::Csv,
            TaskKind::Group => Kind::Group,
            TaskKind::NamespaceLabels => Kind::Namespace,
            TaskKind::Subscription => Kind::Subscription,
            TaskKind::Operator => Kind::Operator,
            TaskKind::Config => Kind::Config,
            TaskKind::ClusterOperator => Kind::ClusterOperator,
            TaskKind::Labelling(kind) => kind,
            TaskKind::Delegation | TaskKind::OrphansOf(_) => return None,
        };
        Some(Target::new(kind, &self.namespace, &self.name))
    }

    /// Works out what is due.
    pub fn plan(&self, inputs: &Inputs<'_>) -> Plan {
        let namespace = &*self.namespace;
        let name = &*self.name;
        match self.kind {
            TaskKind::Csv => csv::plan(inputs, namespace, name),
            TaskKind::Condition => operator_condition::plan(inputs, namespace, name),
            TaskKind::ClusterRights => rbac::plan_cluster_roles(inputs, namespace, name),
            TaskKind::Clones => rbac::plan_clones(inputs, namespace, name),
            TaskKind::Copies => copies::plan(inputs, namespace, name),
            TaskKind::Adoption => adoption::plan_csv(inputs, namespace, name),
            TaskKind::Group => group::plan(inputs, namespace, name),
            TaskKind::NamespaceLabels => group::plan_namespace(inputs, name),
            TaskKind::Subscription => adoption::plan_subscription(inputs, namespace, name),
            TaskKind::Operator => operator::plan(inputs, name),
            TaskKind::Config => config::plan(inputs),
            TaskKind::ClusterOperator => openshift::plan(inputs, name),
            TaskKind::Delegation => delegation::plan(inputs, name),
            TaskKind::OrphansOf(kind) => orphans::plan(inputs, &Target::new(kind, namespace, name)),
            TaskKind::Labelling(kind) => labelling::plan(inputs, &Target::new(kind, namespace, name)),
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{:?} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}
