//! The graph as rules for the solver, each behind a switch, and the order in which choices are made.
//!
//! A search assumes the facts that are in force. So a conflict comes back as a list of facts, and holding a Subscription
//! only changes what the next search assumes.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::graph::{DemandId, Graph, NeedId, NodeId, Origin};
use crate::solver::{Failure, Solver, Strategy, Variable};

/// Something that a solution must respect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fact {
    /// Whoever is chosen and has this need, has it met.
    Need(NeedId),
    /// These two installed CSVs exclude each other. Only such exclusions can be switched off; all others always hold.
    Clash(NodeId, NodeId),
    /// This installed CSV has `olm.deprecated`, and so must go.
    Withdrawn(NodeId),
    /// This installed CSV stays, since no Subscription could replace it.
    Unsubscribed(NodeId),
    /// This Subscription keeps what it has installed, and nothing else of its package is installed.
    Held(DemandId),
    /// This Subscription has this candidate.
    Given(DemandId, NodeId),
    /// This Subscription has one of its candidates.
    Demand(DemandId),
}

/// Why a node was chosen.
#[derive(Clone, Copy)]
pub enum Trigger {
    Fact(Fact),
    /// The choice meets this need of the earlier choice at this index.
    Need(NeedId, usize),
}

#[derive(Clone, Copy)]
pub struct Choice {
    pub node: NodeId,
    pub trigger: Trigger,
}

/// The fact that a chain of needs began with.
pub fn root(choices: &[Choice], mut trigger: Trigger) -> Fact {
    loop {
        match trigger {
            Trigger::Fact(fact) => return fact,
            Trigger::Need(_, index) => trigger = choices[index].trigger,
        }
    }
}

/// Why no choices were found.
pub enum NoSolution {
    /// These facts cannot all hold.
    Conflict(Vec<Fact>),
    Exhausted,
}

pub struct Rules<'a> {
    graph: &'a Graph<'a>,
    solver: Solver,
    /// The solver's variables are, in order: the nodes, a variable for each need that says the need must be met, and a
    /// switch for each of these facts.
    facts: Vec<Fact>,
    /// The entries that each Subscription bars while it is held.
    pub barred_by_hold: Vec<Vec<NodeId>>,
}

