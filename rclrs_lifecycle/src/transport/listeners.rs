//! Wakes whoever has asked to hear of something, for as long as they care.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Wake;

#[derive(Default)]
pub(crate) struct Listeners(Mutex<Vec<Weak<dyn Fn() + Send + Sync>>>);

impl Listeners {
    /// Calls `wake` at every announcement, for as long as the caller keeps it.
    pub(crate) fn listen(&self, wake: &Wake) {
        let mut listeners = self.0.lock();
        if listeners.len() == listeners.capacity() {
            listeners.retain(|listener| listener.strong_count() > 0);
        }
        listeners.push(Arc::downgrade(wake));
    }

    pub(crate) fn announce(&self) {
        self.0
            .lock()
            .retain(|listener| listener.upgrade().map(|wake| wake()).is_some());
    }
}
