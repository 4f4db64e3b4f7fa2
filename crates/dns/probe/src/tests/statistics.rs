//! The prober and the history together, on a model of a network and a simulated clock.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
    time::Duration,
};

use dns_api::{Failure, TargetKind, Transport};
use futures::executor::block_on;
use jiff::Timestamp;

use crate::*;

/// One server, whose replies are lost or late by chance.
struct Link {
    dice: RefCell<fastrand::Rng>,
    lost: Cell<f64>,
    late: Cell<f64>,
    forwards: Cell<bool>,
    root_queries: Cell<usize>,
}

impl Network for Link {
    async fn ask(&self, _: &Target, question: &Question) -> Reply {
        let mut dice = self.dice.borrow_mut();
        self.root_queries.set(self.root_queries.get() + usize::from(question.is_root()));
        if dice.f64() < self.lost.get() {
            return Failure::Timeout.into();
        }
        let latency = Duration::from_millis(if dice.f64() < self.late.get() { 1500 } else { 1 });
        let fails = question.is_root() && !self.forwards.get();
        Reply::after(latency, if fails { Err(Failure::ServerFailure.into()) } else { Ok(()) })
    }
}

struct Bench {
    prober: Prober<Link>,
    history: History,
    second: i64,
}

impl Bench {
    fn new(seed: u64, thresholds: Thresholds) -> Self {
        let dice = fastrand::Rng::with_seed(seed).into();
        let link = Link { dice, lost: 0.0.into(), late: 0.0.into(), forwards: true.into(), root_queries: 0.into() };
        Self { prober: Prober::new(link, thresholds), history: History::new(thresholds), second: 0 }
    }

    /// Runs rounds under these conditions, and gives for each what was impaired and what was failing.
    fn run(&mut self, rounds: usize, lost: f64, late: f64) -> Vec<(Option<Impairment>, Option<QuestionKind>)> {
        self.prober.network().lost.set(lost);
        self.prober.network().late.set(late);
        let targets = [Arc::new(Target::bare(TargetKind::Service, ([192, 0, 2, 1], 53).into(), Transport::Udp))];
        let basic = Question::for_address(QuestionKind::Cluster, parse_name("a.b").unwrap(), [192, 0, 2, 2].into());
        let questions = [basic, Question::root()].map(Arc::new);
        let mut seen = Vec::new();
        for _ in 0..rounds {
            self.second += 10;
            let round = block_on(self.prober.round(&targets, &questions));
            self.history.record(&round, false, Timestamp::from_second(self.second).unwrap());
            let impairment = self.history.impaired().next().map(|impaired| impaired.impairment);
            seen.push((impairment, self.history.failing().first().map(|streak| streak.question.kind)));
        }
        seen
    }
}

#[test]
fn loss_and_slowness_are_found_stay_found_and_heal() {
    for (lost, late, expected) in [
        (0.2, 0.0, Impairment::Loss),
        (0.5, 0.0, Impairment::Loss),
        (0.0, 1.0, Impairment::Slow),
        (0.0, 0.5, Impairment::Slow),
        (0.3, 1.0, Impairment::Loss),
    ] {
        for seed in 0..10 {
            let mut bench = Bench::new(seed, Thresholds::default());
            bench.run(50, 0.0, 0.0);
            let seen = bench.run(140, lost, late);
            assert!(seen[40..].iter().all(|round| round.0 == Some(expected)), "{lost} {late} {seed}: {seen:?}");
            assert!(seen.iter().all(|round| round.1 != Some(QuestionKind::Cluster)), "loss is no outage: {seen:?}");
            assert_eq!(bench.run(10, 0.0, 0.0).pop(), Some((None, None)));
            assert!(bench.history.is_calm() && bench.prober.is_calm());
        }
    }
}

