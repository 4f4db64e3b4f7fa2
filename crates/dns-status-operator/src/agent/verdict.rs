//! When what an agent sees is worth a write. Every node may see the same thing, so each write may be thousands.

use dns_api::{FaultTarget, NodeFault};

/// How many rounds a change has to last, so that faults which begin together are written together.
const SETTLING_ROUNDS: u32 = 2;
/// How many rounds a change has to last if it only adds faults of single replicas. A replica whose node has died stays
/// listed for most of a minute, and the operator sees that fault without the agents.
const REPLICA_SETTLING_ROUNDS: u32 = 6;
/// How many rounds the first verdict may wait for doubts to be settled.
const FIRST_VERDICT_ROUNDS: u32 = 15;

/// The faults that an agent stands by.
#[derive(Default)]
pub struct Verdict {
    faults: Option<Vec<NodeFault>>,
    /// For how many rounds in a row it has seen something else.
    outdated_rounds: u32,
}

impl Verdict {
    /// Takes in what a round has shown, and gives what is to be stored. `calm` says that not one query has gone wrong.
    pub fn weigh(&mut self, seen: Vec<NodeFault>, calm: bool) -> Option<&[NodeFault]> {
        self.outdated_rounds = if self.faults.as_ref() == Some(&seen) { 0 } else { self.outdated_rounds + 1 };
        let only_replicas = !seen.is_empty() && seen.iter().all(|fault| fault.target == FaultTarget::Replica);
        let needed = match &self.faults {
            None if calm || !seen.is_empty() => 1,
            None => FIRST_VERDICT_ROUNDS,
            Some(_) if only_replicas => REPLICA_SETTLING_ROUNDS,
            Some(_) => SETTLING_ROUNDS,
        };
        if self.outdated_rounds >= needed {
            tracing::info!(faults = ?seen, "the verdict has changed");
            self.faults = Some(seen);
            self.outdated_rounds = 0;
        }
        self.faults.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use dns_api::{Symptom, Transport};

    use super::*;

    /// In which of ten like rounds the verdict came to be `target`'s failure, or health.
    fn adopted_in(verdict: &mut Verdict, target: Option<FaultTarget>, calm: bool) -> Option<usize> {
        let fault = |target| NodeFault::new(target, ([192, 0, 2, 1], 53).into(), Symptom::Failure, Transport::Udp);
        let seen = Vec::from_iter(target.map(fault));
        (1..=10).find(|_| verdict.weigh(seen.clone(), calm) == Some(seen.as_slice()))
    }

    #[test]
    fn a_change_has_to_last_and_one_of_a_single_replica_longer() {
        let mut verdict = Verdict::default();
        assert_eq!(adopted_in(&mut verdict, None, true), Some(1));
        assert_eq!(adopted_in(&mut verdict, Some(FaultTarget::Replica), false), Some(6));
        assert_eq!(adopted_in(&mut verdict, Some(FaultTarget::Service), false), Some(2));
        assert_eq!(adopted_in(&mut verdict, None, false), Some(2));
    }

    #[test]
    fn an_agent_that_starts_among_lost_queries_does_not_claim_health() {
        let mut verdict = Verdict::default();
        assert_eq!(adopted_in(&mut verdict, None, false), None);
        assert_eq!(adopted_in(&mut verdict, Some(FaultTarget::Service), false), Some(1));
    }
}
