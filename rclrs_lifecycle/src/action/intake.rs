//! Says which thread takes a server's goals: while it is open the one that decides on them, so that a
//! goal changes thread no more than it must, and otherwise the lane, which rejects them.

use std::sync::{
    atomic::{AtomicBool, Ordering::SeqCst},
    Arc,
};

use parking_lot::Mutex;
use rosidl_runtime_rs::{Action, Message};

use super::{
    ledger::Rejection,
    server::Server,
    wire::{ActionNames, SendGoal, SERVICE_DEPTH},
    GoalRequest,
};
use crate::{
    plain::{PlainNode, Registration, Responder},
    transport::{self, Wake},
    Result,
};

type Requests<A> = Mutex<Box<dyn transport::Server<SendGoal<A>>>>;

pub(super) struct Intake<A: Action> {
    server: Arc<Server<A>>,
    requests: Arc<Requests<A>>,
    switch: Arc<Switch>,
    _rejecter: Registration,
}

/// It keeps no endpoint in the graph.
pub(super) struct Switch {
    is_open: AtomicBool,
    decide: Wake,
    reject: Wake,
}

impl Switch {
    fn route(&self) {
        match self.is_open.load(SeqCst) {
            true => (self.decide)(),
            false => (self.reject)(),
        }
    }

    pub(super) fn set(&self, is_open: bool) {
        self.is_open.store(is_open, SeqCst);
        self.route();
    }
}

fn reject_next<A: Action>(
    requests: &mut dyn transport::Server<SendGoal<A>>,
    server: &Server<A>,
) -> bool {
    let request = requests.take();
    request
        .map(|(_, reply)| {
            server.update(|books, _| books.ledger.refuse(Responder(reply), Rejection::Closed))
        })
        .is_some()
}

impl<A: Action> Intake<A> {
    /// If `is_open`, it is so from the first, because a client that has been waiting sends its goal at once.
    pub(super) fn new(
        node: &PlainNode,
        names: &ActionNames,
        server: &Arc<Server<A>>,
        is_open: bool,
        decide: Wake,
    ) -> Result<Self> {
        let mut made = None;
        let rejecter = node.lane.register(|reject| {
            let switch = Arc::new(Switch {
                is_open: is_open.into(),
                decide,
                reject,
            });
            let (at, routing) = (
                node.service_address(names.send_goal())?,
                Arc::clone(&switch),
            );
            let requests = node
                .identity
                .wire
                .server(&at, Arc::new(move || routing.route()))?;
            let (requests, switch) = made
                .insert((Arc::new(Mutex::new(requests)), switch))
                .clone();
            let server = Arc::clone(server);
            Ok(move || {
                let mut requests = requests.lock();
                !switch.is_open.load(SeqCst) && reject_next(&mut **requests, &server)
            })
        })?;
        let (requests, switch) = made.expect("registering made the service");
        let intake = Self {
            server: Arc::clone(server),
            requests,
            switch,
            _rejecter: rejecter,
        };
        if is_open {
            intake.open();
        }
        Ok(intake)
    }

    pub(super) fn switch(&self) -> Arc<Switch> {
        Arc::clone(&self.switch)
    }

    /// Rejects what came while it was closed, which must not run now.
    pub(super) fn open(&self) {
        let mut requests = self.requests.lock();
        for _ in 0..SERVICE_DEPTH {
            if self.switch.is_open.load(SeqCst) || !reject_next(&mut **requests, &self.server) {
                break;
            }
        }
        self.server.update(|books, _| books.ledger.open());
        self.switch.set(true);
    }

    /// Takes the next request, if there is one. It is `Some(None)` if the protocol itself has rejected it.
    pub(super) fn take(&self) -> Option<Option<GoalRequest<A>>> {
        let (request, reply) = self.requests.lock().take()?;
        let ((id, goal), server) = (A::split_goal_request(request), &self.server);
        let ticket = server.update(|books, _| books.ledger.handle_goal(id, Responder(reply)));
        Some(ticket.map(|ticket| {
            GoalRequest::new(Arc::clone(server), ticket, A::Goal::from_rmw_message(goal))
        }))
    }
}
