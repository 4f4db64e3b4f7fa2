//! One namespace, as the decisions about its Subscriptions and its InstallPlans both see it.

use std::{collections::BTreeSet, sync::Arc};

use olm_api::{catalog_source::CatalogSource, install_plan::PlanPhase, subscription::Subscription};
use olm_catalog::{Bundle, Catalog, Entry, Feed, Package};

use crate::{
    context::Context,
    key::Identity,
    policy::Rules,
    view::{CsvView, GroupView, PlanView},
};

/// What is stored in a namespace, and what bears on it from outside.
pub struct Namespace<'a> {
    pub context: &'a Context<'a>,
    pub name: &'a str,
    pub groups: Vec<Arc<GroupView>>,
    /// Its own sources and the global sources, by namespace and name.
    pub sources: Vec<Source>,
    pub subscriptions: Vec<Arc<Subscription>>,
    pub plans: Vec<Arc<PlanView>>,
    pub csvs: Vec<Arc<CsvView>>,
    pub rules: Rules,
}

/// A CatalogSource and what is known of its catalog.
pub struct Source {
    pub id: Identity,
    pub object: Arc<CatalogSource>,
    pub feed: Option<Arc<Feed>>,
}

impl Source {
    /// The catalog as it was last read, which may be outdated.
    pub fn last_catalog(&self) -> Option<&Arc<Catalog>> {
        self.feed.as_ref()?.catalog.as_ref()
    }
}

impl<'a> Namespace<'a> {
    pub fn read(context: &'a Context<'a>, name: &'a str) -> Self {
        let cluster = context.cluster;
        let mut sources = Vec::new();
        for namespace in BTreeSet::from([name, &context.settings.global_namespace]) {
            for object in cluster.sources(namespace) {
                let id = Identity::from(&object.metadata);
                sources.push(Source { feed: cluster.feed(&id.key), id, object });
            }
        }
        let subscriptions = cluster.subscriptions(Some(name));
        let packages = subscriptions.iter().map(|subscription| subscription.spec.name.clone()).collect();
        Self {
            context,
            name,
            groups: cluster.groups(name),
            sources,
            subscriptions,
            plans: cluster.plans(name),
            csvs: cluster.csvs(name),
            rules: Rules::of(context, name, packages),
        }
    }

    pub fn source(&self, namespace: &str, name: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.id.namespace() == namespace && source.id.name() == name)
    }

    pub fn source_of(&self, subscription: &Subscription) -> Option<&Source> {
        self.source(&subscription.spec.source_namespace, &subscription.spec.source)
    }

    /// A Subscription's package, as each source that it may use last had it.
    pub fn packages_of(&self, subscription: &Subscription) -> Vec<&Package> {
        let sources = match self.source_of(subscription) {
            Some(source) => std::slice::from_ref(source),
            None if subscription.spec.source.is_empty() => &self.sources,
            None => &[],
        };
        sources.iter().filter_map(|source| source.last_catalog()?.package(&subscription.spec.name)).collect()
    }

    /// The entries of the channels that a Subscription follows, each with its bundle.
    pub fn entries_of(&self, subscription: &Subscription) -> Vec<(&Entry, &Bundle)> {
        let followed = &subscription.spec.channel;
        let mut entries = Vec::new();
        for package in self.packages_of(subscription) {
            for channel in package.channels().iter().filter(|channel| followed.is_empty() || channel.name() == followed)
            {
                entries.extend(channel.entries().iter().map(|entry| (entry, package.bundle_of(entry))));
            }
        }
        entries
    }

    /// The OperatorGroup, if there is exactly one.
    pub fn group(&self) -> Option<&GroupView> {
        match &self.groups[..] {
            [group] => Some(group),
            _ => None,
        }
    }

    pub fn fails_forward(&self) -> bool {
        self.groups.iter().any(|group| group.resolution.fail_forward)
    }

    pub fn csv(&self, name: &str) -> Option<&CsvView> {
        let index = self.csvs.binary_search_by(|csv| csv.name().cmp(name)).ok()?;
        Some(&self.csvs[index])
    }

    /// The CSVs that `csv` is to replace and that still exist, nearest first.
    pub fn predecessors(&self, csv: &CsvView) -> Vec<&CsvView> {
        let mut found = Vec::<&CsvView>::new();
        let mut next = self.csv(&csv.installed.replaces);
        while let Some(older) = next.filter(|older| older.id != csv.id && found.iter().all(|seen| seen.id != older.id))
        {
            found.push(older);
            next = self.csv(&older.installed.replaces);
        }
        found
    }

    pub fn plan(&self, name: &str) -> Option<&PlanView> {
        self.plans.iter().find(|plan| plan.name() == name).map(Arc::as_ref)
    }

    /// The latest plan that has made this CSV.
    pub fn plan_that_created(&self, csv: &str) -> Option<&PlanView> {
        let plans = self.plans.iter().filter(|plan| plan.created_csvs.contains(csv));
        plans.max_by_key(|plan| (plan.spec.generation, plan.id.created)).map(Arc::as_ref)
    }

    /// The latest plan that has installed all of this CSV's bundle. A rollback takes its steps from there.
    pub fn plan_that_completed(&self, csv: &str) -> Option<&PlanView> {
        let plans = self.plans.iter().filter(|plan| plan.created_csvs.contains(csv) && !plan.has_steps_to_run);
        plans.max_by_key(|plan| (plan.spec.generation, plan.id.created)).map(Arc::as_ref)
    }

    /// Whether a plan has changed nothing yet, so that it can still be held or replaced.
    pub fn is_idle(&self, plan: &PlanView) -> bool {
        // A run that was cut short has made its CSV without saying so. A rollback's CSV may be there from before.
        let has_made_a_csv = plan.spec.approved
            && plan.has_steps
            && !plan.is_rollback()
            && plan.spec.cluster_service_version_names.iter().any(|name| self.csv(name).is_some());
        plan.phase() != PlanPhase::Complete && !plan.has_steps_done && !has_made_a_csv
    }
}
