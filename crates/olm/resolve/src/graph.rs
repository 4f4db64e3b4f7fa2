//! The problem to solve: the entries within reach of a namespace, what each needs, and which exclude each other.
//!
//! Only what the Subscriptions and the installed CSVs can lead to is looked at, and the versions of a package mostly
//! need the same things, so each distinct requirement is looked up once. The size of the catalogs hardly matters.

use std::collections::HashMap;
use std::ptr;

use olm_api::subscription::OptionKey;
use olm_catalog::{Api, Matcher, Meaning, Property, Requirement, TooCostly};

use crate::installed::{Csv, Namespace, package_of};
use crate::offers::{self, Obstacle, Offer, Offers};
use crate::options;
use crate::{Cause, ForeignApi, Installed, Request, Source, Subscription};

/// The most candidates that all requirements together may have, which bounds time and memory.
const CANDIDATES: usize = 2_000_000;

/// An index into [`Graph::nodes`]. The installed CSVs come first, in the order of [`Namespace::csvs`].
pub type NodeId = usize;
/// An index into [`Graph::needs`].
pub type NeedId = usize;
/// An index into [`Graph::demands`].
pub type DemandId = usize;

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Installed(&'a Csv<'a>),
    Offered(Offer<'a>),
    /// Stands for whatever a source that cannot be read might offer, at the place where that would be preferred.
    Unknown(&'a Source),
}

/// Something that can be chosen.
pub struct Node<'a> {
    pub origin: Origin<'a>,
    pub package: Option<&'a str>,
    /// In the order of its properties.
    pub needs: Vec<NeedId>,
    /// Indexes into [`Graph::exclusions`].
    pub exclusions: Vec<usize>,
    /// Whether it has the property `olm.deprecated`.
    pub is_withdrawn: bool,
    /// Why one of its requirements cannot be judged.
    unreadable: Option<String>,
    /// Why the request forbids it.
    denial: Option<String>,
}

impl<'a> Node<'a> {
    fn new(origin: Origin<'a>) -> Self {
        let mut node = Self {
            origin,
            package: None,
            needs: Vec::new(),
            exclusions: Vec::new(),
            is_withdrawn: false,
            unreadable: None,
            denial: None,
        };
        node.package = package_of(node.properties());
        node
    }

    pub fn name(&self) -> &'a str {
        match self.origin {
            Origin::Installed(csv) => &csv.installed.name,
            Origin::Offered(offer) => offer.entry.name(),
            Origin::Unknown(source) => &source.id.name,
        }
    }

    pub fn csv(&self) -> Option<&'a Csv<'a>> {
        if let Origin::Installed(csv) = self.origin { Some(csv) } else { None }
    }

    fn properties(&self) -> &'a [Property] {
        match self.origin {
            Origin::Installed(csv) => &csv.properties,
            Origin::Offered(offer) => offer.bundle().properties(),
            Origin::Unknown(_) => &[],
        }
    }

    /// Why an offered entry can never be chosen.
    fn bar(&self) -> Option<String> {
        match &self.unreadable {
            _ if self.csv().is_some() => None,
            Some(cause) => Some(format!("{} has a requirement that cannot be judged: {cause}", self.name())),
            None if self.is_withdrawn => Some(format!("bundle {} is deprecated", self.name())),
            None => self.denial.clone(),
        }
    }
}

/// A requirement, as the entries of one source or one installed CSV have it.
pub struct Need<'a> {
    pub requirement: &'a Requirement,
    pub failure_message: Option<&'a str>,
    /// The installed CSV that has this need. Installed CSVs do not share needs, so that each need can be waived alone.
    pub owner: Option<NodeId>,
    /// Best first.
    pub candidates: Vec<NodeId>,
    /// Why something that would fit is no candidate.
    pub passed_over: Option<String>,
}

/// What a Subscription asks for.
pub struct Demand<'a> {
    pub subscription: &'a Subscription,
    pub installed: Option<NodeId>,
    /// Best first, and last the installed CSV.
    pub candidates: Vec<NodeId>,
    /// Why there is no candidate.
    pub obstacle: Option<Obstacle>,
    /// A bundle that is better than any candidate, and why it is none.
    pub out_of_reach: Option<(&'a str, String)>,
}

