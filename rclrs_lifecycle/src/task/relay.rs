//! Runs tasks that replace each other one at a time, so that two never steer at once and a flood of them
//! takes one thread.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{Job, StopToken, Supervisor};
use crate::transport::{Alarm, Lane};

/// How long a replaced task may keep its successor waiting: as long as Nav2 gives one at deactivation.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Relay {
    supervisor: Arc<Supervisor>,
    lane: Lane,
    baton: Mutex<Baton>,
}

#[derive(Default)]
struct Baton {
    running: Option<(String, StopToken)>,
    next: Option<Job>,
    grace: Option<Alarm>,
}

impl Baton {
    fn pass(&mut self) -> Option<Job> {
        let next = self.next.take();
        self.running = next
            .as_ref()
            .map(|job| (job.name.clone(), job.stop.clone()));
        self.grace = None;
        next
    }

    fn is_held_by(&self, task: &StopToken) -> bool {
        self.running
            .as_ref()
            .is_some_and(|(_, running)| running.is_same(task))
    }
}

impl Relay {
    pub(crate) fn new(supervisor: &Arc<Supervisor>, lane: &Lane) -> Arc<Self> {
        Arc::new(Self {
            supervisor: Arc::clone(supervisor),
            lane: lane.clone(),
            baton: Mutex::default(),
        })
    }

    /// Silences the running task at once, for a successor that is no task and so does not wait for it.
    pub(crate) fn clear(self: &Arc<Self>) {
        self.replace(None);
        let running = self.baton.lock().running.clone();
        running.inspect(|(_, stop)| stop.revoke());
    }

    /// Runs `next` when the running task, which the caller has stopped, returns or has had its time.
    pub(crate) fn replace(self: &Arc<Self>, next: Option<Job>) {
        let mut baton = self.baton.lock();
        let superseded = std::mem::replace(&mut baton.next, next);
        let mut first = None;
        match &baton.running {
            None => first = baton.pass(),
            Some((_, running)) if baton.grace.is_none() => {
                let (relay, late) = (Arc::clone(self), running.clone());
                let deadline = self.lane.platform().deadline(GRACE);
                baton.grace = Some(self.lane.post_at(deadline, move || relay.abandon(&late)));
            }
            Some(_) => {}
        }
        drop(baton);
        drop(superseded);
        self.start(first);
    }

    fn start(self: &Arc<Self>, job: Option<Job>) {
        let Some(job) = job else { return };
        let relay = Arc::clone(self);
        self.supervisor.start_chain(job, move |ended| {
            let mut baton = relay.baton.lock();
            baton.is_held_by(ended).then(|| baton.pass())?
        });
    }

    fn abandon(self: &Arc<Self>, late: &StopToken) {
        let mut baton = self.baton.lock();
        if !baton.is_held_by(late) {
            return;
        }
        late.revoke();
        let (name, next) = (baton.running.take().map(|(name, _)| name), baton.pass());
        drop(baton);
        self.supervisor.logger.warn(format_args!(
            "{} has not returned {GRACE:?} after a newer goal came, so it is silenced and left behind; look at its stop token more often",
            name.unwrap_or_default()
        ));
        self.start(next);
    }
}
