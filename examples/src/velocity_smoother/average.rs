//! The mean of recent odometry.

use std::{collections::VecDeque, time::Duration};

use crate::twist::Velocity;

/// Bounds the memory that a sender whose clock stands still can take.
const MOST_SAMPLES: usize = 10_000;

#[derive(Default)]
pub struct MovingAverage(VecDeque<(Duration, Velocity)>);

impl MovingAverage {
    /// Adds a sample, and forgets those that are more than `window` older or that lie in its future.
    pub fn push(&mut self, stamp: Duration, velocity: Velocity, window: Duration) {
        let recent = stamp.saturating_sub(window)..=stamp;
        self.0.retain(|(at, _)| recent.contains(at));
        if self.0.len() == MOST_SAMPLES {
            self.0.pop_front();
        }
        self.0.push_back((stamp, velocity));
    }

    /// Zero before the first sample.
    pub fn mean(&self) -> Velocity {
        let count = self.0.len() as f64;
        std::array::from_fn(|axis| {
            let shares = self.0.iter().map(|(_, velocity)| velocity[axis] / count);
            shares.fold(0.0, |sum, share| sum + share)
        })
    }
}
