//! The node's own thread: the only one that runs its hooks and callbacks.

mod hooks;

use std::sync::Arc;

use crate::{
    context::EntityId,
    control::{Exit, Shortcut},
    error::guarded,
    handle::Event,
    transport::{Actor, Step},
    wait::Waiter,
    Context, Interruption, LifecycleNode, Origin, Result, State,
};

pub(crate) struct Runner<N> {
    /// The user's value, from a successful `on_configure` to the end of cleanup.
    node: Option<N>,
    ctx: Context<N>,
    waiter: Arc<Waiter>,
    shortcut: Shortcut,
    owes_deactivate: bool,
    owes_cleanup: bool,
    exit: Exit,
    /// Timers and messages take turns, so that neither can starve the other.
    timers_first: bool,
}

impl<N: LifecycleNode> Runner<N> {
    pub(crate) fn new(ctx: Context<N>, shortcut: Shortcut) -> Self {
        Self {
            node: None,
            waiter: Waiter::for_node(&ctx.control),
            ctx,
            shortcut,
            owes_deactivate: false,
            owes_cleanup: false,
            exit: Exit::Clean,
            timers_first: true,
        }
    }

    /// Drops unread jobs and the resources. A panic there must not end other nodes' teardown.
    fn drop_leftovers(&mut self) {
        let mut drop_guarded = |leftover: &mut dyn FnMut()| {
            let dropped = guarded(|| {
                leftover();
                Ok(())
            });
            if let Err(error) = dropped {
                let line = format_args!("a destructor failed at the node's end: {error:#}");
                self.ctx.control.logger().error(line);
                self.exit = Exit::TeardownFailed;
            }
        };
        drop_guarded(&mut || self.ctx.mailbox.close());
        while !self.ctx.resources.is_empty() {
            drop_guarded(&mut || drop(self.ctx.resources.remove(0)));
        }
    }

    /// Runs user code outside a hook.
    fn run_callback<T>(
        &mut self,
        name: &Arc<str>,
        code: impl FnOnce(Option<&mut N>, &mut Context<N>) -> Result<T>,
    ) -> Option<T> {
        let control = Arc::clone(&self.ctx.control);
        let now = self.ctx.clock.steady_now();
        let result = control.watched(name, now, || {
            guarded(|| code(self.node.as_mut(), &mut self.ctx))
        });
        match result {
            // The node is on its way down already, and a Ctrl-C is no fault.
            Err(error)
                if Interruption::explains(&error)
                    && (control.is_stopping() || control.has_cause()) =>
            {
                None
            }
            result => result
                .map_err(|error| control.raise(Origin::Callback(name.to_string()), error))
                .ok(),
        }
    }

    fn dispatch(&mut self, id: EntityId, state: State, is_last_time: bool) {
        let Some(slot) = self.ctx.entities.slots.get_mut(&id) else {
            return;
        };
        slot.ready.lower();
        let Some(mut entity) = slot.entity.take() else {
            return;
        };
        let name = Arc::clone(&slot.name);
        let is_allowed = !slot.is_gated || state == State::Active;
        self.run_callback(&name, |node, ctx| {
            let result = guarded(|| match node {
                Some(node) if is_allowed => entity.dispatch(node, ctx),
                _ => Ok(entity.while_closed()),
            });
            match ctx.entities.slots.get_mut(&id) {
                Some(slot) if !is_last_time && !entity.is_finished() => {
                    slot.entity = Some(entity);
                    if matches!(result, Ok(true)) {
                        slot.ready.raise();
                    }
                }
                _ => ctx.entities.remove(id),
            }
            result
        });
    }

    fn run_timer(&mut self, state: State) -> bool {
        if self.ctx.entities.timers.is_idle() {
            return false;
        }
        let now = self.ctx.timer_clocks();
        let due = self.ctx.entities.timers.pop_due(now);
        due.map(|(id, is_last_tick)| self.dispatch(id, state, is_last_tick))
            .is_some()
    }

    fn run_event(&mut self, state: State) -> bool {
        match self.ctx.mailbox.pop() {
            Some(Event::Ready(id)) => self.dispatch(id, state, false),
            Some(Event::Job(name, job)) => drop(self.run_callback(&name.into(), job)),
            None => return false,
        }
        true
    }

    fn run_next_callback(&mut self, state: State) -> bool {
        if let Some(id) = self.ctx.entities.backlog.pop_front() {
            self.dispatch(id, state, false);
            return true;
        }
        self.timers_first = !self.timers_first;
        (self.timers_first && self.run_timer(state))
            || self.run_event(state)
            || (!self.timers_first && self.run_timer(state))
    }

    fn run_next(&mut self) -> Step {
        let state = self.ctx.control.state();
        if !state.is_primary() {
            if let Some(transition) = self.ctx.control.take_order() {
                self.run_transition(transition);
            }
            return Step::Again;
        }
        if state == State::Finalized && self.ctx.control.is_stopping() {
            self.drop_leftovers();
            self.ctx.control.set_exit(Some(self.exit));
            return Step::Done;
        }
        if let Some(transition) = self.ctx.requests.pop_front() {
            self.ctx.control.request(transition.into(), Box::new(drop));
            return Step::Again;
        }
        // A stall has closed the gate, and the change of state that follows will wake us.
        if state == State::Active && !self.ctx.control.gate.is_open() {
            return Step::Idle(None);
        }
        if self.run_next_callback(state) {
            return Step::Again;
        }
        let [steady, simulated] = self.ctx.entities.timers.next_deadlines();
        if self.ctx.clock.wake_at(simulated) {
            Step::Idle(steady)
        } else {
            Step::Again
        }
    }
}

impl<N: LifecycleNode> Actor for Runner<N> {
    fn step(&mut self) -> Step {
        self.shortcut.withdraw();
        let step = Arc::clone(&self.waiter).play(|| self.run_next());
        if let Step::Idle(_) = step {
            self.shortcut.offer();
        }
        step
    }
}
