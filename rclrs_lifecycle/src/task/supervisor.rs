//! Starts a node's tasks, and decides what their failures mean.

use std::sync::{Arc, Weak};

use anyhow::anyhow;

use super::StopToken;
use crate::{
    control::Control,
    error::guarded,
    plain::{Identity, PlainNode},
    transport::Lane,
    Clock, Error, Interruption, Logger, Origin, Result,
};

/// More tasks than this at once are tasks that never return, or a flood of goals.
const MOST_TASKS: usize = 256;

/// Holds nothing that keeps its node in the graph, because a task may never return.
pub(crate) struct Supervisor {
    identity: Weak<Identity>,
    lane: Lane,
    clock: Clock,
    pub(super) logger: Logger,
    /// Empty for a node without a lifecycle.
    control: Weak<Control>,
    /// Each running thread holds a clone.
    threads: Arc<()>,
}

/// A task that has not started.
pub(crate) struct Job {
    pub(super) name: String,
    pub(super) stop: StopToken,
    body: Box<dyn FnOnce(&Running) + Send>,
}

/// What the body of a [`Job`] runs the user's code with.
pub(crate) struct Running<'a> {
    supervisor: &'a Supervisor,
    name: &'a str,
    stop: &'a StopToken,
}

impl Job {
    /// If the token is stopped before the job's turn, `body` is only dropped.
    pub(crate) fn new(
        name: String,
        stop: StopToken,
        body: impl FnOnce(&Running) + Send + 'static,
    ) -> Self {
        let body = Box::new(body);
        Self { name, stop, body }
    }
}

impl Running<'_> {
    /// Gives `None` if `work` was stopped, or if it failed, which has then been reported.
    pub(crate) fn run<T>(&self, work: impl FnOnce(&StopToken) -> Result<T>) -> Option<T> {
        guarded(|| work(self.stop))
            .map_err(|error| self.fail(error))
            .ok()
    }

    fn fail(&self, error: Error) {
        if Interruption::explains(&error) && self.stop.peek().is_err() {
            return;
        }
        // The node has moved on, perhaps to another activation, which this must not end.
        if self.stop.is_revoked() {
            let line = format_args!("{} failed after it was stopped: {error:#}", self.name);
            return self.supervisor.logger.error(line);
        }
        self.supervisor.raise(self.name, error);
    }
}

impl Supervisor {
    pub(crate) fn new(node: &PlainNode, clock: Clock, control: Weak<Control>) -> Arc<Self> {
        Arc::new(Self {
            identity: Arc::downgrade(&node.identity),
            lane: node.lane.clone(),
            clock,
            logger: node.logger().clone(),
            control,
            threads: Arc::default(),
        })
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    /// `None` once the node has ended.
    pub(super) fn node(&self) -> Option<PlainNode> {
        let (identity, lane) = (self.identity.upgrade()?, self.lane.clone());
        Some(PlainNode { identity, lane })
    }

    /// A token that is revoked when the node next leaves Active.
    pub(crate) fn token(self: &Arc<Self>) -> StopToken {
        let token = StopToken::new(Arc::clone(self));
        if let Some(control) = self.control.upgrade() {
            token.revoke_at(&control.departures);
        }
        token
    }

    pub(crate) fn has_room(&self) -> bool {
        Arc::strong_count(&self.threads) <= MOST_TASKS
    }

    pub(crate) fn start(self: &Arc<Self>, job: Job) {
        self.start_chain(job, |_| None);
    }

    /// Runs `first`, and then on the same thread each job that `next` gives for the one that has ended.
    pub(super) fn start_chain(
        self: &Arc<Self>,
        first: Job,
        mut next: impl FnMut(&StopToken) -> Option<Job> + Send + 'static,
    ) {
        let name = first.name.clone();
        if !self.has_room() {
            let error = anyhow!("cannot start: {MOST_TASKS} tasks have not returned yet");
            return self.raise(&name, error);
        }
        let (supervisor, thread) = (Arc::clone(self), Arc::clone(&self.threads));
        let body = move || {
            let mut job = Some(first);
            while let Some(stop) = job.map(|job| supervisor.run(job)) {
                job = next(&stop);
            }
            drop(thread);
        };
        if let Err(error) = self.clock.platform().spawn_task(&name, Box::new(body)) {
            self.raise(&name, error);
        }
    }

    fn run(&self, Job { name, stop, body }: Job) -> StopToken {
        let running = Running {
            supervisor: self,
            name: &name,
            stop: &stop,
        };
        // Guarded as a whole, because dropping the body runs the user's destructors.
        stop.govern(|| {
            running.run(|stop| stop.peek().map(|()| body(&running)).map_err(Into::into))
        });
        stop
    }

    fn raise(&self, name: &str, error: Error) {
        match self.control.upgrade() {
            Some(control) => control.raise(Origin::Callback(name.into()), error),
            None => self.logger.error(format_args!("{name}: {error:#}")),
        }
    }
}
