//! Services whose handler runs only while their node is Active.

mod intake;

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use rclrs::{PrimitiveOptions, QoSHistoryPolicy};
use rosidl_runtime_rs::Service as ServiceType;

pub(crate) use self::intake::Intake;
use crate::{
    context::{Entity, EntityId},
    control::Control,
    error::guarded,
    publisher::DELIVERY_TIME,
    transport::Respond,
    Context, EndpointOptions, Failure, FailureKind, LifecycleNode, Result,
};

/// With the usual 10, a burst would overwrite requests or responses, and their callers would hear nothing.
pub(crate) const QUEUE_DEPTH: u32 = 100;

/// Gives a service or client a deep queue, unless its author chose one.
pub(crate) fn deep(mut options: PrimitiveOptions) -> PrimitiveOptions {
    options
        .history
        .get_or_insert(QoSHistoryPolicy::KeepLast { depth: QUEUE_DEPTH });
    options
}

/// Names a service, for [`Context::destroy_service`]. Dropping it changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Service(EntityId);

/// What a caller gets when the node is not Active, or when the handler fails.
///
/// There is no default, because a default response often reads as success.
pub struct Refuse<R>(Option<Box<dyn Fn(String) -> R>>);

impl<R> Refuse<R> {
    /// The response that `refusal` makes of the reason. For a closed gate it is made once, in advance.
    pub fn with(refusal: impl Fn(String) -> R + 'static) -> Self {
        Self(Some(Box::new(refusal)))
    }

    /// No response, for a type that cannot say no. The caller waits until its own deadline.
    pub fn silently() -> Self {
        Self(None)
    }

    fn response(&self, reason: String) -> Option<R> {
        self.0.as_ref().map(|refusal| refusal(reason))
    }
}

/// The names of the services that a node's own thread answers, each with how many times.
#[derive(Default)]
pub(crate) struct OwnServices(Mutex<BTreeMap<String, usize>>);

impl OwnServices {
    pub(crate) fn contains(&self, service: &str) -> bool {
        self.0.lock().contains_key(service)
    }

    pub(crate) fn add(&self, service: &str) {
        *self.0.lock().entry(service.into()).or_default() += 1;
    }

    pub(crate) fn remove(&self, service: &str) {
        let mut counts = self.0.lock();
        if let Some(count) = counts.remove(service).filter(|&count| count > 1) {
            counts.insert(service.into(), count - 1);
        }
    }
}

struct ServiceEntity<S: ServiceType, F> {
    name: String,
    control: Arc<Control>,
    intake: Intake<S>,
    handler: F,
    refuse: Refuse<S::Response>,
}

impl<N, S, F> Entity<N> for ServiceEntity<S, F>
where
    S: ServiceType,
    F: FnMut(&mut N, &mut Context<N>, S::Request) -> Result<S::Response>,
{
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        let Some((request, respond)) = self.intake.take() else {
            return Ok(false);
        };
        match guarded(|| (self.handler)(node, ctx, request)) {
            Ok(response) => {
                respond(response);
                Ok(true)
            }
            Err(error) => {
                let failure = Failure::new(
                    FailureKind::Error,
                    format_args!("{} failed: {error:#}", self.name),
                );
                if let Some(refusal) = self.refuse.response(failure.reason) {
                    // From the io thread, because a reply can block and the node must stop now. The
                    // server outlasts the cleanup that follows, or the reply would end with it.
                    let (io, server) = (
                        self.control.lanes.io.lane.clone(),
                        Arc::clone(&self.intake.endpoint),
                    );
                    io.post(move || respond(refusal));
                    io.post_at(io.platform().deadline(DELIVERY_TIME), || drop(server))
                        .detach();
                }
                Err(error)
            }
        }
    }

    fn open(&mut self) -> usize {
        self.intake.open();
        0
    }

    fn close(&mut self) {
        self.intake.switch.close();
    }
}

impl<S: ServiceType, F> Drop for ServiceEntity<S, F> {
    fn drop(&mut self) {
        self.control.own_services.remove(&self.name);
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Answers each request that arrives while the node is Active with what `handler` returns.
    ///
    /// Any other request gets `refuse` at once, and never reaches the handler. An `Err` from the handler
    /// leads to error processing, and its caller gets `refuse` too; so answer a bad request with `Ok`.
    /// An ungated service also answers while Inactive, and its requests wait for a running hook.
    pub fn create_service<'a, S: ServiceType>(
        &mut self,
        options: impl Into<EndpointOptions<'a>>,
        refuse: Refuse<S::Response>,
        handler: impl FnMut(&mut N, &mut Self, S::Request) -> Result<S::Response> + 'static,
    ) -> Result<Service> {
        let (options, control) = (options.into(), Arc::clone(&self.control));
        let at = control.lanes.io.service_address(deep(options.primitive))?;
        let while_closed = refuse.response(format!("{} is not active", control.name()));
        let refuse_while_closed =
            move |respond: Respond<S>| while_closed.clone().map_or((), respond);
        let name = format!("service {}", at.resolved);
        self.add_entity(name, options.is_gated, |ctx, wake| {
            let gating = match options.is_gated {
                true => (ctx.entities.is_open, Some(Arc::clone(&control.gate))),
                false => (true, None),
            };
            let intake =
                Intake::<S>::new(&control.lanes.io, &at, gating, wake, refuse_while_closed)?;
            control.own_services.add(&at.resolved);
            Ok(ServiceEntity {
                name: at.resolved,
                control,
                intake,
                handler,
                refuse,
            })
        })
        .map(Service)
    }

    /// Ends a service before its scope does.
    pub fn destroy_service(&mut self, service: Service) {
        self.entities.remove(service.0);
    }
}
