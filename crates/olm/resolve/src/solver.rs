//! A small solver that learns from conflicts, and leaves every decision to its caller.
//!
//! Plain backtracking finds upstream's answer too, but may try every combination of versions that have nothing to do
//! with a conflict. This solver works out which choices a conflict rests on, records that they do not go together, and
//! jumps back to the latest of them. It only ever rules out what no solution has, so a caller that always decides for
//! its best remaining candidate ends with the best solution in that order. General SAT crates pick their own order, and
//! would have to be asked once for each candidate.

/// Something that is true or false, such as "this entry is chosen".
pub type Variable = usize;

/// A variable or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Literal(usize);

impl Literal {
    fn new(variable: Variable, value: bool) -> Self {
        Self(2 * variable + usize::from(value))
    }

    fn variable(self) -> Variable {
        self.0 / 2
    }

    fn value(self) -> bool {
        self.0 % 2 == 1
    }

    fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// Why a variable has its value.
#[derive(Clone, Copy, Default)]
enum Reason {
    /// The value was assumed or decided, or holds unconditionally.
    #[default]
    Given,
    /// All other literals of this clause are false.
    Clause(usize),
    /// This variable of the same exclusion is true.
    Rival(Variable),
}

/// Why there is no solution.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// These assumptions cannot all hold.
    Conflict(Vec<Variable>),
    /// The steps that were allowed are used up.
    Exhausted,
}

/// Makes the decisions.
pub trait Strategy {
    /// The next variable to set, which must have no value yet, or none if those that are true suffice.
    fn decide(&mut self, values: &[Option<bool>]) -> Option<Variable>;
    /// Some decisions were taken back.
    fn restart(&mut self);
}

#[derive(Clone, Default)]
struct State {
    /// How many assumptions and decisions had been made when it got its value.
    level: usize,
    reason: Reason,
    exclusions: Vec<usize>,
    is_tolerant: bool,
    /// Marks it while a conflict is analysed.
    is_seen: bool,
}

pub struct Solver {
    values: Vec<Option<bool>>,
    states: Vec<State>,
    /// Each clause says that one of its literals is true. The first two literals are watched, because a clause implies
    /// nothing until one of those two is false.
    clauses: Vec<Vec<Literal>>,
    /// For each literal, the clauses that watch it.
    watchers: Vec<Vec<usize>>,
    exclusions: Vec<Vec<Variable>>,
    /// The true literals in the order that they became so, and where in it each level begins.
    trail: Vec<Literal>,
    levels: Vec<usize>,
    /// How much of the trail has had its consequences drawn.
    propagated: usize,
    /// How much more work may be done, counted in literals looked at.
    pub steps: i64,
}

impl Solver {
    pub fn new(variables: usize) -> Self {
        Self {
            values: vec![None; variables],
            states: vec![State::default(); variables],
            clauses: Vec::new(),
            watchers: vec![Vec::new(); 2 * variables],
            exclusions: Vec::new(),
            trail: Vec::new(),
            levels: Vec::new(),
            propagated: 0,
            steps: 0,
        }
    }

    /// If all of `conditions` are true, one of `options` is. There must be a condition, so that making everything false
    /// is always a solution. Add all rules before the first search.
    pub fn require(&mut self, conditions: &[Variable], options: &[Variable]) {
        let conditions = conditions.iter().map(|variable| Literal::new(*variable, false));
        let clause: Vec<_> = conditions.chain(options.iter().map(|variable| Literal::new(*variable, true))).collect();
        match clause[..] {
            [only] if self.truth(only).is_none() => self.assign(only, Reason::Given),
            [] | [_] => {}
            _ => _ = self.add_clause(clause),
        }
    }

    /// At most one of `members` is true, except that tolerant variables may be true together.
    pub fn exclude(&mut self, members: &[Variable]) {
        for member in members {
            self.states[*member].exclusions.push(self.exclusions.len());
        }
        self.exclusions.push(members.to_vec());
    }

    pub fn make_tolerant(&mut self, variable: Variable) {
        self.states[variable].is_tolerant = true;
    }

    /// Searches until the strategy is content. What is learned holds without the assumptions, and speeds later calls.
    pub fn solve(&mut self, assumptions: &[Variable], strategy: &mut impl Strategy) -> Result<(), Failure> {
        self.backtrack(0);
        loop {
            self.steps -= 1;
            if self.steps < 0 {
                return Err(Failure::Exhausted);
            }
            if let Some(conflict) = self.propagate() {
                // The strategy has to go over its decisions again, which takes about as long as the trail is.
                self.steps -= self.trail.len() as i64;
                self.learn(conflict);
                strategy.restart();
                continue;
            }
            let next = match assumptions.get(self.levels.len()) {
                Some(&assumed) if self.values[assumed] == Some(false) => {
                    return Err(Failure::Conflict(self.assumptions_against(assumed)));
                }
                Some(&assumed) => assumed,
                None => match strategy.decide(&self.values) {
                    Some(decided) => decided,
                    None => return Ok(()),
                },
            };
            self.levels.push(self.trail.len());
            if self.values[next].is_none() {
                self.assign(Literal::new(next, true), Reason::Given);
            }
        }
    }

    fn truth(&self, literal: Literal) -> Option<bool> {
        self.values[literal.variable()].map(|value| value == literal.value())
    }

    fn assign(&mut self, literal: Literal, reason: Reason) {
        self.values[literal.variable()] = Some(literal.value());
        let state = &mut self.states[literal.variable()];
        state.level = self.levels.len();
        state.reason = reason;
        self.trail.push(literal);
    }

