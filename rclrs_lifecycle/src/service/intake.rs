//! Sends each request of a gated server straight to the thread that will answer it: the serving one
//! while it is open, and otherwise a lane that refuses, so that a refusal never waits for a hook.

use std::sync::{
    atomic::{AtomicBool, Ordering::SeqCst},
    Arc,
};

use parking_lot::Mutex;
use rosidl_runtime_rs::Service;

use crate::{
    gate::Gate,
    plain::{PlainNode, Registration},
    qos,
    transport::{Address, Lane, Respond, Server, Wake},
    Result,
};

/// Bounds what an opening refuses at once, so that a flood cannot hold it up.
const MOST_REFUSALS_AT_ONCE: usize = 10_000;

type Endpoint<S> = Arc<Mutex<Box<dyn Server<S>>>>;

pub(crate) struct Intake<S: Service> {
    /// Keeps the service in the graph. A clone that outlives the intake takes no requests.
    pub(crate) endpoint: Endpoint<S>,
    pub(crate) switch: Arc<Switch>,
    depth: usize,
    lane: Lane,
    refuse: Arc<dyn Fn(Respond<S>) + Send + Sync>,
    _refuser: Registration,
}

/// It keeps no endpoint in the graph.
pub(crate) struct Switch {
    is_open: AtomicBool,
    /// A fault closes this before the node's thread can close the switch.
    gate: Option<Arc<Gate>>,
    wake_server: Wake,
    wake_refuser: Wake,
}

impl Switch {
    fn is_serving(&self) -> bool {
        self.is_open.load(SeqCst) && self.gate.as_ref().is_none_or(|gate| gate.is_open())
    }

    fn route(&self) {
        match self.is_serving() {
            true => (self.wake_server)(),
            false => (self.wake_refuser)(),
        }
    }

    /// Has what is queued refused, and all that comes later.
    pub(crate) fn close(&self) {
        self.is_open.store(false, SeqCst);
        self.route();
    }
}

impl<S: Service> Intake<S> {
    /// Refuses on `node`'s lane. If `is_open`, it is so from the first, because a client that has been
    /// waiting sends its request at once.
    pub(crate) fn new(
        node: &PlainNode,
        at: &Address,
        (is_open, gate): (bool, Option<Arc<Gate>>),
        wake_server: Wake,
        refuse: impl Fn(Respond<S>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (refuse, mut made) = (Arc::new(refuse), None);
        let refuser = node.lane.register(|wake_refuser| {
            let switch = Arc::new(Switch {
                is_open: is_open.into(),
                gate,
                wake_server,
                wake_refuser,
            });
            let routing = Arc::clone(&switch);
            let server = node
                .identity
                .wire
                .server(at, Arc::new(move || routing.route()))?;
            let (endpoint, switch) = made.insert((Arc::new(Mutex::new(server)), switch)).clone();
            let refuse = Arc::clone(&refuse);
            Ok(move || take_unserved(&endpoint, &switch).map(&*refuse).is_some())
        })?;
        let (endpoint, switch) = made.expect("registering made the server");
        Ok(Self {
            endpoint,
            switch,
            depth: qos::depth(&at.qos).min(MOST_REFUSALS_AT_ONCE),
            lane: node.lane.clone(),
            refuse,
            _refuser: refuser,
        })
    }

    /// Refuses what came while it was closed, which must not run now.
    pub(crate) fn open(&self) {
        let mut endpoint = self.endpoint.lock();
        if !self.switch.is_open.load(SeqCst) {
            for (_, respond) in std::iter::from_fn(|| endpoint.take()).take(self.depth) {
                let refuse = Arc::clone(&self.refuse);
                self.lane.post(move || refuse(respond));
            }
        }
        self.switch.is_open.store(true, SeqCst);
        self.switch.route();
    }

    /// For the serving thread, while it is open.
    pub(crate) fn take(&self) -> Option<(S::Request, Respond<S>)> {
        self.endpoint.lock().take()
    }
}

fn take_unserved<S: Service>(endpoint: &Endpoint<S>, switch: &Switch) -> Option<Respond<S>> {
    let mut endpoint = endpoint.lock();
    if switch.is_serving() {
        (switch.wake_server)();
        return None;
    }
    endpoint.take().map(|(_, respond)| respond)
}
