//! Solves each independent part of a namespace, and holds Subscriptions until what is left can be solved.

use std::collections::{HashMap, HashSet};

use crate::coupling::Transition;
use crate::explain::{self, Explanation};
use crate::facts::{Choice, Fact, NoSolution, Rules, Trigger, root};
use crate::graph::{DemandId, Graph, Node, NodeId, Origin};
use crate::installed::Namespace;
use crate::offers::{self, Obstacle, Offer};
use crate::{Blocked, Cause, Install, NeededBy, Resolution, Withheld};

/// The solver's steps for one independent part. `docs/olm/catalogs.md` states the same figure.
const STEPS: i64 = 50_000_000;

pub fn run(graph: &Graph, namespace: &Namespace, resolution: &mut Resolution) {
    let mut rules = Rules::new(graph);
    let mut ownerless = Vec::new();
    for facts in rules.independent_parts() {
        rules.allow_steps(STEPS);
        let mut part = Subproblem { graph, rules: &mut rules, facts, resolution, ownerless: &mut ownerless };
        let choices = part.solve();
        part.report_withheld(&choices);
        part.report_installs(namespace, &choices);
    }
    if let Some(trouble) = ownerless.first() {
        hold_namespace(namespace, trouble, resolution);
    }
    resolution.warnings.append(&mut ownerless);
}

/// A CSV that must stay, cannot be satisfied, and belongs to no Subscription leaves nobody to hold in its place. The
/// namespace then stands still as it does upstream, so that a hand-over starts no upgrade beside a broken operator
/// that nothing looks after.
fn hold_namespace(namespace: &Namespace, trouble: &str, resolution: &mut Resolution) {
    resolution.install.clear();
    resolution.withheld.clear();
    let held: HashSet<_> = resolution.blocked.iter().map(|blocked| blocked.subscription.clone()).collect();
    let message = format!("{trouble}; nothing is installed in this namespace until that is mended or deleted");
    for (subscription, _) in namespace.subscriptions.iter().filter(|(it, _)| !held.contains(&it.name)) {
        resolution.blocked.push(Blocked::new(&subscription.name, Cause::Unsatisfiable, &message));
    }
}

struct Subproblem<'a, 'g> {
    graph: &'g Graph<'g>,
    rules: &'a mut Rules<'g>,
    /// The facts in force, in order.
    facts: Vec<Fact>,
    resolution: &'a mut Resolution,
    /// The conflicts in which no Subscription has a part.
    ownerless: &'a mut Vec<String>,
}

fn demands(facts: &[Fact]) -> Vec<DemandId> {
    facts.iter().filter_map(|fact| if let Fact::Demand(id) = fact { Some(*id) } else { None }).collect()
}

impl Subproblem<'_, '_> {
    /// Each round that fails holds a Subscription or waives a fact, so the rounds come to an end.
    fn solve(&mut self) -> Vec<Choice> {
        for id in demands(&self.facts) {
            if let Some(Obstacle { cause, message }) = &self.graph.demands[id].obstacle {
                self.hold(&[id], *cause, message);
            }
        }
        loop {
            match self.rules.solve(&self.facts) {
                Ok(choices) if self.wait_for_unknown_source(&choices) => {}
                Ok(choices) => return choices,
                Err(NoSolution::Conflict(conflict)) if self.give_way(&conflict) => {}
                Err(_) => {
                    let message = "the search for versions that fit together reached its limit; name a startingCSV for \
                                   some of these Subscriptions, or install them a few at a time";
                    match &demands(&self.facts)[..] {
                        [] => self
                            .resolution
                            .warnings
                            .push("the search for what installed CSVs need reached its limit".into()),
                        all => self.hold(all, Cause::TooHard, message),
                    }
                    return Vec::new();
                }
            }
        }
    }

