//! Decides which timer ticks next. It is given the time and runs no callback.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::TimerOptions;
use crate::context::EntityId;

/// A reading of both clocks.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub(crate) steady: Duration,
    /// `None` without `use_sim_time`, when every timer is steady.
    pub(crate) simulated: Option<Duration>,
}

const STEADY: usize = 0;
const SIMULATED: usize = 1;

impl Now {
    /// The clock that a timer follows, and its reading.
    fn of(self, options: &TimerOptions) -> (usize, Duration) {
        self.simulated
            .filter(|_| !options.is_steady)
            .map_or((STEADY, self.steady), |now| (SIMULATED, now))
    }
}

struct Entry {
    options: TimerOptions,
    /// The clock and time of the next tick, or `None` while paused.
    due: Option<(usize, Duration)>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    timers: BTreeMap<EntityId, Entry>,
    queues: [BTreeSet<(Duration, EntityId)>; 2],
    last_simulated: Option<Duration>,
    is_open: bool,
}

impl Schedule {
    /// Adds or replaces a timer. Its first tick is one period from now, or from the gate's opening.
    pub(crate) fn set(&mut self, id: EntityId, options: TimerOptions, now: Now) {
        self.follow_jump(now);
        self.remove(id);
        let (clock, time) = now.of(&options);
        let due = (self.is_open || !options.is_gated)
            .then(|| (clock, time.saturating_add(options.period)));
        if let Some((clock, due)) = due {
            self.queues[clock].insert((due, id));
        }
        self.timers.insert(id, Entry { options, due });
    }

    pub(crate) fn options(&self, id: EntityId) -> Option<TimerOptions> {
        self.timers.get(&id).map(|entry| entry.options)
    }

    pub(crate) fn remove(&mut self, id: EntityId) {
        if let Some((clock, due)) = self.timers.remove(&id).and_then(|entry| entry.due) {
            self.queues[clock].remove(&(due, id));
        }
    }

    /// Starts or pauses the gated timers.
    pub(crate) fn set_open(&mut self, is_open: bool, now: Now) {
        self.is_open = is_open;
        self.restart(now, |options| options.is_gated);
    }

    fn restart(&mut self, now: Now, is_chosen: impl Fn(&TimerOptions) -> bool) {
        let chosen: Vec<_> = self
            .timers
            .iter()
            .map(|(&id, entry)| (id, entry.options))
            .filter(|(_, options)| is_chosen(options))
            .collect();
        for (id, options) in chosen {
            self.set(id, options, now);
        }
    }

    /// After simulated time has jumped back, its timers count from the new time.
    fn follow_jump(&mut self, now: Now) {
        if now.simulated < std::mem::replace(&mut self.last_simulated, now.simulated) {
            self.restart(now, |options| !options.is_steady);
        }
    }

    /// Takes a timer that is due, and says whether that was its last tick. Missed ticks are skipped.
    pub(crate) fn pop_due(&mut self, now: Now) -> Option<(EntityId, bool)> {
        self.follow_jump(now);
        let lateness = |(clock, time): (usize, Option<Duration>)| {
            let &(due, id) = self.queues[clock].first()?;
            Some((time?.checked_sub(due)?, clock, due, id))
        };
        let clocks = [(STEADY, Some(now.steady)), (SIMULATED, now.simulated)];
        let (late, clock, due, id) = clocks.into_iter().filter_map(lateness).max()?;
        self.queues[clock].pop_first();
        let entry = self.timers.get_mut(&id)?;
        let period = entry.options.period;
        if entry.options.is_once {
            self.timers.remove(&id);
            return Some((id, true));
        }
        // A tick that is a whole period late starts a new phase, so the next one does not follow at once.
        let next = if late < period { due } else { due + late }.saturating_add(period);
        entry.due = Some((clock, next));
        self.queues[clock].insert((next, id));
        Some((id, false))
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.queues.iter().all(BTreeSet::is_empty)
    }

    /// The next steady tick and the next simulated one.
    pub(crate) fn next_deadlines(&self) -> [Option<Duration>; 2] {
        self.queues
            .each_ref()
            .map(|queue| queue.first().map(|&(due, _)| due))
    }
}
