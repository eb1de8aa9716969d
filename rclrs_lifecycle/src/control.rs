//! A node's state as all threads see it: admits transitions, and tells the world of each edge.
//!
//! No user code runs here, and the lock is never held while any does.

mod change_state;
mod services;
mod settings;
mod stall;

use std::{
    sync::{
        atomic::{AtomicBool, AtomicU64, AtomicU8, Ordering},
        Arc,
    },
    task::Waker,
};

use parking_lot::{Mutex, MutexGuard};
use rclrs::IntoPrimitiveOptions;
use ros_env::{diagnostic_msgs::msg::DiagnosticStatus, lifecycle_msgs::msg};

use self::stall::StallWatch;
pub(crate) use self::{change_state::Shortcut, services::serve, settings::Settings};
use crate::{
    gate::Gate,
    machine::{Machine, Request},
    plain::{PlainNode, PlainPublisher},
    qos::MismatchWatch,
    service::OwnServices,
    state::{Edge, Outcome},
    transport::{Bell, Lane, Listeners},
    Cause, Error, Failure, Logger, Origin, Result, State, Status, Transition, TransitionError,
};

/// Receives the end of a requested transition, once its final state is visible.
pub(crate) type Reply = Box<dyn FnOnce(Result<(), TransitionError>) + Send>;

/// One node on each of the library's threads.
pub(crate) struct Lanes {
    /// The lifecycle services. This node's own.
    pub(crate) control: PlainNode,
    /// Clients, parameter services, `/clock` and the graph. This node's own, because a reply can block.
    pub(crate) io: PlainNode,
    /// Heartbeats and the stall check, which never reply or log. Shared by the process.
    pub(crate) pulse: PlainNode,
    /// Shared by the process.
    pub(crate) mismatches: Arc<MismatchWatch>,
    pub(crate) actions: Mutex<Option<Lane>>,
}

impl Lanes {
    /// Action servers, started with the first. This node's own, because a reply to a client that has
    /// vanished holds its thread up.
    pub(crate) fn actions(&self) -> Result<PlainNode> {
        let mut lane = self.actions.lock();
        Ok(self.io.on(match &*lane {
            Some(lane) => lane,
            None => lane.insert(Lane::spawn(self.io.platform(), "actions")?),
        }))
    }
}

pub(crate) struct Control {
    pub(crate) lanes: Lanes,
    pub(crate) settings: Settings,
    pub(crate) gate: Arc<Gate>,
    pub(crate) stall: StallWatch,
    /// Announces that the node has left Active, under the state's lock and on any thread.
    pub(crate) departures: Listeners,
    pub(crate) own_services: OwnServices,
    #[cfg(feature = "bond")]
    pub(crate) bond: Arc<crate::bond::Bond>,
    /// Wakes the node's thread.
    pub(crate) bell: Arc<Bell>,
    /// Woken when the node is Finalized, has ended or is given up.
    host: Waker,
    state: AtomicU8,
    departure_count: AtomicU64,
    is_stopping: AtomicBool,
    exit: Mutex<Option<Exit>>,
    events: PlainPublisher<msg::TransitionEvent>,
    statuses: PlainPublisher<DiagnosticStatus>,
    inner: Mutex<Inner>,
}

/// Why a node's thread does nothing any more, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Clean,
    TeardownFailed,
    /// A callback has stalled, and has not returned since.
    Stuck,
}

struct Inner {
    machine: Machine,
    /// The transition whose hooks the node's thread has yet to start.
    order: Option<Transition>,
    reply: Option<Reply>,
}

impl Control {
    pub(crate) fn new(lanes: Lanes, bell: Arc<Bell>, host: Waker) -> Result<Arc<Self>> {
        let settings = Settings::declare(&lanes.control)?;
        let control = Self {
            events: lanes.control.create_publisher("~/transition_event")?,
            statuses: lanes.control.create_publisher(
                format!("~/{}", Status::TOPIC)
                    .keep_last(1)
                    .transient_local(),
            )?,
            #[cfg(feature = "bond")]
            bond: crate::bond::Bond::new(&lanes, settings.bond_heartbeat_period.clone())?,
            lanes,
            settings,
            gate: Arc::default(),
            stall: StallWatch::default(),
            departures: Listeners::default(),
            own_services: OwnServices::default(),
            bell,
            host,
            state: AtomicU8::new(State::Unconfigured.id()),
            departure_count: AtomicU64::new(0),
            is_stopping: AtomicBool::new(false),
            exit: Mutex::new(None),
            inner: Mutex::new(Inner {
                machine: Machine::new(),
                order: None,
                reply: None,
            }),
        };
        control.publish_status(&control.inner.lock());
        Ok(Arc::new(control))
    }

    pub(crate) fn name(&self) -> &str {
        self.lanes.control.fully_qualified_name()
    }

    pub(crate) fn logger(&self) -> &Logger {
        self.lanes.control.logger()
    }

    pub(crate) fn state(&self) -> State {
        State::from_id(self.state.load(Ordering::Acquire)).unwrap_or(State::Unknown)
    }

    /// How often the node has left Active, which tells one activation from the next.
    pub(crate) fn departure_count(&self) -> u64 {
        self.departure_count.load(Ordering::Acquire)
    }