    /// A held Subscription keeps what is installed for it safe, and brings in nothing new.
    fn hold(&mut self, ids: &[DemandId], cause: Cause, message: &str) {
        for &id in ids {
            let demand = &self.graph.demands[id];
            self.resolution.blocked.push(Blocked::new(&demand.subscription.name, cause, message));
            let needs =
                demand.installed.iter().flat_map(|csv| &self.graph.nodes[*csv].needs).map(|need| Fact::Need(*need));
            let mut dropped: HashSet<_> = needs.filter(|need| self.is_unmet_today(*need)).collect();
            dropped.insert(Fact::Demand(id));
            self.facts.retain(|fact| !dropped.contains(fact));
            self.facts.push(Fact::Held(id));
        }
        self.facts.sort();
    }

    /// Whether this is a need of an installed CSV that no installed CSV meets.
    fn is_unmet_today(&self, fact: Fact) -> bool {
        let Fact::Need(id) = fact else { return false };
        let need = &self.graph.needs[id];
        need.owner.is_some() && need.candidates.first().is_none_or(|best| self.graph.nodes[*best].csv().is_none())
    }

    /// Holds the Subscriptions in a conflict. A conflict without Subscriptions is among installed CSVs and no choice
    /// can resolve it, so as little as possible is waived. Returns false if there is nothing to hold or waive.
    fn give_way(&mut self, conflict: &[Fact]) -> bool {
        let conflict = self.rules.minimal_conflict(conflict.to_vec());
        let Explanation { cause, trouble, remedy, .. } = explain::conflict(self.graph, self.rules, &conflict);
        let message = format!("{trouble}; {remedy}");
        let involved = demands(&conflict);
        if !involved.is_empty() {
            self.hold(&involved, cause, &message);
            return true;
        }

        let is_clash = |fact: &&Fact| matches!(fact, Fact::Clash(..) | Fact::Withdrawn(_));
        let is_unmet = |fact: &&Fact| self.is_unmet_today(**fact);
        let is_installed_need = |fact: &&Fact| matches!(fact, Fact::Need(id) if self.graph.needs[*id].owner.is_some());
        let find = |test: &dyn Fn(&&Fact) -> bool| conflict.iter().find(test).copied();
        let Some(waived) = find(&is_unmet).or_else(|| find(&is_clash)).or_else(|| find(&is_installed_need)) else {
            return false;
        };
        self.facts.retain(|fact| *fact != waived);
        let has_held = conflict.iter().any(|fact| matches!(fact, Fact::Held(_)));
        if !has_held && !conflict.iter().any(|fact| self.is_being_replaced(*fact)) {
            self.ownerless.push(message);
        } else if !(has_held && is_clash(&&waived)) {
            // A Subscription that is held for a clash has been told about it already.
            self.resolution.warnings.push(message);
        }
        true
    }

    /// Whether the fact is about a CSV that an upgrade will remove, so that the conflict ends by itself.
    fn is_being_replaced(&self, fact: Fact) -> bool {
        let Fact::Unsubscribed(id) = fact else { return false };
        let mut csvs = self.graph.nodes.iter().map_while(Node::csv);
        csvs.any(|csv| csv.installed.replaces == self.graph.nodes[id].name())
    }

    /// If the best choices include what a source that cannot be read might offer, the answer depends on that source.
    fn wait_for_unknown_source(&mut self, choices: &[Choice]) -> bool {
        for choice in choices {
            let Origin::Unknown(source) = self.graph.nodes[choice.node].origin else { continue };
            let Trigger::Need(need, index) = choice.trigger else { continue };
            let message = format!(
                "{}; it may be the first choice for {}, which {} needs",
                offers::unavailable(source, source.catalog.as_ref().err().map_or("", String::as_str)),
                self.graph.needs[need].requirement,
                self.graph.nodes[choices[index].node].name(),
            );
            if let Fact::Demand(id) = root(choices, choice.trigger) {
                self.hold(&[id], Cause::SourceUnavailable, &message);
            } else {
                // The chain began with a need of an installed CSV, which has to wait.
                let mut first_need = need;
                let mut trigger = choice.trigger;
                while let Trigger::Need(need, index) = trigger {
                    first_need = need;
                    trigger = choices[index].trigger;
                }
                self.facts.retain(|fact| *fact != Fact::Need(first_need));
                self.resolution.warnings.push(message);
            }
            return true;
        }
        false
    }

