//! Turns a conflict into a sentence.
//!
//! The solver's proof is of no use to a person. So the choices are made once more under the facts of the conflict alone,
//! with no backtracking, and the dead end that they run into is told. Each of those facts is needed for the conflict,
//! so the explanation has no bystander in it.

use olm_api::csv::Phase;

use crate::facts::{Choice, Fact, Queue, Rules, Trigger, root};
use crate::graph::{Claim, DemandId, Graph, NeedId, NodeId, Origin};
use crate::{Cause, Installed, hints};

pub struct Explanation {
    pub cause: Cause,
    /// Which operator needs what, and who is in the way.
    pub trouble: String,
    /// What to do.
    pub remedy: String,
    /// Whether the remedy is one edit that gives everybody what they ask for.
    is_an_edit: bool,
}

impl Explanation {
    /// An operator that works should not be told to delete anything, so only a remedy that is an edit is given.
    pub fn for_a_withheld_upgrade(self) -> String {
        if self.is_an_edit { format!("{}; {}", self.trouble, self.remedy) } else { self.trouble }
    }
}

/// What keeps a candidate from being chosen.
enum Barrier<'a> {
    Rival(Choice, Claim<'a>),
    Hold(DemandId),
    Withdrawn,
}

/// `facts` must be in order, and must not be able to hold together.
pub fn conflict(graph: &Graph, rules: &Rules, facts: &[Fact]) -> Explanation {
    let mut queue = Queue::new(graph, facts);
    while let Some((trigger, candidates)) = queue.front() {
        let replay = Replay { graph, rules, facts, choices: &queue.choices };
        // People know what is installed, so the explanation keeps to that where it can.
        let mut candidates = candidates.to_vec();
        candidates.sort_by_key(|id| graph.nodes[*id].csv().is_none());
        match candidates.iter().find(|id| replay.barrier(**id).is_none()) {
            Some(&possible) => queue.choose(possible, trigger),
            None => return replay.dead_end(trigger, candidates.first().copied()),
        }
    }
    unsatisfiable("these operators do not fit together".into(), "remove one of them".into())
}

fn unsatisfiable(trouble: String, remedy: String) -> Explanation {
    Explanation { cause: Cause::Unsatisfiable, trouble, remedy, is_an_edit: false }
}

struct Replay<'a> {
    graph: &'a Graph<'a>,
    rules: &'a Rules<'a>,
    facts: &'a [Fact],
    choices: &'a [Choice],
}

impl<'a> Replay<'a> {
    fn has(&self, fact: Fact) -> bool {
        self.facts.binary_search(&fact).is_ok()
    }

