//! Which of the chosen bundles cannot be installed without which others. All other bundles can have plans, and
//! approvals, of their own.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::graph::{Graph, Need, NodeId};

/// The step from what is installed to a solution.
pub struct Transition<'a> {
    pub graph: &'a Graph<'a>,
    /// The solution, with the installed CSVs that stay.
    pub chosen: HashSet<NodeId>,
    /// For each installed CSV that goes, the chosen bundle that replaces it.
    pub successors: HashMap<NodeId, NodeId>,
}

impl Transition<'_> {
    /// The names of the other chosen bundles without which `bundle` would break a requirement or clash.
    pub fn required_by(&self, bundle: NodeId) -> BTreeSet<String> {
        let graph = self.graph;
        let mut required = Vec::new();
        for need in &graph.nodes[bundle].needs {
            let need = &graph.needs[*need];
            if !self.is_met_throughout(need) {
                required.extend(self.provider(need));
            }
        }
        // An API can be taken over only when its present owner gives it up.
        for exclusion in &graph.nodes[bundle].exclusions {
            required.extend(graph.exclusions[*exclusion].members.iter().filter_map(|rival| self.successors.get(rival)));
        }
        // Whoever needs the CSV that `bundle` replaces must either go too, or get another provider.
        for need in &graph.needs {
            let Some(owner) = need.owner else { continue };
            let is_affected = need.candidates.iter().any(|provider| self.successors.get(provider) == Some(&bundle));
            if is_affected && !self.is_met_throughout(need) {
                required.extend(self.successors.get(&owner).copied().or(self.provider(need)));
            }
        }
        required.retain(|other| *other != bundle);
        required.into_iter().map(|other| graph.nodes[other].name().to_owned()).collect()
    }

    /// Whether an installed CSV meets the need, and either stays or is replaced by a bundle that meets it too.
    fn is_met_throughout(&self, need: &Need) -> bool {
        let mut installed = need.candidates.iter().filter(|id| self.graph.nodes[**id].csv().is_some());
        installed.any(|id| self.successors.get(id).is_none_or(|successor| need.candidates.contains(successor)))
    }

    fn provider(&self, need: &Need) -> Option<NodeId> {
        need.candidates.iter().copied().find(|id| self.chosen.contains(id))
    }
}