    pub(crate) fn status(&self) -> Status {
        self.inner.lock().machine.status().clone()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Acquire)
    }

    /// Whether the running transition will end in error processing.
    pub(crate) fn has_cause(&self) -> bool {
        self.inner.lock().machine.has_cause()
    }

    /// Opens the gate, unless a fault has closed it for this transition.
    pub(crate) fn open_gate(&self) {
        let inner = self.inner.lock();
        if !inner.machine.has_cause() {
            self.gate.open();
        }
    }

    /// Starts a transition, or replies at once that it cannot.
    pub(crate) fn request(self: &Arc<Self>, request: Request, reply: Reply) {
        let mut inner = self.inner.lock();
        match inner.machine.begin(request) {
            Ok(begun) => {
                inner.reply = Some(reply);
                self.begin(&mut inner, begun);
            }
            Err(rejection) => {
                self.publish_status(&inner);
                let error = self.error(inner.machine.state(), rejection);
                drop(inner);
                let line = error.failure.to_string();
                reply(Err(error));
                self.logger().warn(line);
            }
        }
    }

    /// Sends the node to error processing: now if it is at rest, or else when its hook returns.
    pub(crate) fn raise(self: &Arc<Self>, origin: Origin, error: Error) {
        let line = format!("{origin}: {error:#}");
        let mut inner = self.inner.lock();
        self.gate.close();
        match inner.machine.raise(origin, error) {
            Some(begun) => self.begin(&mut inner, begun),
            None => self.publish_status(&inner),
        }
        drop(inner);
        // Cuts short a wait in the hook that is running.
        self.bell.ring();
        self.logger().error(line);
    }

    /// Takes the node to Finalized as soon as it is at rest, and then ends its thread.
    pub(crate) fn stop(self: &Arc<Self>) {
        let mut inner = self.inner.lock();
        self.is_stopping.store(true, Ordering::Release);
        self.shut_down_if_stopping(&mut inner);
        self.bell.ring();
    }

    pub(crate) fn take_order(&self) -> Option<Transition> {
        self.inner.lock().order.take()
    }

    /// Ends the running transition, or returns the cause if it leads to error processing instead.
    pub(crate) fn conclude(self: &Arc<Self>, result: Result<(), Failure>) -> Option<Cause> {
        let mut inner = self.inner.lock();
        let (edge, cause) = inner.machine.conclude(result);
        self.enter(edge);
        match cause {
            Some(_) => self.publish_status(&inner),
            None => self.come_to_rest(inner),
        }
        cause
    }

    pub(crate) fn conclude_error_processing(self: &Arc<Self>, outcome: Outcome) {
        let mut inner = self.inner.lock();
        self.enter(inner.machine.conclude_error_processing(outcome));
        self.come_to_rest(inner);
    }

    pub(crate) fn exit(&self) -> Option<Exit> {
        *self.exit.lock()
    }

    pub(crate) fn set_exit(&self, exit: Option<Exit>) {
        *self.exit.lock() = exit;
        self.host.wake_by_ref();
    }

    pub(crate) fn error(&self, state: State, failure: Failure) -> TransitionError {
        TransitionError {
            node: self.name().into(),
            state,
            failure,
            interruption: None,
        }
    }

    fn begin(self: &Arc<Self>, inner: &mut Inner, (transition, edge): (Transition, Edge)) {
        inner.order = Some(transition);
        self.enter(edge);
        self.publish_status(inner);
    }

    fn come_to_rest(self: &Arc<Self>, mut inner: MutexGuard<Inner>) {
        let status = inner.machine.status();
        let state = status.state;
        let failure = status
            .failure
            .as_ref()
            .filter(|_| !status.recovered)
            .cloned();
        // The reason for a failure goes out before the reply, but a plain success need not delay it.
        if failure.is_some() {
            self.publish_status(&inner);
        }
        let reply = inner.reply.take();
        self.shut_down_if_stopping(&mut inner);
        drop(inner);
        if let Some(reply) = reply {
            reply(
                failure
                    .clone()
                    .map_or(Ok(()), |failure| Err(self.error(state, failure))),
            );
        }
        match failure {
            None => {
                self.publish_status(&self.inner.lock());
                self.logger().info(state);
            }
            Some(failure) => self
                .logger()
                .error(format_args!("{state} after a failure: {failure}")),
        }
    }

    fn shut_down_if_stopping(self: &Arc<Self>, inner: &mut Inner) {
        if self.is_stopping()
            && Transition::Shutdown
                .id_from(inner.machine.state())
                .is_some()
        {
            if let Ok(begun) = inner.machine.begin(Transition::Shutdown.into()) {
                self.begin(inner, begun);
            }
        }
    }

    /// Called under the lock, which keeps events in order. A failed publish never stops a transition.
    fn enter(self: &Arc<Self>, edge: Edge) {
        self.state.store(edge.goal.id(), Ordering::Release);
        if edge.start == State::Active {
            self.departure_count.fetch_add(1, Ordering::AcqRel);
            self.departures.announce();
        }
        self.bell.ring();
        self.report(
            self.events
                .publish(edge.event(self.lanes.control.system_now())),
        );
        if edge.goal.is_primary() {
            self.watch_for_stalls();
        }
        if edge.goal == State::Finalized {
            self.host.wake_by_ref();
        }
        #[cfg(feature = "bond")]
        self.report(self.bond.follow(edge));
    }

    fn publish_status(&self, inner: &Inner) {
        self.report(
            self.statuses
                .publish(inner.machine.status().to_message(self.name())),
        );
    }

    fn report(&self, result: Result) {
        if let Err(error) = result {
            self.logger().error(format_args!("{error:#}"));
        }
    }
}
