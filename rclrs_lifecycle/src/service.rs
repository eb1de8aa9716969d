//! Services whose handler runs only while their node is Active.
//!
//! A request goes straight to the thread that will answer it: the node's while the gate is open, and
//! otherwise the io thread, so that a refusal never waits for a hook.

use std::{
    collections::BTreeMap,
    sync::{
        atomic::{AtomicBool, Ordering::SeqCst},
        Arc,
    },
};

use parking_lot::Mutex;
use rclrs::{PrimitiveOptions, QoSHistoryPolicy};
use rosidl_runtime_rs::Service as ServiceType;

use crate::{
    context::{Entity, EntityId},
    control::Control,
    error::guarded,
    gate::Gate,
    plain::Registration,
    publisher::DELIVERY_TIME,
    qos,
    transport::{Respond, Server, Wake},
    Context, EndpointOptions, Failure, FailureKind, LifecycleNode, Result,
};

/// With the usual 10, a burst would overwrite requests or responses, and their callers would hear nothing.
pub(crate) const QUEUE_DEPTH: u32 = 100;
/// Bounds what an activation refuses at once, so that a flood cannot hold it up.
const MOST_REFUSALS_AT_ONCE: usize = 10_000;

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

/// Says which thread a request is for.
struct Switch {
    /// `None` for an ungated service.
    gate: Option<Arc<Gate>>,
    is_open: AtomicBool,
    wake_handler: Wake,
}

impl Switch {
    fn is_serving(&self) -> bool {
        self.gate
            .as_ref()
            .is_none_or(|gate| self.is_open.load(SeqCst) && gate.is_open())
    }
}

fn refuse<S: ServiceType>(respond: Respond<S>, refusal: &Option<S::Response>) {
    if let Some(refusal) = refusal {
        respond(refusal.clone());
    }
}

struct ServiceEntity<S: ServiceType, F> {
    name: String,
    control: Arc<Control>,
    server: Arc<Mutex<Box<dyn Server<S>>>>,
    depth: usize,
    switch: Arc<Switch>,
    handler: F,
    refuse: Refuse<S::Response>,
    while_closed: Option<S::Response>,
    wake_refuser: Wake,
    _refuser: Registration,
}

impl<N, S, F> Entity<N> for ServiceEntity<S, F>
where
    S: ServiceType,
    F: FnMut(&mut N, &mut Context<N>, S::Request) -> Result<S::Response>,
{
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        let Some((request, respond)) = self.server.lock().take() else {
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
                    let (io, server) =
                        (self.control.lanes.io.lane.clone(), Arc::clone(&self.server));
                    io.post(move || respond(refusal));
                    io.post_at(io.platform().deadline(DELIVERY_TIME), || drop(server))
                        .detach();
                }
                Err(error)
            }
        }
    }

    /// What is still queued came while the gate was closed, and must not run now.
    fn open(&mut self) -> usize {
        let mut server = self.server.lock();
        for (_, respond) in
            std::iter::from_fn(|| server.take()).take(self.depth.min(MOST_REFUSALS_AT_ONCE))
        {
            let refusal = self.while_closed.clone();
            self.control
                .lanes
                .io
                .post(move || refuse::<S>(respond, &refusal));
        }
        self.switch.is_open.store(true, SeqCst);
        0
    }

    fn close(&mut self) {
        self.switch.is_open.store(false, SeqCst);
        (self.wake_refuser)();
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
        self.add_entity(
            format!("service {}", at.resolved),
            options.is_gated,
            |_, wake_handler| {
                let switch = Arc::new(Switch {
                    gate: options.is_gated.then(|| Arc::clone(&control.gate)),
                    is_open: AtomicBool::new(false),
                    wake_handler,
                });
                let mut made = None;
                let refuser = control.lanes.io.lane.register(|wake_refuser| {
                    let (routing, refusing) = (Arc::clone(&switch), Arc::clone(&wake_refuser));
                    let route = move || {
                        if routing.is_serving() {
                            (routing.wake_handler)()
                        } else {
                            refusing()
                        }
                    };
                    let server = Arc::new(Mutex::new(
                        control
                            .lanes
                            .io
                            .identity
                            .wire
                            .server::<S>(&at, Arc::new(route))?,
                    ));
                    made = Some((Arc::clone(&server), wake_refuser));
                    let (switch, refusal) = (Arc::clone(&switch), while_closed.clone());
                    Ok(move || refuse_next(&server, &switch, &refusal))
                })?;
                let (server, wake_refuser) = made.expect("registering made the server");
                control.own_services.add(&at.resolved);
                Ok(ServiceEntity {
                    depth: qos::depth(&at.qos),
                    name: at.resolved,
                    control,
                    server,
                    switch,
                    handler,
                    refuse,
                    while_closed,
                    wake_refuser,
                    _refuser: refuser,
                })
            },
        )
        .map(Service)
    }

    /// Ends a service before its scope does.
    pub fn destroy_service(&mut self, service: Service) {
        self.entities.remove(service.0);
    }
}

/// Refuses one request, and says whether there may be more.
fn refuse_next<S: ServiceType>(
    server: &Mutex<Box<dyn Server<S>>>,
    switch: &Switch,
    refusal: &Option<S::Response>,
) -> bool {
    let mut server = server.lock();
    if switch.is_serving() {
        (switch.wake_handler)();
        return false;
    }
    let request = server.take();
    drop(server);
    request
        .map(|(_, respond)| refuse::<S>(respond, refusal))
        .is_some()
}
