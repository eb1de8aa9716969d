//! Prints what a part has measured, and counts its violations. A violation is a panic, as in a test.

use std::{
    fmt::Display,
    panic::{catch_unwind, AssertUnwindSafe},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

/// A part that has failed this often has made its point.
const MOST_VIOLATIONS: usize = 5;

pub struct Report {
    part: &'static str,
    violations: AtomicUsize,
}

impl Report {
    pub fn new(part: &'static str) -> Self {
        Self {
            part,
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
