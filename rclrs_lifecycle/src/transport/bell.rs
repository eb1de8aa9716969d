//! Wakes one sleeping thread. A ring is remembered until that thread has seen it.

use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc,
    },
    time::Instant,
};

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct Bell {
    rung: AtomicBool,
    sleep: Mutex<()>,
    woken: Condvar,
}

impl Bell {
    pub(crate) fn ring(&self) {
        if !self.rung.swap(true, Ordering::AcqRel) {
            // The sleeper is either before its check of `rung` or already waiting.
            drop(self.sleep.lock());
            self.woken.notify_one();
        }
    }

    /// Says whether the bell has rung since the last call, without sleeping.
    pub(crate) fn take(&self) -> bool {
        self.rung.load(Ordering::Relaxed) && self.rung.swap(false, Ordering::AcqRel)
    }

    pub(crate) fn wait(&self, deadline: Option<Instant>) {
        let mut sleep = self.sleep.lock();
        while !self.take() {
            match deadline {
                Some(deadline) if self.woken.wait_until(&mut sleep, deadline).timed_out() => return,
                Some(_) => {}
                None => self.woken.wait(&mut sleep),
            }
        }
    }
}

impl std::task::Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}