    fn barrier(&self, id: NodeId) -> Option<Barrier<'a>> {
        let node = &self.graph.nodes[id];
        for exclusion in node.exclusions.iter().map(|index| &self.graph.exclusions[*index]) {
            for &rival in self.choices.iter().filter(|choice| exclusion.members.binary_search(&choice.node).is_ok()) {
                let are_installed = node.csv().is_some() && self.graph.nodes[rival.node].csv().is_some();
                if !are_installed || self.has(Fact::Clash(id.min(rival.node), id.max(rival.node))) {
                    return Some(Barrier::Rival(rival, exclusion.claim));
                }
            }
        }
        for fact in self.facts {
            match *fact {
                Fact::Held(demand) if self.rules.barred_by_hold[demand].binary_search(&id).is_ok() => {
                    return Some(Barrier::Hold(demand));
                }
                Fact::Withdrawn(withdrawn) if withdrawn == id => return Some(Barrier::Withdrawn),
                _ => {}
            }
        }
        None
    }

    fn dead_end(&self, trigger: Trigger, best: Option<NodeId>) -> Explanation {
        let blocked = best.and_then(|node| Some((Choice { node, trigger }, self.barrier(node)?)));
        let Trigger::Need(need, index) = trigger else {
            return match blocked {
                Some((choice, barrier)) => self.barred(choice, &self.describe(choice), barrier),
                None => unsatisfiable("there is no candidate".into(), "check the Subscription".into()),
            };
        };
        let mut explanation = match blocked {
            Some((choice, barrier)) => self.barred(choice, self.graph.nodes[choice.node].name(), barrier),
            None => self.missing(need),
        };
        let need = &self.graph.needs[need];
        let author = need.failure_message.map(|text| format!(" (its author says {text:?})")).unwrap_or_default();
        let who = self.describe(self.choices[index]);
        explanation.trouble = format!("{who} needs {}{author}, but {}", need.requirement, explanation.trouble);
        explanation
    }

    fn missing(&self, need: NeedId) -> Explanation {
        let need = &self.graph.needs[need];
        let trouble = match need.passed_over.clone().or_else(|| hints::nearly_met(self.graph.sources, need.requirement))
        {
            Some(hint) => format!("no catalog offers that ({hint})"),
            None => "no catalog offers that".to_owned(),
        };
        unsatisfiable(trouble, "add a catalog that does, or install such an operator first".into())
    }

    /// `subject` is what to call the choice that cannot be made.
    fn barred(&self, choice: Choice, subject: &str, barrier: Barrier) -> Explanation {
        let (rival, claim) = match barrier {
            Barrier::Rival(rival, claim) => (rival, claim),
            Barrier::Withdrawn => {
                let remedy = "follow a channel that has an upgrade from it, or uninstall it";
                return unsatisfiable(format!("{subject} is deprecated"), remedy.into());
            }
            Barrier::Hold(demand) => {
                let held = &self.graph.demands[demand].subscription.name;
                let trouble = format!("{subject} belongs to the package of subscription {held}, which is blocked");
                return unsatisfiable(trouble, format!("mend or delete subscription {held} first"));
            }
        };
        let csv = |choice: Choice| self.graph.nodes[choice.node].csv().map(|csv| csv.installed);
        if let Some(one) = csv(choice)
            && let Some(other) = csv(rival)
            && let Some(explanation) = upgrade_in_progress(one, other)
        {
            return explanation;
        }
        let both = match claim {
            Claim::Package(package) => format!("both belong to package {package}"),
            Claim::Api(api) => format!("both provide {api}"),
            Claim::Place => "one is to replace the other".to_owned(),
        };
        let trouble = format!("{subject} cannot be installed beside {}, as {both}", self.describe(rival));
        match self.change_of_channel(choice, rival) {
            Some(remedy) => Explanation { cause: Cause::Unsatisfiable, trouble, remedy, is_an_edit: true },
            None => unsatisfiable(trouble, self.remedy_for_rivals(choice, rival)),
        }
    }

    /// The edit that helps where a dependency's next version is in a channel which its Subscription does not follow.
    fn change_of_channel(&self, needed: Choice, rival: Choice) -> Option<String> {
        let Origin::Offered(offer) = self.graph.nodes[needed.node].origin else { return None };
        let Trigger::Fact(Fact::Demand(demand) | Fact::Held(demand) | Fact::Given(demand, _)) = rival.trigger else {
            return None;
        };
        let subscription = self.graph.demands[demand].subscription;
        let installed = self.graph.nodes[rival.node].csv()?.installed;
        let channel = offer.channel.name();
        let helps = subscription.package == offer.package.name()
            && !subscription.takes_channel(channel)
            && offer.entry.upgrades(&installed.name, &installed.version);
        helps.then(|| format!("set spec.channel of subscription {} to {channel}", subscription.name))
    }

    fn remedy_for_rivals(&self, choice: Choice, rival: Choice) -> String {
        let roots = [rival, choice].map(|it| root(self.choices, it.trigger));
        if let Some(Fact::Unsubscribed(id)) = roots.iter().find(|fact| matches!(fact, Fact::Unsubscribed(_))) {
            let name = self.graph.nodes[*id].name();
            return format!(
                "if {name} is left over, delete that ClusterServiceVersion, which keeps its CRDs and their objects"
            );
        }
        match roots.map(|fact| self.subscription(fact).unwrap_or_default()) {
            [one, other] if one == other => {
                format!("give subscription {one} another channel, or tell the package's author")
            }
            [one, other] => {
                format!("delete one of the subscriptions {one} and {other}, or give one a channel that fits")
            }
        }
    }

    fn subscription(&self, fact: Fact) -> Option<&'a str> {
        match fact {
            Fact::Demand(id) | Fact::Held(id) | Fact::Given(id, _) => Some(&self.graph.demands[id].subscription.name),
            _ => None,
        }
    }

    /// A node, and why it is wanted.
    fn describe(&self, choice: Choice) -> String {
        let node = &self.graph.nodes[choice.node];
        let name = if node.csv().is_some() { format!("the installed {}", node.name()) } else { node.name().to_owned() };
        match (choice.trigger, self.subscription(root(self.choices, choice.trigger))) {
            (Trigger::Fact(_), Some(subscription)) => format!("{name} (subscription {subscription})"),
            (Trigger::Fact(_), None) => format!("{name} (which is not referenced by a subscription)"),
            (Trigger::Need(_, index), subscription) => {
                let purpose = subscription.map(|it| format!(" for subscription {it}")).unwrap_or_default();
                format!("{name} (which {} needs{purpose})", self.graph.nodes[self.choices[index].node].name())
            }
        }
    }
}

/// While an upgrade is under way both CSVs exist, and clash. The clash keeps the next upgrade from starting early.
fn upgrade_in_progress(one: &Installed, other: &Installed) -> Option<Explanation> {
    let is_leaving = |csv: &Installed| matches!(csv.phase, Phase::Replacing | Phase::Deleting);
    let precedes = |(old, new): &(&Installed, &Installed)| {
        new.replaces == old.name || is_leaving(old) && !new.replaces.is_empty() && old.replaces != new.name
    };
    let (old, new) = [(one, other), (other, one)].into_iter().find(precedes)?;
    let remedy = match new.phase {
        Phase::Failed => format!("{} has failed, so mend what its status names", new.name),
        _ => format!("the next can start once {} has succeeded", new.name),
    };
    let trouble = format!("the upgrade from {} to {} is not finished", old.name, new.name);
    Some(Explanation { cause: Cause::UpgradeInProgress, trouble, remedy, is_an_edit: false })
}
