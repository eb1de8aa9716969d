//! A thread of the library's own: it runs posted jobs, alarms and endpoint callbacks, one at a time.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    thread::JoinHandle,
    time::Duration,
};

use parking_lot::Mutex;

use super::{Actor, Bell, Listeners, Mailbox, Platform, Ready, Step, Wake};
use crate::{wait::Waiter, Result};

type Job = Box<dyn FnOnce() + Send>;
/// Does one piece of work and says whether there may be more.
type Poll = Box<dyn FnMut() -> bool + Send>;
type AlarmKey = (Duration, u64);

enum Event {
    Job(Job),
    /// Weak, so that the middleware's thread never drops the endpoint that is calling it.
    Ready(Weak<Source>),
}

struct Source {
    ready: Ready,
    poll: Mutex<Option<Poll>>,
}

#[derive(Default)]
struct Alarms {
    due: BTreeMap<AlarmKey, Job>,
    issued: u64,
    closed: bool,
}

#[derive(Clone)]
pub(crate) struct Lane(Arc<Shared>);

struct Shared {
    platform: Arc<dyn Platform>,
    mailbox: Arc<Mailbox<Event>>,
    waiter: Arc<Waiter>,
    alarms: Mutex<Alarms>,
    thread: Mutex<Option<JoinHandle<()>>>,
    closing: Listeners,
}

/// Keeps a subscription, service or listener of a [`PlainNode`](crate::plain::PlainNode) alive.
#[must_use = "dropping a registration ends it"]
pub struct Registration {
    _source: Arc<Source>,
}

/// A job that will run at a set time. Dropping the alarm cancels it.
#[must_use = "dropping an alarm cancels it; call `detach` to let it run"]
pub struct Alarm {
    lane: Weak<Shared>,
    key: AlarmKey,
}

impl Alarm {
    /// Lets the job run although nothing holds the alarm.
    pub fn detach(mut self) {
        self.lane = Weak::new();
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if let Some(lane) = self.lane.upgrade() {
            let job = lane.alarms.lock().due.remove(&self.key);
            drop(job);
        }
    }
}

impl Lane {
    pub(crate) fn spawn(platform: &Arc<dyn Platform>, name: &str) -> Result<Self> {
        let mailbox = Mailbox::new();
        let lane = Self(Arc::new(Shared {
            platform: Arc::clone(platform),
            waiter: Waiter::new(&mailbox.bell, || None),
            mailbox,
            alarms: Mutex::default(),
            thread: Mutex::new(None),
            closing: Listeners::default(),
        }));
        let actor = lane.clone();
        let bell = Arc::clone(&lane.0.mailbox.bell);
        *lane.0.thread.lock() = platform.spawn(name, bell, Box::new(|| Box::new(actor)))?;
        Ok(lane)
    }

    pub(crate) fn platform(&self) -> &Arc<dyn Platform> {
        &self.0.platform
    }

    pub(crate) fn bell(&self) -> &Arc<Bell> {
        &self.0.mailbox.bell
    }

    pub(crate) fn post(&self, job: impl FnOnce() + Send + 'static) {
        self.0.mailbox.post(Event::Job(Box::new(job)));
    }

    pub(crate) fn post_at(&self, deadline: Duration, job: impl FnOnce() + Send + 'static) -> Alarm {
        let mut alarms = self.0.alarms.lock();
        alarms.issued += 1;
        let key = (deadline, alarms.issued);
        let is_next = alarms
            .due
            .first_key_value()
            .is_none_or(|(next, _)| key < *next);
        if !alarms.closed {
            alarms.due.insert(key, Box::new(job));
        }
        drop(alarms);
        if is_next {
            self.0.mailbox.bell.ring();
        }
        Alarm {
            lane: Arc::downgrade(&self.0),
            key,
        }
    }

    /// Calls the closure that `make` returns after each wake, and again for as long as it returns true.
    pub(crate) fn register<P>(&self, make: impl FnOnce(Wake) -> Result<P>) -> Result<Registration>
    where
        P: FnMut() -> bool + Send + 'static,
    {
        let source = Arc::new_cyclic(|source: &Weak<Source>| {
            let source = source.clone();
            Source {
                ready: self.0.mailbox.ready(move || Event::Ready(source.clone())),
                poll: Mutex::new(None),
            }
        });
        let poll = make(Arc::clone(&source.ready.wake))?;
        *source.poll.lock() = Some(Box::new(poll));
        // A wake that came before the closure was in place did nothing.
        source.ready.raise();
        Ok(Registration { _source: source })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.mailbox.is_closed()
    }

    /// Calls `wake` once the lane is closed, if the caller still keeps it then.
    pub(crate) fn on_close(&self, wake: &Wake) {
        self.0.closing.listen(wake);
    }

    /// Drops all waiting work and ends the thread.
    pub(crate) fn close(&self) {
        self.0.mailbox.close();
        let alarms = std::mem::replace(
            &mut *self.0.alarms.lock(),
            Alarms {
                closed: true,
                ..Alarms::default()
            },
        );
        drop(alarms);
        self.0.closing.announce();
        let thread = self.0.thread.lock().take();
        if let Some(thread) =
            thread.filter(|thread| thread.thread().id() != std::thread::current().id())
        {
            let _ = thread.join();
        }
    }

    /// The job that is due, or else the time of the next one.
    fn due_alarm(&self) -> Result<Job, Option<Duration>> {
        let mut alarms = self.0.alarms.lock();
        let next = alarms.due.first_entry().ok_or(None)?;
        if next.key().0 <= self.0.platform.steady_now() {
            Ok(next.remove())
        } else {
            Err(Some(next.key().0))
        }
    }

    fn run_next(&self) -> Step {
        let event = self.0.mailbox.pop();
        let had_event = event.is_some();
        match event {
            Some(Event::Job(job)) => job(),
            Some(Event::Ready(source)) => {
                if let Some(source) = source.upgrade() {
                    source.ready.lower();
                    if source.poll.lock().as_mut().is_some_and(|poll| poll()) {
                        source.ready.raise();
                    }
                }
            }
            None if self.0.mailbox.is_closed() => return Step::Done,
            None => {}
        }
        match self.due_alarm() {
            Ok(job) => job(),
            Err(next) if !had_event => return Step::Idle(next),
            Err(_) => {}
        }
        Step::Again
    }
}

impl Actor for Lane {
    fn step(&mut self) -> Step {
        Arc::clone(&self.0.waiter).play(|| self.run_next())
    }
}
