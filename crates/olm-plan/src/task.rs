//! The things that there are to look after, and which of them an object brings into being.

use std::{fmt, sync::Arc};

use olm_api::names;

use crate::{
    Kind, Object, Plan, Settings, Target, World, adoption,
    cluster::peek,
    cluster_operator, condition, config, copies, csv, delegation, group, labelling, operator, orphans, rights,
    view::{CSV, GROUP},
};

/// One thing to look after.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    duty: Duty,
    /// Empty where the subject is cluster-scoped.
    namespace: Arc<str>,
    name: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Duty {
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
    /// It sums up many objects, so a burst of changes is best taken in at once.
    Summary,
}

impl Task {
    fn new(duty: Duty, namespace: &str, name: &str) -> Self {
        Self { duty, namespace: namespace.into(), name: name.into() }
    }

    /// The task that drives a CSV.
    pub fn csv(namespace: &str, name: &str) -> Self {
        Self::new(Duty::Csv, namespace, name)
    }

    /// The tasks that are due even in an empty cluster.
    pub fn standing(settings: &Settings) -> Vec<Self> {
        let names = [&settings.status_name, &settings.package_status_name].into_iter().filter(|name| !name.is_empty());
        names.map(|name| Self::new(Duty::ClusterOperator, "", name)).collect()
    }

    /// The tasks that must exist while `object` is as it is. From its first plan on, a task is woken by what it read,
    /// and it retires only when no object gives rise to it.
    pub fn arising_from(object: &dyn Object, settings: &Settings) -> Vec<Self> {
        let meta = object.meta();
        let own = |duty| Self::new(duty, meta.namespace(), meta.name());
        let global = |duty, name: &str| Self::new(duty, "", name);
        let mut tasks = match meta.kind() {
            Kind::Csv => vec![own(Duty::Csv)],
            Kind::Copy => Vec::from_iter(
                meta.label(names::COPIED_FROM).map(|origin| Self::new(Duty::Copies, origin, meta.name())),
            ),
            Kind::Group => vec![own(Duty::Group)],
            Kind::Namespace if meta.labels().any(|(key, _)| key.starts_with(names::GROUP_LABEL_PREFIX)) => {
                vec![own(Duty::NamespaceLabels)]
            }
            Kind::Subscription => vec![own(Duty::Subscription)],
            Kind::Operator => vec![own(Duty::Operator)],
            Kind::Config => vec![own(Duty::Config)],
            _ => Vec::new(),
        };
        if let Some(csv) = peek(CSV, object).filter(|csv| csv.is_live()) {
            tasks.extend([Duty::Condition, Duty::ClusterRights, Duty::Clones, Duty::Copies].map(own));
            tasks.extend(meta.operators().next().map(|_| own(Duty::Adoption)));
            tasks.extend(csv.reports_to.iter().map(|name| global(Duty::ClusterOperator, name)));
        }
        if let Some(group) = peek(GROUP, object).filter(|group| !group.is_global()) {
            tasks.extend(group.targets().iter().map(|target| global(Duty::NamespaceLabels, target)));
        }
        if operator::is_component(meta) && (meta.namespace().is_empty() || settings.watches(meta.namespace())) {
            tasks.extend(meta.operators().map(|name| global(Duty::Operator, name)));
        }
        tasks.extend(delegation::service_of(meta).map(|service| global(Duty::Delegation, service)));
        tasks.extend(
            orphans::owner_of(meta).map(|owner| Self::new(Duty::OrphansOf(owner.kind), &owner.namespace, &owner.name)),
        );
        tasks.extend(labelling::is_due(meta).then(|| own(Duty::Labelling(meta.kind()))));
        tasks.retain(|task| task.namespace.is_empty() || settings.watches(&task.namespace));
        tasks
    }

    /// Which queue it belongs in.
    pub fn lane(&self) -> Lane {
        match self.duty {
            Duty::Copies | Duty::Clones => Lane::FanOut,
            Duty::Config | Duty::Operator | Duty::ClusterOperator => Lane::Summary,
            _ => Lane::Install,
        }
    }

    /// Works out what is due.
    pub fn plan(&self, world: &World<'_>) -> Plan {
        let (namespace, name) = (&*self.namespace, &*self.name);
        match self.duty {
            Duty::Csv => csv::plan(world, namespace, name),
            Duty::Condition => condition::plan(world, namespace, name),
            Duty::ClusterRights => rights::plan_cluster(world, namespace, name),
            Duty::Clones => rights::plan_clones(world, namespace, name),
            Duty::Copies => copies::plan(world, namespace, name),
            Duty::Adoption => adoption::plan_csv(world, namespace, name),
            Duty::Group => group::plan(world, namespace, name),
            Duty::NamespaceLabels => group::plan_namespace(world, name),
            Duty::Subscription => adoption::plan_subscription(world, namespace, name),
            Duty::Operator => operator::plan(world, name),
            Duty::Config => config::plan(world),
            Duty::ClusterOperator => cluster_operator::plan(world, name),
            Duty::Delegation => delegation::plan(world, name),
            Duty::OrphansOf(kind) => orphans::plan(world, &Target::new(kind, namespace, name)),
            Duty::Labelling(kind) => labelling::plan(world, &Target::new(kind, namespace, name)),
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{:?} {}{separator}{}", self.duty, self.namespace, self.name)
    }
}
