//! What `/parameter_events` is yet to hear of.

use std::sync::Arc;

use super::ParameterValue;

#[derive(Default)]
pub(super) struct Event {
    pub(super) is_declaration: bool,
    pub(super) new: Vec<(Arc<str>, ParameterValue)>,
    pub(super) changed: Vec<(Arc<str>, ParameterValue)>,
    pub(super) deleted: Vec<(Arc<str>, ParameterValue)>,
}

#[derive(Default)]
pub(super) struct Events {
    pub(super) queue: Vec<Event>,
    /// Called when the queue is no longer empty. Without it, nothing is queued.
    pub(super) wake: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl Events {
    /// Declarations in a row share an event. No event names a parameter twice.
    pub(super) fn push(&mut self, event: Event) {
        let Some(wake) = &self.wake else { return };
        match self.queue.last_mut() {
            _ if event.new.is_empty() && event.changed.is_empty() && event.deleted.is_empty() => {}
            Some(last) if event.is_declaration && last.is_declaration => {
                last.new.extend(event.new);
            }
            _ => {
                self.queue.push(event);
                wake();
            }
        }
    }
}
