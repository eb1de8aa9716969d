//! Decides whether a publish goes out.
//!
//! A flag alone would let a thread pass the check, be preempted, and publish after the stop command.
//! So each publisher asks while it holds its own lock, and whoever closes the gate then takes each of
//! those locks once.

use std::{
    cell::RefCell,
    sync::{
        atomic::{AtomicBool, AtomicU64, Ordering},
        Arc,
    },
};

/// What the code on this thread is, as far as gates care.
pub(crate) enum Role {
    Ordinary,
    /// A teardown hook of the node that has this gate.
    Teardown(*const Gate),
    /// A task, which falls silent for good once the flag is set.
    Revocable(Arc<AtomicBool>),
}

thread_local! {
    static ROLE: RefCell<Role> = const { RefCell::new(Role::Ordinary) };
}

/// Tells, later and on any thread, whether the task that left some work behind has been revoked.
#[derive(Clone)]
pub(crate) struct Revocation(Option<Arc<AtomicBool>>);

impl Revocation {
    /// Of the task on this thread. Without one, it never happens.
    pub(crate) fn current() -> Self {
        let flag = ROLE.try_with(|role| match &*role.borrow() {
            Role::Revocable(revoked) => Some(Arc::clone(revoked)),
            _ => None,
        });
        Self(flag.ok().flatten())
    }

    pub(crate) fn has_happened(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|revoked| revoked.load(Ordering::Acquire))
    }
}

impl Role {
    /// Runs `body` in this role.
    pub(crate) fn play<T>(self, body: impl FnOnce() -> T) -> T {
        struct Restore(Role);
        impl Drop for Restore {
            fn drop(&mut self) {
                ROLE.with_borrow_mut(|role| std::mem::swap(role, &mut self.0));
            }
        }
        let _restore = Restore(ROLE.replace(self));
        body()
    }
}

/// The gate's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passage {
    Open,
    /// Closed to all but the teardown hook that is asking.
    LastWords,
    Closed,
    Revoked,
}

#[derive(Default)]
pub(crate) struct Gate {
    open: AtomicBool,
    openings: AtomicU64,
}

impl Gate {
    pub(crate) fn open(&self) {
        self.openings.fetch_add(1, Ordering::AcqRel);
        self.open.store(true, Ordering::Release);
    }

    /// How often it has been opened.
    pub(crate) fn openings(&self) -> u64 {
        self.openings.load(Ordering::Acquire)
    }

    /// Never blocks. Publishes that have already passed may still be in flight.
    pub(crate) fn close(&self) {
        self.open.store(false, Ordering::Release);
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.load(Ordering::Acquire)
    }

    pub(crate) fn passage(&self) -> Passage {
        let by_role = ROLE.try_with(|role| match &*role.borrow() {
            Role::Teardown(gate) if std::ptr::eq(*gate, self) => Some(Passage::LastWords),
            Role::Revocable(revoked) if revoked.load(Ordering::Acquire) => Some(Passage::Revoked),
            _ => None,
        });
        by_role.ok().flatten().unwrap_or_else(|| {
            if self.is_open() {
                Passage::Open
            } else {
                Passage::Closed
            }
        })
    }
}