    fn add_clause(&mut self, clause: Vec<Literal>) -> usize {
        for watched in &clause[..2] {
            self.watchers[watched.0].push(self.clauses.len());
        }
        self.clauses.push(clause);
        self.clauses.len() - 1
    }

    fn backtrack(&mut self, level: usize) {
        if let Some(&start) = self.levels.get(level) {
            for literal in self.trail.drain(start..) {
                self.values[literal.variable()] = None;
            }
            self.levels.truncate(level);
            self.propagated = start;
        }
    }

    /// Draws the consequences of the trail. A conflict is given as the variables whose values do not go together.
    fn propagate(&mut self) -> Option<Vec<Variable>> {
        while let Some(&literal) = self.trail.get(self.propagated) {
            self.propagated += 1;
            let rivalry = if literal.value() { self.rule_out_rivals(literal.variable()) } else { None };
            if let Some(conflict) = rivalry.or_else(|| self.visit_watchers(literal.negated())) {
                return Some(conflict);
            }
        }
        None
    }

    fn rule_out_rivals(&mut self, winner: Variable) -> Option<Vec<Variable>> {
        for index in 0..self.states[winner].exclusions.len() {
            let exclusion = self.states[winner].exclusions[index];
            self.steps -= self.exclusions[exclusion].len() as i64;
            for member in 0..self.exclusions[exclusion].len() {
                let rival = self.exclusions[exclusion][member];
                match self.values[rival] {
                    Some(false) => {}
                    _ if rival == winner || self.states[winner].is_tolerant && self.states[rival].is_tolerant => {}
                    Some(true) => return Some(vec![winner, rival]),
                    None => self.assign(Literal::new(rival, false), Reason::Rival(winner)),
                }
            }
        }
        None
    }

    /// Each clause that watches a literal which has become false watches another, or makes its last literal true.
    fn visit_watchers(&mut self, falsified: Literal) -> Option<Vec<Variable>> {
        let mut watchers = std::mem::take(&mut self.watchers[falsified.0]);
        let mut conflict = None;
        watchers.retain(|&index| {
            self.steps -= 1;
            if self.clauses[index][0] == falsified {
                self.clauses[index].swap(0, 1);
            }
            let clause = &self.clauses[index];
            let other = clause[0];
            if conflict.is_some() || self.truth(other) == Some(true) {
                return true;
            }
            // The search goes from the back, because candidates are mostly ruled out from the front.
            let open = (2..clause.len()).rev().find(|at| self.truth(clause[*at]) != Some(false));
            self.steps -= (clause.len() - open.unwrap_or(0)) as i64;
            match open {
                Some(at) => {
                    self.watchers[clause[at].0].push(index);
                    self.clauses[index].swap(1, at);
                }
                None if self.truth(other).is_none() => self.assign(other, Reason::Clause(index)),
                None => conflict = Some(clause.iter().map(|literal| literal.variable()).collect()),
            }
            open.is_none()
        });
        self.watchers[falsified.0] = watchers;
        conflict
    }

    /// The variables whose values imply the value of `variable`.
    fn causes(&mut self, variable: Variable) -> Vec<Variable> {
        let causes = match self.states[variable].reason {
            Reason::Given => Vec::new(),
            Reason::Rival(winner) => vec![winner],
            Reason::Clause(index) => {
                self.clauses[index].iter().map(|it| it.variable()).filter(|it| *it != variable).collect()
            }
        };
        self.steps -= causes.len() as i64;
        causes
    }

    /// Marks a variable unless it always has its value, and says whether that is news.
    fn see(&mut self, variable: Variable) -> bool {
        let state = &mut self.states[variable];
        state.level > 0 && !std::mem::replace(&mut state.is_seen, true)
    }

    /// Learns a clause from a conflict. Variables of the latest level are replaced by their causes until a single such
    /// variable is left. The clause says that this variable cannot have its value together with the variables of
    /// earlier levels.
    fn learn(&mut self, conflict: Vec<Variable>) {
        let mut earlier = Vec::new();
        let mut pending = 0;
        let mut causes = conflict;
        let mut position = self.trail.len();
        let last = loop {
            for cause in causes {
                match self.see(cause) {
                    true if self.states[cause].level == self.levels.len() => pending += 1,
                    true => earlier.push(cause),
                    false => {}
                }
            }
            position -= 1;
            while !self.states[self.trail[position].variable()].is_seen {
                position -= 1;
            }
            let literal = self.trail[position];
            self.states[literal.variable()].is_seen = false;
            pending -= 1;
            if pending == 0 {
                break literal.negated();
            }
            causes = self.causes(literal.variable());
        };

        earlier.sort_by_key(|variable| std::cmp::Reverse(self.states[*variable].level));
        let mut clause = vec![last];
        for &variable in &earlier {
            self.states[variable].is_seen = false;
            clause.push(Literal::new(variable, self.values[variable] == Some(false)));
        }
        self.backtrack(earlier.first().map_or(0, |variable| self.states[*variable].level));
        let reason = if earlier.is_empty() { Reason::Given } else { Reason::Clause(self.add_clause(clause)) };
        self.assign(last, reason);
    }

    /// An assumption that is false already, and the earlier ones that made it so.
    fn assumptions_against(&mut self, assumed: Variable) -> Vec<Variable> {
        let mut against = vec![assumed];
        self.see(assumed);
        for position in (self.levels.first().copied().unwrap_or(self.trail.len())..self.trail.len()).rev() {
            let variable = self.trail[position].variable();
            if std::mem::take(&mut self.states[variable].is_seen) {
                if matches!(self.states[variable].reason, Reason::Given) {
                    against.push(variable);
                }
                for cause in self.causes(variable) {
                    self.see(cause);
                }
            }
        }
        against
    }
}
