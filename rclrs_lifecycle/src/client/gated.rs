//! The gate and the scope of anything through which a node makes calls.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rosidl_runtime_rs::Service;

use crate::{
    context::Entity,
    control::Control,
    gate::{Passage, Revocation},
    handle::{Event, Job},
    pending::pending,
    plain::{Permit, PlainClient, PlainNode},
    CallError, Context, LifecycleNode, Pending, Result, State,
};

/// One or more clients. Clones are the same clients.
pub(crate) trait Calls: Clone + 'static {
    /// See [`PlainClient::withdraw`].
    fn withdraw(&self);
}

impl<S: Service> Calls for PlainClient<S> {
    fn withdraw(&self) {
        PlainClient::withdraw(self);
    }
}

pub(crate) struct Gated<T> {
    /// What errors call it.
    pub(crate) name: String,
    /// The node, on the thread that takes the responses.
    pub(crate) node: PlainNode,
    /// `None` for a plain node.
    pub(crate) control: Option<Arc<Control>>,
    pub(crate) is_gated: bool,
    /// `None` once the scope has ended.
    clients: Mutex<Option<T>>,
    /// Removes the tether, so that a node which makes a client for each call does not grow.
    on_drop: Option<Box<dyn Fn() + Send + Sync>>,
}

impl<T> Drop for Gated<T> {
    fn drop(&mut self) {
        self.on_drop.as_ref().inspect(|forget| forget());
    }
}

impl<T: Calls> Gated<T> {
    /// Without a gate or a scope.
    pub(crate) fn plain(node: &PlainNode, name: String, clients: T) -> Self {
        Self {
            name,
            node: node.clone(),
            control: None,
            is_gated: false,
            clients: Mutex::new(Some(clients)),
            on_drop: None,
        }
    }

    /// The clients, whatever the gate says.
    pub(crate) fn get(&self) -> Result<T, CallError> {
        self.clients.lock().clone().ok_or_else(|| CallError::NotSent {
            service: self.name.clone(),
            reason: "the client has ended: one made in on_configure lasts until cleanup, and one made later until deactivation".into(),
        })
    }

    /// The clients, if the code on this thread may start a call now.
    pub(crate) fn admit(&self) -> Result<(T, Permit), CallError> {
        let clients = self.get()?;
        let Some(control) = &self.control else {
            return Ok((clients, Permit::Always));
        };
        let permit = match control.gate.passage() {
            Passage::Open if self.is_gated => {
                Permit::WhileOpen(Arc::clone(&control.gate), Revocation::current())
            }
            Passage::LastWords if self.is_gated => {
                Permit::UntilReopened(Arc::clone(&control.gate), control.gate.openings())
            }
            Passage::Open | Passage::LastWords => Permit::Always,
            Passage::Closed if !self.is_gated || control.state() == State::Configuring => {
                Permit::Always
            }
            Passage::Closed | Passage::Revoked => {
                return Err(CallError::Refused {
                    service: self.name.clone(),
                })
            }
        };
        Ok((clients, permit))
    }

    /// The result of a call that was not made.
    pub(crate) fn refuse<R, E>(&self, error: E) -> Pending<Result<R, E>> {
        pending(self.node.platform(), Err(error)).1
    }
}

/// Runs no callback: it only follows the gate and the scope.
struct Tether<T>(Weak<Gated<T>>);

impl<N, T: Calls> Entity<N> for Tether<T> {
    fn dispatch(&mut self, _: &mut N, _: &mut Context<N>) -> Result<bool> {
        Ok(false)
    }

    fn close(&mut self) {
        if let Some(Ok(clients)) = self.0.upgrade().map(|gated| gated.get()) {
            clients.withdraw();
        }
    }
}

impl<T> Drop for Tether<T> {
    fn drop(&mut self) {
        let ended = self
            .0
            .upgrade()
            .and_then(|gated| gated.clients.lock().take());
        drop(ended);
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Gives clients that were made on the io thread this node's gate and the current scope.
    pub(crate) fn add_gated<T: Calls>(
        &mut self,
        name: String,
        is_gated: bool,
        clients: T,
    ) -> Result<Arc<Gated<T>>> {
        let (entity, id) = (format!("client {name}"), self.entities.next_id());
        let mailbox = Arc::clone(&self.mailbox);
        let forget = move || {
            let remove: Job<N> = Box::new(move |_, ctx| {
                ctx.entities.remove(id);
                Ok(())
            });
            mailbox.post(Event::Job("dropped client", remove));
        };
        let mut gated = Gated::plain(&self.control.lanes.io, name, clients);
        (gated.control, gated.is_gated) = (Some(Arc::clone(&self.control)), is_gated);
        gated.on_drop = Some(Box::new(forget));
        let gated = Arc::new(gated);
        self.add_entity(entity, is_gated, |_, _| Ok(Tether(Arc::downgrade(&gated))))?;
        Ok(gated)
    }
}
