//! Prints what a part has measured, and counts its violations. A violation is a panic, as in a test.

use std::{
    fmt::Display,
    panic::{catch_unwind, AssertUnwindSafe},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// A part that has failed this often has made its point.
const MOST_VIOLATIONS: usize = 5;

pub struct Report {
    part: &'static str,
    /// A short run is a debug build on a shared machine, so it holds times to looser limits.
    pub is_short: bool,
    deadline: Instant,
    violations: AtomicUsize,
}

impl Report {
    pub fn new(part: &'static str, is_short: bool, deadline: Instant) -> Self {
        Self {
            part,
            is_short,
            deadline,
            violations: AtomicUsize::new(0),
        }
    }

    pub fn say(&self, line: impl Display) {
        println!("{}: {line}", self.part);
    }

    /// Runs a round, and gives `None` if it fails or the part has given up.
    pub fn attempt<T>(&self, round: impl FnOnce() -> T) -> Option<T> {
        (self.violations() < MOST_VIOLATIONS).then_some(())?;
        let outcome = catch_unwind(AssertUnwindSafe(round)).ok();
        self.violations
            .fetch_add(usize::from(outcome.is_none()), Relaxed);
        outcome
    }

    /// Whether another round may begin.
    pub fn has_time(&self) -> bool {
        Instant::now() < self.deadline
    }

    /// Too few rounds are a violation, but what they have measured is still worth printing.
    pub fn completed(&self, rounds: usize, wanted: usize) {
        self.say(format_args!("{rounds} of {wanted} rounds completed"));
        self.violations
            .fetch_add(usize::from(rounds < wanted), Relaxed);
    }

    pub fn violations(&self) -> usize {
        self.violations.load(Relaxed)
    }

    pub fn times(&self, what: &str, times: impl IntoIterator<Item = Duration>) {
        let mut times = Vec::from_iter(times);
        times.sort();
        let Some(worst) = times.last() else { return };
        let percentile = |rank: usize| times[(times.len() * rank).div_ceil(100) - 1];
        self.say(format_args!(
            "{what}: n {}, median {:.1?}, p99 {:.1?}, worst {worst:.1?}",
            times.len(),
            percentile(50),
            percentile(99),
        ));
    }
}