#[test]
fn loss_that_has_just_begun_is_not_blamed_on_one_kind_of_name() {
    let mut misled = Vec::new();
    for seed in 0..2000 {
        let mut bench = Bench::new(seed, Thresholds::default());
        bench.run(1, 0.0, 0.0);
        if bench.run(8, 0.2, 0.0).iter().any(|(_, failing)| failing.is_some()) {
            misled.push(seed);
        }
    }
    assert_eq!(misled, [0_u64; 0]);
}

#[test]
fn a_rare_slow_or_lost_reply_is_no_fault() {
    for (lost, late) in [(0.01, 0.0), (0.0, 0.05)] {
        assert!(Bench::new(1, Thresholds::default()).run(3000, lost, late).iter().all(|round| *round == (None, None)));
    }
}

#[test]
fn neither_an_outage_nor_two_hiccups_are_taken_for_loss() {
    let mut bench = Bench::new(1, Thresholds::default());
    for silent_rounds in [20, 2, 2] {
        let seen = [bench.run(silent_rounds, 1.0, 0.0), bench.run(3, 0.0, 0.0)].concat();
        assert!(seen.iter().all(|round| round.0.is_none()), "{seen:?}");
    }
    bench.run(2, 1.0, 0.0);
    assert_eq!(bench.run(1, 0.0, 0.0), [(Some(Impairment::Loss), None)], "a third makes a pattern");
}

#[test]
fn thresholds_can_be_changed() {
    let usual = Thresholds::default();
    for (thresholds, lost, late, expected) in [
        (Thresholds { slow_after: Duration::from_secs(2), ..usual }, 0.0, 1.0, None),
        (Thresholds { max_slow_percent: 100, ..usual }, 0.0, 1.0, None),
        (Thresholds { max_loss_percent: 50, ..usual }, 0.2, 0.0, None),
        (Thresholds { slow_after: Duration::from_micros(500), ..usual }, 0.0, 0.0, Some(Impairment::Slow)),
    ] {
        assert_eq!(Bench::new(1, thresholds).run(60, lost, late)[59].0, expected, "{thresholds:?}");
    }
}

#[test]
fn forwarding_fails_only_once_it_has_worked_and_an_air_gap_is_seldom_asked() {
    let mut bench = Bench::new(1, Thresholds::default());
    bench.prober.network().forwards.set(false);
    assert!(bench.run(640, 0.0, 0.0).iter().all(|round| *round == (None, None)));
    assert_eq!(bench.prober.network().root_queries.get(), 16);

    bench.prober.network().forwards.set(true);
    bench.run(64, 0.0, 0.0);
    bench.prober.network().forwards.set(false);
    assert_eq!(bench.run(3, 0.0, 0.0)[2], (None, Some(QuestionKind::External)));
}

/// Plays a pattern of rounds, in which `x` fails the root and `.` answers it, and says in which rounds that was a fault.
fn faulty_rounds(bench: &mut Bench, pattern: &str) -> String {
    let play = |round| {
        bench.prober.network().forwards.set(round == '.');
        if bench.run(1, 0.0, 0.0)[0].1.is_some() { 'x' } else { '.' }
    };
    pattern.chars().map(play).collect()
}

#[test]
fn wrong_answers_that_come_and_go_are_one_lasting_fault() {
    // The second pattern is the first behind a cache of 30 s.
    for pattern in [".x", "..x", "...xxx"] {
        let mut bench = Bench::new(1, Thresholds::default());
        let seen = faulty_rounds(&mut bench, &pattern.repeat(60));
        assert!(!seen[30..].contains('.'), "{pattern}: {seen}");
        assert!(faulty_rounds(&mut bench, &".".repeat(30)).ends_with('.'));
    }
}

#[test]
fn a_rare_wrong_answer_is_no_fault_and_a_long_outage_heals_at_once() {
    let mut bench = Bench::new(1, Thresholds::default());
    assert!(!faulty_rounds(&mut bench, &".........x".repeat(30)).contains('x'));
    faulty_rounds(&mut bench, &(".".repeat(30) + &"x".repeat(20)));
    assert_eq!(faulty_rounds(&mut bench, "..."), "x..");
}