impl<'a> Rules<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Self {
        let facts = all_facts(graph);
        let first_need = graph.nodes.len();
        let first_switch = first_need + graph.needs.len();
        let mut solver = Solver::new(first_switch + facts.len());
        for (id, node) in graph.nodes.iter().enumerate() {
            if node.csv().is_some() {
                solver.make_tolerant(id);
            }
            node.needs.iter().for_each(|need| solver.require(&[id], &[first_need + need]));
        }
        graph.exclusions.iter().for_each(|exclusion| solver.exclude(&exclusion.members));

        let barred_by_hold = barred_by_hold(graph);
        for (fact, switch) in facts.iter().zip(first_switch..) {
            match *fact {
                Fact::Need(id) => solver.require(&[switch, first_need + id], &graph.needs[id].candidates),
                Fact::Clash(first, second) => solver.require(&[switch, first, second], &[]),
                Fact::Withdrawn(id) => solver.require(&[switch, id], &[]),
                Fact::Unsubscribed(id) | Fact::Given(_, id) => solver.require(&[switch], &[id]),
                Fact::Demand(id) => solver.require(&[switch], &graph.demands[id].candidates),
                Fact::Held(id) => {
                    graph.demands[id].installed.iter().for_each(|csv| solver.require(&[switch], &[*csv]));
                    barred_by_hold[id].iter().for_each(|entry| solver.require(&[switch, *entry], &[]));
                }
            }
        }
        Self { graph, solver, facts, barred_by_hold }
    }

    /// The facts in force at the start, in groups that have no node in common and so can be solved apart.
    pub fn independent_parts(&self) -> Vec<Vec<Fact>> {
        let graph = self.graph;
        let need = |id| graph.nodes.len() + id;
        let demand = |id| graph.nodes.len() + graph.needs.len() + id;
        let mut parts = Partition((0..demand(graph.demands.len())).collect());
        for (id, node) in graph.nodes.iter().enumerate() {
            node.needs.iter().for_each(|it| parts.join(id, &[need(*it)]));
        }
        graph.needs.iter().enumerate().for_each(|(id, it)| parts.join(need(id), &it.candidates));
        graph.exclusions.iter().for_each(|it| parts.join(it.members[0], &it.members));
        for (id, it) in graph.demands.iter().enumerate() {
            for nodes in [&it.candidates, it.installed.as_slice(), &self.barred_by_hold[id]] {
                parts.join(demand(id), nodes);
            }
        }

        let mut by_part = BTreeMap::<_, Vec<_>>::new();
        for &fact in &self.facts {
            let member = match fact {
                Fact::Need(id) => need(id),
                Fact::Clash(id, _) | Fact::Withdrawn(id) | Fact::Unsubscribed(id) => id,
                Fact::Demand(id) => demand(id),
                Fact::Held(_) | Fact::Given(..) => continue,
            };
            by_part.entry(parts.leader(member)).or_default().push(fact);
        }
        let mut parts: Vec<_> = by_part.into_values().collect();
        parts.sort_by_key(|facts| facts.iter().find(|fact| matches!(fact, Fact::Demand(_))).copied());
        parts
    }

    pub fn allow_steps(&mut self, steps: i64) {
        self.solver.steps = steps;
    }

    /// The best choices under these facts, which must be in order.
    pub fn solve(&mut self, facts: &[Fact]) -> Result<Vec<Choice>, NoSolution> {
        let assumptions: Vec<_> = facts.iter().map(|fact| self.variable(*fact)).collect();
        let mut queue = Queue::new(self.graph, facts);
        match self.solver.solve(&assumptions, &mut queue) {
            Ok(()) => Ok(queue.choices),
            Err(Failure::Exhausted) => Err(NoSolution::Exhausted),
            Err(Failure::Conflict(variables)) => {
                let variables: HashSet<_> = variables.into_iter().collect();
                let involved = facts.iter().zip(assumptions).filter(|(_, variable)| variables.contains(variable));
                Err(NoSolution::Conflict(involved.map(|(fact, _)| *fact).collect()))
            }
        }
    }

    /// Shrinks a conflict until each of its facts is needed, so that no bystander is blamed. If the steps run out, what
    /// is left is a conflict all the same.
    pub fn minimal_conflict(&mut self, mut conflict: Vec<Fact>) -> Vec<Fact> {
        for fact in conflict.clone().into_iter().rev() {
            let others: Vec<_> = conflict.iter().copied().filter(|other| *other != fact).collect();
            if others.len() < conflict.len() {
                match self.solve(&others) {
                    Err(NoSolution::Conflict(smaller)) => conflict = smaller,
                    Err(NoSolution::Exhausted) => break,
                    Ok(_) => {}
                }
            }
        }
        conflict
    }

    fn variable(&self, fact: Fact) -> Variable {
        match fact {
            Fact::Given(_, node) => node,
            _ => self.graph.nodes.len() + self.graph.needs.len() + self.facts.partition_point(|other| *other < fact),
        }
    }
}

/// All facts that have a switch, in order.
fn all_facts(graph: &Graph) -> Vec<Fact> {
    let mut facts: Vec<_> = (0..graph.needs.len()).map(Fact::Need).collect();
    for exclusion in &graph.exclusions {
        let installed: Vec<_> = exclusion.members.iter().take_while(|id| graph.nodes[**id].csv().is_some()).collect();
        for (index, first) in installed.iter().enumerate() {
            facts.extend(installed[index + 1..].iter().map(|second| Fact::Clash(**first, **second)));
        }
    }
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Some(csv) = node.csv() {
            facts.extend(node.is_withdrawn.then_some(Fact::Withdrawn(id)));
            facts.extend((!csv.is_subscribed).then_some(Fact::Unsubscribed(id)));
        }
    }
    facts.extend((0..graph.demands.len()).flat_map(|id| [Fact::Held(id), Fact::Demand(id)]));
    facts.sort();
    facts.dedup();
    facts
}

