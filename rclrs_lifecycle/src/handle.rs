//! How other threads reach a node.

use std::sync::Arc;

use anyhow::anyhow;

use crate::{
    context::EntityId,
    control::Control,
    gate::Revocation,
    pending::{pending, Pending},
    transport::Mailbox,
    Context, Error, Failure, FailureKind, LifecycleNode, Origin, Result, State, Status, Transition,
    TransitionError,
};

const STOPPED: &str = "the calling task has been stopped";

/// Code for the node's thread. It gets no value while the node has none.
pub(crate) type Job<N> = Box<dyn FnOnce(Option<&mut N>, &mut Context<N>) -> Result + Send>;

/// Work for the node's thread.
pub(crate) enum Event<N> {
    Ready(EntityId),
    /// Runs in any primary state, under this name. An `Err` leads to error processing.
    Job(&'static str, Job<N>),
}

/// Reaches a node from any thread or async task. Dropping it does not stop the node.
///
/// The node's own hooks and callbacks get an error if they block on what it returns.
pub struct NodeHandle<N> {
    pub(crate) control: Arc<Control>,
    pub(crate) mailbox: Arc<Mailbox<Event<N>>>,
}

impl<N> Clone for NodeHandle<N> {
    fn clone(&self) -> Self {
        Self {
            control: Arc::clone(&self.control),
            mailbox: Arc::clone(&self.mailbox),
        }
    }
}

impl<N> std::fmt::Debug for NodeHandle<N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.control.name(), self.control.state())
    }
}

impl<N: LifecycleNode> NodeHandle<N> {
    /// The namespace and the name, after remapping.
    pub fn fully_qualified_name(&self) -> &str {
        self.control.name()
    }

    /// The current state. This never waits.
    pub fn state(&self) -> State {
        self.control.state()
    }

    /// The state and what last went wrong, as on `~/lifecycle_status`.
    pub fn status(&self) -> Status {
        self.control.status()
    }

    /// Requests a transition, as `change_state` does. During another transition, or from a task that
    /// has been stopped, it is refused at once.
    pub fn request_transition(
        &self,
        transition: Transition,
    ) -> Pending<Result<(), TransitionError>> {
        let abandoned = self.control.error(
            State::Unknown,
            Failure::new(FailureKind::Busy, "its runtime ended first"),
        );
        let (promise, pending) = pending(self.control.lanes.io.platform(), Err(abandoned));
        if Revocation::current().has_happened() {
            let failure = Failure::new(FailureKind::NotAllowed, STOPPED);
            promise.keep(Err(self.control.error(self.state(), failure)));
        } else {
            self.control
                .request(transition.into(), Box::new(|result| promise.keep(result)));
        }
        let control = Arc::clone(&self.control);
        pending.interruptible(&self.control.bell, move |why| {
            let failure = Failure::new(
                FailureKind::Busy,
                format_args!("{transition} was requested, but not waited for"),
            );
            Err(TransitionError {
                interruption: Some(why),
                ..control.error(control.state(), failure)
            })
        })
    }

    /// Closes the gates now, and sends the node to error processing.
    ///
    /// An Unconfigured or Finalized node has nothing to stop, so there the fault is only logged and shown.
    pub fn raise_fault(&self, error: impl Into<Error>) {
        self.control.raise(Origin::Raised, error.into());
    }

    /// Runs `callback` on the node's thread, if the node is Active now and stays so until its turn comes.
    ///
    /// Its `Err` goes to the caller. Its panic leads to error processing.
    pub fn call<R: Send + 'static>(
        &self,
        callback: impl FnOnce(&mut N, &mut Context<N>) -> Result<R> + Send + 'static,
    ) -> Pending<Result<R>> {
        let (departures, asked_in) = (self.control.departure_count(), self.state());
        let revocation = Revocation::current();
        self.post("NodeHandle::call", move |node, ctx| {
            anyhow::ensure!(!revocation.has_happened(), STOPPED);
            match (node, asked_in, ctx.state()) {
                (Some(node), State::Active, State::Active) => {
                    anyhow::ensure!(
                        departures == ctx.control.departure_count(),
                        "{} has been deactivated since the call was made",
                        ctx.fully_qualified_name()
                    );
                    callback(node, ctx)
                }
                (_, State::Active, state) | (_, state, _) => Err(anyhow!(
                    "{} is {state}, not active",
                    ctx.fully_qualified_name()
                )),
            }
        })
    }

    /// Looks at the node's value on the node's thread, if it is Inactive or Active.
    pub fn inspect<R: Send + 'static>(
        &self,
        look: impl FnOnce(&N) -> R + Send + 'static,
    ) -> Pending<Result<R>> {
        self.post("NodeHandle::inspect", |node, ctx| {
            node.map(|node| look(node)).ok_or_else(|| {
                anyhow!(
                    "{} is {}, so it has no value",
                    ctx.fully_qualified_name(),
                    ctx.state()
                )
            })
        })
    }

    fn post<R: Send + 'static>(
        &self,
        name: &'static str,
        job: impl FnOnce(Option<&mut N>, &mut Context<N>) -> Result<R> + Send + 'static,
    ) -> Pending<Result<R>> {
        let abandoned = anyhow!("{} has ended, or the closure panicked", self.control.name());
        let (promise, pending) = pending(self.control.lanes.io.platform(), Err(abandoned));
        let job: Job<N> = Box::new(|node, ctx| {
            promise.keep(job(node, ctx));
            Ok(())
        });
        self.mailbox.post(Event::Job(name, job));
        pending.interruptible(&self.control.bell, |why| Err(why.into()))
    }
}