/// What only one of some nodes may have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Claim<'a> {
    Package(&'a str),
    Api(&'a Api),
    /// The place of an installed CSV, which an upgrade takes.
    Place,
}

/// Nodes of which at most one is chosen.
pub struct Exclusion<'a> {
    pub claim: Claim<'a>,
    /// In order.
    pub members: Vec<NodeId>,
}

pub struct Graph<'a> {
    pub sources: &'a [&'a Source],
    pub nodes: Vec<Node<'a>>,
    pub needs: Vec<Need<'a>>,
    /// By the Subscription's name.
    pub demands: Vec<Demand<'a>>,
    /// The exclusions for packages come first.
    pub exclusions: Vec<Exclusion<'a>>,
}

impl<'a> Graph<'a> {
    pub fn new(
        request: &Request,
        namespace: &'a Namespace<'a>,
        sources: &'a [&'a Source],
        warnings: &mut Vec<String>,
    ) -> Self {
        let nodes = namespace.csvs.iter().map(|csv| Node::new(Origin::Installed(csv))).collect();
        let graph = Self { sources, nodes, needs: Vec::new(), demands: Vec::new(), exclusions: Vec::new() };
        let mut builder = Builder {
            request,
            graph,
            csvs: &namespace.csvs,
            matcher: Matcher::default(),
            node_ids: HashMap::new(),
            need_ids: HashMap::new(),
            expanded: 0,
            candidates: 0,
            warnings,
        };
        builder.expand();
        for &(subscription, installed) in &namespace.subscriptions {
            builder.add_demand(subscription, installed);
        }
        let mut graph = builder.graph;
        graph.drop_barred_candidates();
        graph.add_exclusions();
        graph
    }

    fn drop_barred_candidates(&mut self) {
        let bars: Vec<_> = self.nodes.iter().map(Node::bar).collect();
        for need in &mut self.needs {
            let barred = need.candidates.iter().find_map(|id| bars[*id].clone());
            need.passed_over = barred.or(need.passed_over.take());
            need.candidates.retain(|id| bars[*id].is_none());
        }
    }

    fn add_exclusions(&mut self) {
        let mut all = Vec::<Exclusion>::new();
        let mut by_claim = HashMap::new();
        // An API is named by many bundles, and the address of its property is much quicker to hash.
        let mut by_address = HashMap::new();
        for (id, node) in self.nodes.iter().enumerate() {
            for property in node.properties() {
                let claim = match property.meaning() {
                    Meaning::Api(api) => Claim::Api(api),
                    Meaning::Package { name, .. } => Claim::Package(name),
                    _ => continue,
                };
                let index = *by_address.entry(property.address()).or_insert_with(|| {
                    *by_claim.entry(claim).or_insert_with(|| {
                        all.push(Exclusion { claim, members: Vec::new() });
                        all.len() - 1
                    })
                });
                if all[index].members.last() != Some(&id) {
                    all[index].members.push(id);
                }
            }
        }
        for demand in &self.demands {
            if let Some(installed) = demand.installed {
                let upgrades = demand.candidates.iter().filter(|id| **id != installed);
                all.extend(upgrades.map(|id| Exclusion { claim: Claim::Place, members: vec![installed, *id] }));
            }
        }

        // Most APIs belong to one package, and the package's exclusion already covers them.
        all.retain(|Exclusion { claim, members }| {
            let package = self.nodes[members[0]].package;
            let is_implied = || package.is_some() && members.iter().all(|id| self.nodes[*id].package == package);
            members.len() > 1 && (matches!(claim, Claim::Package(_)) || !is_implied())
        });
        all.sort_by_key(|exclusion| !matches!(exclusion.claim, Claim::Package(_)));
        for (index, exclusion) in all.iter().enumerate() {
            for member in &exclusion.members {
                self.nodes[*member].exclusions.push(index);
            }
        }
        self.exclusions = all;
    }
}