/// The package of a held Subscription must not be installed as a dependency. The exception is a Subscription with no
/// candidate at all, as with a mistyped channel: it does not bar the candidates of another Subscription to the package.
fn barred_by_hold(graph: &Graph) -> Vec<Vec<NodeId>> {
    let mut by_package = HashMap::<_, Vec<_>>::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Origin::Offered(offer) = node.origin {
            by_package.entry(offer.package.name()).or_default().push(id);
        }
    }
    let mut is_demanded = vec![false; graph.nodes.len()];
    graph.demands.iter().flat_map(|demand| &demand.candidates).for_each(|id| is_demanded[*id] = true);
    let mut barred = Vec::new();
    for demand in &graph.demands {
        let entries = by_package.get(demand.subscription.package.as_str()).into_iter().flatten().copied();
        barred.push(entries.filter(|id| demand.obstacle.is_none() || !is_demanded[*id]).collect());
    }
    barred
}

/// Disjoint sets of numbers. Each points towards the leader of its set.
struct Partition(Vec<usize>);

impl Partition {
    fn leader(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, member: usize, others: &[usize]) {
        for other in others {
            let leader = self.leader(member);
            let other = self.leader(*other);
            self.0[other] = leader;
        }
    }
}

/// Upstream's order of choices. Those that the facts ask for come first, so every Subscription chooses before any
/// dependency does. A choice is settled if one of its candidates is chosen already. Otherwise its best possible
/// candidate is chosen, whose needs go to the back of the queue.
pub struct Queue<'a> {
    graph: &'a Graph<'a>,
    facts: &'a [Fact],
    pending: Vec<Trigger>,
    next: usize,
    pub choices: Vec<Choice>,
    chosen: HashSet<NodeId>,
    /// A need that many have is settled once its first turn is over.
    queued: HashSet<NeedId>,
}

impl<'a> Queue<'a> {
    pub fn new(graph: &'a Graph<'a>, facts: &'a [Fact]) -> Self {
        let chosen = HashSet::new();
        let queued = HashSet::new();
        let mut queue = Self { graph, facts, pending: Vec::new(), next: 0, choices: Vec::new(), chosen, queued };
        queue.restart();
        queue
    }

    /// The first choice that is not settled, and its candidates.
    pub fn front(&mut self) -> Option<(Trigger, &'a [NodeId])> {
        loop {
            let trigger = *self.pending.get(self.next)?;
            let candidates = self.candidates(trigger);
            match candidates {
                Some(candidates) if !candidates.iter().any(|id| self.chosen.contains(id)) => {
                    return Some((trigger, candidates));
                }
                _ => self.next += 1,
            }
        }
    }

    pub fn choose(&mut self, node: NodeId, trigger: Trigger) {
        for &need in &self.graph.nodes[node].needs {
            if self.facts.binary_search(&Fact::Need(need)).is_ok() && self.queued.insert(need) {
                self.pending.push(Trigger::Need(need, self.choices.len()));
            }
        }
        self.chosen.insert(node);
        self.choices.push(Choice { node, trigger });
        self.next += 1;
    }

    fn candidates(&self, trigger: Trigger) -> Option<&'a [NodeId]> {
        let fact = match trigger {
            Trigger::Need(id, _) => return Some(&self.graph.needs[id].candidates),
            Trigger::Fact(fact) => &self.facts[self.facts.binary_search(&fact).ok()?],
        };
        match fact {
            Fact::Unsubscribed(id) | Fact::Given(_, id) => Some(std::slice::from_ref(id)),
            Fact::Held(id) => self.graph.demands[*id].installed.as_ref().map(std::slice::from_ref),
            Fact::Demand(id) => Some(&self.graph.demands[*id].candidates),
            Fact::Need(_) | Fact::Clash(..) | Fact::Withdrawn(_) => None,
        }
    }
}

impl Strategy for Queue<'_> {
    fn decide(&mut self, values: &[Option<bool>]) -> Option<Variable> {
        loop {
            let (trigger, candidates) = self.front()?;
            // The solver would have reported a conflict if all were ruled out.
            let best = *candidates.iter().find(|id| values[**id] != Some(false))?;
            self.choose(best, trigger);
            if values[best].is_none() {
                return Some(best);
            }
        }
    }

    fn restart(&mut self) {
        let first_choice = self.facts.partition_point(|fact| *fact < Fact::Unsubscribed(0));
        self.pending = self.facts[first_choice..].iter().copied().map(Trigger::Fact).collect();
        self.next = 0;
        self.choices.clear();
        self.chosen.clear();
        self.queued.clear();
    }
}
