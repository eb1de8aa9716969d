//! Blocks a hook, callback or task until a deadline, unless its node or task is ending.
//!
//! Each of the library's threads [plays](Waiter::play) a [`Waiter`], so that a wait is cut short
//! wherever it is made, also in [`Pending::wait`](crate::Pending::wait).

mod context;
mod verbs;

use std::{
    cell::RefCell,
    sync::{Arc, OnceLock},
    task::Waker,
    time::Duration,
};

pub(crate) use self::verbs::Waits;
use crate::{
    control::Control,
    transport::{Bell, Platform},
    Error,
};

/// How long each teardown hook can still wait after a signal: its stop request must get through, and
/// launch sends a second signal after 5 s.
const TEARDOWN_GRACE: Duration = Duration::from_secs(2);

/// Why a wait was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Interruption {
    /// A signal came, or the runtime was shut down.
    #[error("the process is shutting down")]
    Signal,
    /// The node is on its way to error processing.
    #[error("the node has a fault")]
    Fault,
    /// The waiting task has been asked to stop.
    #[error("the task has been stopped")]
    Stopped,
    /// Only the waiting thread could have delivered the result.
    #[error("a node cannot block on work for its own thread")]
    OwnThread,
}

impl Interruption {
    /// Whether `error` only says that a wait ended because its node or task is ending.
    pub(crate) fn explains(error: &Error) -> bool {
        let mut interruptions = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<Self>());
        interruptions.any(|&interruption| interruption != Self::OwnThread)
    }
}

/// Why a wait ended without what it was for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// The deadline passed.
    #[error("timeout after {waited:?} of waiting for {what}")]
    TimedOut {
        /// What was waited for, and what stood in its way if that is known.
        what: String,
        /// The wait's timeout.
        waited: Duration,
    },
    /// The wait ended before its deadline.
    #[error("the wait was cut short")]
    Interrupted(#[from] Interruption),
}

/// The code on one thread, as far as waits care.
pub(crate) struct Waiter {
    bell: Arc<Bell>,
    interruption: Box<dyn Fn() -> Option<Interruption> + Send + Sync>,
    grace: Duration,
    /// When the grace ends, once a wait has seen the interruption.
    cut_at: OnceLock<Duration>,
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Waiter>>> = const { RefCell::new(None) };
}

impl Waiter {
    /// `bell` is the thread's own, and must ring whenever `interruption` starts to give a reason.
    pub(crate) fn new(
        bell: &Arc<Bell>,
        interruption: impl Fn() -> Option<Interruption> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::with_grace(bell, Duration::ZERO, interruption)
    }

    fn with_grace(
        bell: &Arc<Bell>,
        grace: Duration,
        interruption: impl Fn() -> Option<Interruption> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            bell: Arc::clone(bell),
            interruption: Box::new(interruption),
            grace,
            cut_at: OnceLock::new(),
        })
    }

    /// For a node's callbacks, and the hooks that bring it up.
    pub(crate) fn for_node(control: &Arc<Control>) -> Arc<Self> {
        let node = Arc::clone(control);
        Self::new(&control.bell, move || {
            let signal = node.is_stopping().then_some(Interruption::Signal);
            signal.or_else(|| node.has_cause().then_some(Interruption::Fault))
        })
    }

    /// For one teardown hook. It is the answer to a fault, so a fault does not cut it short.
    pub(crate) fn for_teardown(control: &Arc<Control>) -> Arc<Self> {
        let node = Arc::clone(control);
        Self::with_grace(&control.bell, TEARDOWN_GRACE, move || {
            node.is_stopping().then_some(Interruption::Signal)
        })
    }

    /// Runs `body`, and has every wait that it makes on this thread obey this waiter.
    pub(crate) fn play<T>(self: Arc<Self>, body: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Waiter>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with_borrow_mut(|current| std::mem::swap(current, &mut self.0));
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self)));
        body()
    }

    fn current() -> Option<Arc<Self>> {
        CURRENT
            .try_with(|current| current.borrow().clone())
            .ok()
            .flatten()
    }

    /// Whether this is the thread that `bell` wakes.
    pub(crate) fn is_thread_of(bell: &Arc<Bell>) -> bool {
        Self::current().is_some_and(|waiter| Arc::ptr_eq(&waiter.bell, bell))
    }

    /// Polls after each wake until there is a value, or gives `None` at the steady time `deadline`.
    pub(crate) fn block_on<T>(
        platform: &dyn Platform,
        deadline: Option<Duration>,
        mut poll: impl FnMut(&Waker) -> Option<T>,
    ) -> Result<Option<T>, Interruption> {
        let waiter = Self::current().unwrap_or_else(|| Self::new(&Arc::default(), || None));
        let waker = Waker::from(Arc::clone(&waiter.bell));
        loop {
            if let Some(value) = poll(&waker) {
                return Ok(Some(value));
            }
            let now = platform.steady_now();
            let mut wake_at = deadline;
            if let Some(interruption) = (waiter.interruption)() {
                let cut_at = *waiter.cut_at.get_or_init(|| now + waiter.grace);
                if now >= cut_at {
                    return Err(interruption);
                }
                wake_at = Some(deadline.map_or(cut_at, |deadline| deadline.min(cut_at)));
            }
            if deadline.is_some_and(|deadline| now >= deadline) {
                return Ok(None);
            }
            platform.park(&waiter.bell, wake_at);
        }
    }
}
