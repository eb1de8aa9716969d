//! Service clients that call only while their node is Active or in a hook.

mod gated;

use std::{sync::Arc, task::Waker, time::Duration};

use rosidl_runtime_rs::Service;

pub(crate) use self::gated::{Calls, Gated};
use crate::{
    context::Entity, plain::PlainClient, service::deep, transport::waker, wait::Waiter, CallError,
    Context, EndpointOptions, LifecycleNode, Pending, Result, State, WaitError,
};

/// A gated client of one service. Clones are the same client, and work from any thread.
///
/// It leaves the graph when the last clone is dropped or when its scope ends, whichever comes first.
pub struct Client<S: Service>(Arc<Gated<PlainClient<S>>>);

impl<S: Service> Clone for Client<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S: Service> Client<S> {
    /// The fully qualified service.
    pub fn service(&self) -> &str {
        &self.0.name
    }

    /// Whether a server has been discovered.
    pub fn is_ready(&self) -> bool {
        self.0.get().is_ok_and(|client| client.is_ready())
    }

    /// Sends a request as soon as there is a server. `timeout` covers that wait and the response.
    ///
    /// A hook or a task can block on the result. A callback can too, but holds up the node meanwhile:
    /// [`Context::call_then`] does not.
    pub fn call(
        &self,
        request: S::Request,
        timeout: Duration,
    ) -> Pending<Result<S::Response, CallError>> {
        match &self.0.control {
            Some(node)
                if Waiter::is_thread_of(&node.bell)
                    && node.own_services.contains(self.service()) =>
            {
                self.0.refuse(CallError::OwnService {
                    service: self.service().into(),
                })
            }
            _ => self.send(request, timeout),
        }
    }

    fn send(
        &self,
        request: S::Request,
        timeout: Duration,
    ) -> Pending<Result<S::Response, CallError>> {
        match self.0.admit() {
            Ok((client, permit)) => client.call_if(permit, request, timeout),
            Err(refused) => self.0.refuse(refused),
        }
    }
}

/// One outcome on its way to the node's thread. It ends with that.
struct Then<T, F> {
    outcome: Pending<T>,
    waker: Waker,
    callback: Option<F>,
}

impl<N, T, F: FnOnce(&mut N, &mut Context<N>, T) -> Result> Entity<N> for Then<T, F> {
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        if let Some(outcome) = self.outcome.take_or_wake(&self.waker) {
            self.callback
                .take()
                .map_or(Ok(()), |callback| callback(node, ctx, outcome))?;
        }
        Ok(false)
    }

    fn is_finished(&self) -> bool {
        self.callback.is_none()
    }

    fn open(&mut self) -> usize {
        self.waker.wake_by_ref();
        0
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Creates a client that can call while the node is Active and in its hooks.
    pub fn create_client<'a, S: Service>(
        &mut self,
        options: impl Into<EndpointOptions<'a>>,
    ) -> Result<Client<S>> {
        let options = options.into();
        let client = self
            .control
            .lanes
            .io
            .create_client::<S>(deep(options.primitive))?;
        self.add_gated(client.service().into(), options.is_gated, client)
            .map(Client)
    }

    /// [Waits](Self::wait_until) until a client has discovered its server.
    pub fn wait_for_service<S: Service>(
        &self,
        client: &Client<S>,
        timeout: Duration,
    ) -> Result<(), WaitError> {
        self.wait_until(
            format_args!("the service {}", client.service()),
            timeout,
            || client.is_ready(),
        )
    }

    /// Makes a [call](Client::call), and later gives its outcome to `callback` on the node's thread.
    ///
    /// The callback has the client's gate and the current scope: after a call made while Active, it does
    /// not run if the node is deactivated first. An `Err` from it leads to error processing.
    ///
    /// # Errors
    /// [`CallError::Refused`] if the client is gated and the node Inactive, where the callback cannot run.
    pub fn call_then<S: Service>(
        &mut self,
        client: &Client<S>,
        request: S::Request,
        timeout: Duration,
        callback: impl FnOnce(&mut N, &mut Self, Result<S::Response, CallError>) -> Result + 'static,
    ) -> Result {
        if client.0.is_gated && self.state() == State::Inactive {
            let service = client.service().into();
            return Err(CallError::Refused { service }.into());
        }
        let kept = client.clone();
        let callback = move |node: &mut N, ctx: &mut Self, outcome| {
            // Until now the call has kept its client, which the caller need not.
            drop(kept);
            callback(node, ctx, outcome)
        };
        self.add_entity(
            format!("response of {}", client.service()),
            client.0.is_gated,
            |_, wake| {
                let waker = waker(wake);
                // The first dispatch leaves the waker with the outcome.
                waker.wake_by_ref();
                Ok(Then {
                    outcome: client.send(request, timeout),
                    waker,
                    callback: Some(callback),
                })
            },
        )
        .map(drop)
    }
}