    /// Explains why a Subscription misses its best candidate. The choices of the Subscriptions before it count as
    /// fixed.
    fn report_withheld(&mut self, choices: &[Choice]) {
        let chosen: HashSet<_> = choices.iter().map(|choice| choice.node).collect();
        let mut given = Vec::new();
        for id in demands(&self.facts) {
            let demand = &self.graph.demands[id];
            let Some(&got) = demand.candidates.iter().find(|candidate| chosen.contains(candidate)) else { continue };
            let best = self.graph.nodes[demand.candidates[0]].name();
            let withheld = match &demand.out_of_reach {
                Some(out_of_reach) => Some(out_of_reach.clone()),
                None if best == self.graph.nodes[got].name() => None,
                None => {
                    let mut facts = [&self.facts[..], &given, &[Fact::Given(id, demand.candidates[0])]].concat();
                    facts.sort();
                    match self.rules.solve(&facts) {
                        Err(NoSolution::Conflict(conflict)) => {
                            let conflict = self.rules.minimal_conflict(conflict);
                            Some((best, explain::conflict(self.graph, self.rules, &conflict).for_a_withheld_upgrade()))
                        }
                        Err(NoSolution::Exhausted) => Some((best, format!("{best} does not fit the other operators"))),
                        Ok(_) => None,
                    }
                }
            };
            if let Some((bundle, message)) = withheld {
                let subscription = demand.subscription.name.clone();
                self.resolution.withheld.push(Withheld { subscription, bundle: bundle.to_owned(), message });
            }
            given.push(Fact::Given(id, got));
        }
    }

    fn report_installs(&mut self, namespace: &Namespace, choices: &[Choice]) {
        let mut replaced = HashMap::<NodeId, NodeId>::new();
        for demand in demands(&self.facts).into_iter().map(|id| &self.graph.demands[id]) {
            if let Some(installed) = demand.installed {
                replaced.extend(demand.candidates.iter().map(|candidate| (*candidate, installed)));
            }
        }
        let chosen: HashSet<_> = choices.iter().map(|choice| choice.node).collect();
        replaced.retain(|new, old| new != old && chosen.contains(new));
        let successors = replaced.iter().map(|(new, old)| (*old, *new)).collect();
        let transition = Transition { graph: self.graph, chosen, successors };
        for choice in choices {
            let Origin::Offered(offer) = self.graph.nodes[choice.node].origin else { continue };
            let Offer { source, package, channel, entry } = offer;
            let mut subscriptions: Vec<_> = namespace.subscriptions.iter().map(|(it, _)| *it).collect();
            subscriptions.retain(|it| {
                it.package == package.name() && it.takes_channel(channel.name()) && it.takes_source(source)
            });
            let is_done = namespace.existing.contains(entry.name())
                && !subscriptions.is_empty()
                && subscriptions.iter().all(|subscription| subscription.current_csv == entry.name());
            if is_done {
                continue;
            }
            let replaced = replaced.get(&choice.node).map(|id| self.graph.nodes[*id].name());
            let generated_name = [package.name(), channel.name(), &source.id.name, &source.id.namespace];
            self.resolution.install.push(Install {
                bundle: entry.name().to_owned(),
                package: package.name().to_owned(),
                channel: channel.name().to_owned(),
                catalog: source.id.clone(),
                version: offer.bundle().version().map(ToString::to_string),
                image: offer.bundle().image().map(str::to_owned),
                replaces: replaced.or(entry.replaces()).map(str::to_owned),
                is_upgrade: replaced.is_some(),
                new_subscription: subscriptions.is_empty().then(|| generated_name.join("-")),
                subscriptions: subscriptions.iter().map(|subscription| subscription.name.clone()).collect(),
                requires: transition.required_by(choice.node),
                needed_by: match choice.trigger {
                    Trigger::Fact(_) => None,
                    Trigger::Need(need, index) => Some(NeededBy {
                        bundle: self.graph.nodes[choices[index].node].name().to_owned(),
                        requirement: self.graph.needs[need].requirement.to_string(),
                    }),
                },
            });
        }
    }
}
