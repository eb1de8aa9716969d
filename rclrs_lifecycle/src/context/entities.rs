//! What a node has created, and the opening, closing and ending of it all.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Weak},
};

use crate::{
    error::guarded,
    handle::Event,
    parameter::ParameterScope as Scope,
    publisher::{Lingering, Managed},
    timer::{Now, Schedule},
    transport::{Lane, Ready, Wake},
    Context, LifecycleNode, Result,
};

/// Numbered in the order of creation, and never reused.
pub(crate) type EntityId = u64;

/// Something that runs user code on the node's thread.
///
/// `open` and `close` alternate, and are called on gated entities only.
pub(crate) trait Entity<N> {
    /// Runs at most one callback, and says whether there may be more. Called after a wake, if the gate allows.
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool>;

    /// Called after a wake in place of `dispatch` if the gate is closed. Says whether there may be more.
    fn while_closed(&mut self) -> bool {
        false
    }

    /// Called after `on_activate`, before the node is Active. Returns how many times to dispatch it
    /// before any other callback runs.
    fn open(&mut self) -> usize {
        0
    }

    /// Called before the publishers are drained and `on_deactivate` runs.
    fn close(&mut self) {}

    /// False if closing ends it for good, so that the node cannot go back to Active as if nothing had happened.
    fn can_reopen(&self) -> bool {
        true
    }

    /// Asked after each dispatch. If true, it is dropped.
    fn is_finished(&self) -> bool {
        false
    }
}

pub(crate) struct Slot<N> {
    /// `None` while it is being dispatched.
    pub(crate) entity: Option<Box<dyn Entity<N>>>,
    /// What the log calls it.
    pub(crate) name: Arc<str>,
    pub(crate) is_gated: bool,
    pub(crate) ready: Ready,
    scope: Scope,
}

pub(crate) struct Entities<N> {
    pub(crate) slots: BTreeMap<EntityId, Slot<N>>,
    pub(crate) timers: Schedule,
    /// The dispatches that are owed first after an activation.
    pub(crate) backlog: VecDeque<EntityId>,
    pub(super) lingering: Arc<Lingering>,
    publishers: Vec<(Scope, Weak<dyn Managed>)>,
    issued: EntityId,
    pub(crate) is_open: bool,
}

impl<N> Entities<N> {
    pub(super) fn new(io: &Lane) -> Self {
        Self {
            slots: BTreeMap::new(),
            timers: Schedule::default(),
            backlog: VecDeque::new(),
            lingering: Lingering::new(io),
            publishers: Vec::new(),
            issued: 0,
            is_open: false,
        }
    }

    /// The id that the next entity will get.
    pub(crate) fn next_id(&self) -> EntityId {
        self.issued + 1
    }

    pub(crate) fn remove(&mut self, id: EntityId) {
        self.timers.remove(id);
        self.slots.remove(&id);
    }

    pub(crate) fn can_reopen(&mut self) -> bool {
        Self::gated(&mut self.slots).all(|(_, entity)| entity.can_reopen())
    }

    pub(super) fn add_publisher(&mut self, scope: Scope, publisher: Weak<dyn Managed>) {
        if self.publishers.len() == self.publishers.capacity() {
            self.publishers
                .retain(|(_, publisher)| publisher.strong_count() > 0);
        }
        self.publishers.push((scope, publisher));
    }

    fn publishers(&self) -> impl Iterator<Item = Arc<dyn Managed>> + '_ {
        self.publishers
            .iter()
            .filter_map(|(_, publisher)| publisher.upgrade())
    }

    fn gated(
        slots: &mut BTreeMap<EntityId, Slot<N>>,
    ) -> impl Iterator<Item = (EntityId, &mut Box<dyn Entity<N>>)> {
        slots
            .iter_mut()
            .filter(|(_, slot)| slot.is_gated)
            .filter_map(|(&id, slot)| Some((id, slot.entity.as_mut()?)))
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Adds what `make` returns, in the current scope. Calling the wake, from any thread, has it dispatched.
    pub(crate) fn add_entity<E: Entity<N> + 'static>(
        &mut self,
        name: String,
        is_gated: bool,
        make: impl FnOnce(&mut Self, Wake) -> Result<E>,
    ) -> Result<EntityId> {
        self.entities.issued += 1;
        let id = self.entities.issued;
        let ready = self.mailbox.ready(move || Event::Ready(id));
        let mut entity = make(self, Arc::clone(&ready.wake))?;
        if is_gated && self.entities.is_open && entity.open() > 0 {
            ready.raise();
        }
        let slot = Slot {
            entity: Some(Box::new(entity)),
            name: name.into(),
            is_gated,
            ready,
            scope: self.scope,
        };
        self.entities.slots.insert(id, slot);
        Ok(id)
    }

    pub(crate) fn timer_clocks(&self) -> Now {
        Now {
            steady: self.clock.steady_now(),
            simulated: self.clock.simulated_now(),
        }
    }

    pub(crate) fn open_publishers(&mut self) -> Result {
        self.control.open_gate();
        self.entities
            .publishers()
            .try_for_each(|publisher| publisher.send_held())
    }

    pub(crate) fn open_entities(&mut self) {
        let entities = &mut self.entities;
        entities.is_open = true;
        for (id, entity) in Entities::gated(&mut entities.slots) {
            entities
                .backlog
                .extend(std::iter::repeat_n(id, entity.open()));
        }
        let now = self.timer_clocks();
        self.entities.timers.set_open(true, now);
    }

    /// When this returns, no other thread is publishing through a gate, and none will.
    pub(crate) fn close(&mut self) {
        self.control.gate.close();
        if std::mem::take(&mut self.entities.is_open) {
            let now = self.timer_clocks();
            self.entities.timers.set_open(false, now);
            self.entities.backlog.clear();
        }
        // Also if they never opened: an `on_activate` that failed may have sent calls and goals.
        Entities::gated(&mut self.entities.slots).for_each(|(_, entity)| entity.close());
        self.entities
            .publishers()
            .for_each(|publisher| publisher.drain());
    }

    /// Drops what was created in a scope. That runs the destructors of the user's closures.
    pub(crate) fn end_scope(&mut self, scope: Scope) -> Result {
        self.entities.publishers.retain(|(own, publisher)| {
            if let Some(publisher) = publisher.upgrade().filter(|_| *own == scope) {
                publisher.retire();
            }
            *own != scope
        });
        let ended: Vec<_> = self
            .entities
            .slots
            .iter()
            .filter(|(_, slot)| slot.scope == scope)
            .map(|(&id, _)| id)
            .collect();
        let mut result = self.end_parameter_scope(scope);
        for id in ended.into_iter().rev() {
            result = result.and(guarded(|| {
                self.entities.remove(id);
                Ok(())
            }));
        }
        result
    }
}