struct Builder<'a, 'w> {
    request: &'w Request,
    graph: Graph<'a>,
    csvs: &'a [Csv<'a>],
    matcher: Matcher,
    /// By the addresses of the source and the entry.
    node_ids: HashMap<(usize, usize), NodeId>,
    /// By the addresses of the source or installed CSV, and of the property.
    need_ids: HashMap<(usize, usize), Result<NeedId, String>>,
    /// How many nodes know their needs.
    expanded: usize,
    candidates: usize,
    warnings: &'w mut Vec<String>,
}

fn address<T>(value: &T) -> usize {
    ptr::from_ref(value).addr()
}

impl<'a> Builder<'a, '_> {
    fn add_demand(&mut self, subscription: &'a Subscription, installed: Option<NodeId>) {
        let csv = installed.map(|id| self.csvs[id].installed);
        let offers = self.offers(subscription, csv);
        let offered: Vec<_> = offers.candidates.iter().map(|offer| self.node_id(*offer)).collect();
        self.expand();

        let obstacle = offers.obstacle;
        let out_of_reach = offers.withheld;
        let mut demand = Demand { subscription, installed, candidates: Vec::new(), obstacle, out_of_reach };
        for id in offered {
            let node = &self.graph.nodes[id];
            match node.bar() {
                None => demand.candidates.push(id),
                // Stop at an unreadable entry. Falling back to an older entry would be a guess at what the author
                // meant.
                Some(bar) if node.unreadable.is_some() => {
                    let message = format!("{bar}; the catalog's author must correct it");
                    demand.obstacle = Some(Obstacle { cause: Cause::BrokenCatalog, message });
                    break;
                }
                Some(bar) if demand.candidates.is_empty() => {
                    demand.out_of_reach = demand.out_of_reach.or(Some((node.name(), bar)))
                }
                Some(_) => {}
            }
        }
        if let Some(csv) = csv
            && let Some(head) = offers.head
            && offers.candidates.is_empty()
            && demand.out_of_reach.is_none()
            && head.entry.name() != csv.name
            && head.bundle().version().is_some_and(|version| version.cmp_precedence(&csv.version).is_gt())
        {
            let newest = head.entry.name();
            let channel = head.channel.name();
            let message = format!(
                "{newest} is the head of channel {channel}, but no entry there replaces or skips the installed {}; \
                 follow a channel that has an upgrade from it, or set the annotation {}=true",
                csv.name,
                OptionKey::AllowJump
            );
            demand.out_of_reach = Some((newest, message));
        }

        match (&demand.obstacle, &demand.out_of_reach) {
            (None, Some((_, bar))) if demand.candidates.is_empty() && installed.is_none() => {
                let message = format!("{bar}, and subscription {} has no other to choose", subscription.name);
                demand.obstacle = Some(Obstacle { cause: Cause::Unsatisfiable, message });
            }
            (None, _) => demand.candidates.extend(installed),
            (Some(obstacle), _) if !demand.candidates.is_empty() => {
                self.warnings.push(obstacle.message.clone());
                demand.obstacle = None;
            }
            (Some(_), _) => {}
        }
        self.graph.demands.push(demand);
    }

    fn offers(&self, subscription: &Subscription, installed: Option<&Installed>) -> Offers<'a> {
        let offers_from = |installed| {
            let offers = offers::for_subscription(self.request, self.graph.sources, subscription, installed);
            options::apply(offers, subscription, installed)
        };
        if subscription.starts_afresh
            && let Some(csv) = installed
        {
            let mut fresh = offers_from(None);
            if let Some(place) = fresh.candidates.iter().position(|offer| offer.entry.name() == csv.name) {
                fresh.candidates.truncate(place);
            }
            if !fresh.candidates.is_empty() {
                return fresh;
            }
        }
        offers_from(installed)
    }

    /// Whether a CRD from outside OLM meets a need, which then binds no choice.
    fn is_met_by_the_cluster(&self, need: NeedId) -> bool {
        let need = &self.graph.needs[need];
        let Requirement::Api(api) = need.requirement else { return false };
        match self.request.foreign_apis.get(api) {
            Some(ForeignApi::Managed) => true,
            Some(ForeignApi::Unmarked) => need.candidates.is_empty(),
            None => false,
        }
    }

    fn node_id(&mut self, offer: Offer<'a>) -> NodeId {
        *self.node_ids.entry((address(offer.source), address(offer.entry))).or_insert_with(|| {
            let mut node = Node::new(Origin::Offered(offer));
            if !self.request.denied.is_empty() {
                let key = (offer.package.name().to_owned(), offer.entry.name().to_owned());
                node.denial = self.request.denied.get(&key).cloned();
            }
            self.graph.nodes.push(node);
            self.graph.nodes.len() - 1
        })
    }

    /// Gives each new node its needs, which brings in further nodes.
    fn expand(&mut self) {
        while let Some(node) = self.graph.nodes.get(self.expanded) {
            let id = self.expanded;
            let name = node.name();
            let properties = node.properties();
            self.expanded += 1;
            for property in properties {
                let need = match property.meaning() {
                    Meaning::Requires { .. } => self.need_id(id, property),
                    Meaning::UnreadableRequirement(cause) => Err(cause.to_string()),
                    Meaning::Deprecated => {
                        self.graph.nodes[id].is_withdrawn = true;
                        continue;
                    }
                    _ => continue,
                };
                if need.as_ref().is_ok_and(|need| self.is_met_by_the_cluster(*need)) {
                    continue;
                }
                let node = &mut self.graph.nodes[id];
                match need {
                    Ok(need) => node.needs.push(need),
                    Err(cause) if node.unreadable.is_none() => {
                        self.warnings.push(format!("{name} has a requirement that cannot be judged: {cause}"));
                        node.unreadable = Some(cause);
                    }
                    Err(_) => {}
                }
            }
        }
    }

    fn need_id(&mut self, node: NodeId, property: &'a Property) -> Result<NeedId, String> {
        let (holder, owner, own_source) = match self.graph.nodes[node].origin {
            Origin::Installed(csv) => (address(csv), Some(node), None),
            Origin::Offered(Offer { source, .. }) | Origin::Unknown(source) => (address(source), None, Some(source)),
        };
        let key = (holder, property.address());
        if let Some(known) = self.need_ids.get(&key) {
            return known.clone();
        }
        let need = match property.meaning() {
            Meaning::Requires { requirement, failure_message } if self.candidates <= CANDIDATES => {
                let failure_message = failure_message.as_deref();
                let need = Need { requirement, failure_message, owner, candidates: Vec::new(), passed_over: None };
                self.add_need(need, property, own_source).map_err(|too_costly| too_costly.to_string())
            }
            _ => Err(format!("the requirements of this namespace have more than the limit of {CANDIDATES} candidates")),
        };
        self.need_ids.insert(key, need.clone());
        need
    }

    /// Installed CSVs come first, then the source of the entry that has the requirement, and then the other sources.
    fn add_need(
        &mut self,
        mut need: Need<'a>,
        property: &Property,
        own_source: Option<&'a Source>,
    ) -> Result<NeedId, TooCostly> {
        for (id, csv) in self.csvs.iter().enumerate() {
            if self.matcher.is_met(need.requirement, &csv.properties, Some(&csv.installed.version))? {
                need.candidates.push(id);
            }
        }
        let others = self.graph.sources.iter().filter(|source| own_source.is_none_or(|own| !ptr::eq(own, **source)));
        for source in own_source.into_iter().chain(others.copied()) {
            if source.catalog.is_err() {
                need.candidates.push(self.graph.nodes.len());
                self.graph.nodes.push(Node::new(Origin::Unknown(source)));
                continue;
            }
            let providers = offers::for_requirement(source, property, &mut self.matcher)?;
            need.candidates.extend(providers.candidates.into_iter().map(|offer| self.node_id(offer)));
            let skipped = providers.skipped.map(|it| format!("{} would do, but its channel skips it", it.name()));
            need.passed_over = need.passed_over.or(providers.faults.first().cloned()).or(skipped);
            self.warnings.extend(providers.faults);
        }
        self.candidates += need.candidates.len();
        self.graph.needs.push(need);
        Ok(self.graph.needs.len() - 1)
    }
}
