//! Timers that tick only while their node is Active.

mod schedule;

use std::time::Duration;

pub(crate) use self::schedule::{Now, Schedule};
use crate::{
    context::{Entity, EntityId},
    Context, Result,
};

/// Names a timer, for [`Context::reset_timer`] and [`Context::destroy_timer`]. Dropping it changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer(pub(crate) EntityId);

/// A timer's period and manner. Start from a [`Duration`]: see [`IntoTimerOptions`].
#[derive(Clone, Copy, Debug)]
pub struct TimerOptions {
    pub(crate) period: Duration,
    pub(crate) is_steady: bool,
    pub(crate) is_once: bool,
    pub(crate) is_gated: bool,
}

/// Lets a period stand for timer options: `Duration::from_millis(50).steady()`.
pub trait IntoTimerOptions: Sized {
    /// By default a timer repeats, is gated, and follows `/clock` under `use_sim_time`.
    fn into_timer_options(self) -> TimerOptions;

    /// Follows the steady clock, also under `use_sim_time`.
    fn steady(self) -> TimerOptions {
        TimerOptions {
            is_steady: true,
            ..self.into_timer_options()
        }
    }

    /// Ticks once and is then destroyed.
    fn once(self) -> TimerOptions {
        TimerOptions {
            is_once: true,
            ..self.into_timer_options()
        }
    }

    /// Ticks while Inactive too.
    fn ungated(self) -> TimerOptions {
        TimerOptions {
            is_gated: false,
            ..self.into_timer_options()
        }
    }
}

impl IntoTimerOptions for TimerOptions {
    fn into_timer_options(self) -> TimerOptions {
        self
    }
}

impl IntoTimerOptions for Duration {
    fn into_timer_options(self) -> TimerOptions {
        TimerOptions {
            period: self,
            is_steady: false,
            is_once: false,
            is_gated: true,
        }
    }
}

pub(crate) struct TimerEntity<F>(pub(crate) F);

impl<N, F: FnMut(&mut N, &mut Context<N>) -> Result> Entity<N> for TimerEntity<F> {
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        (self.0)(node, ctx).map(|()| false)
    }
}
