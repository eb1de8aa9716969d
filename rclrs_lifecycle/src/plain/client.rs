//! A service client whose every call ends: with the response, or with an error at its deadline.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use rosidl_runtime_rs::Service;

use super::{PlainNode, POLL_PERIOD};
use crate::{
    gate::{Gate, Revocation},
    pending::{pending, Pending},
    transport::{Address, Alarm, Caller, Lane, Registration, Wake},
    Interruption, Result,
};

/// The longest pause between two looks for a server that is not there.
const SLOWEST_LOOK: Duration = Duration::from_millis(50);

/// When a request that has had to wait for its server may still be sent.
#[derive(Clone)]
pub(crate) enum Permit {
    Always,
    WhileOpen(Arc<Gate>, Revocation),
    /// While the gate has been opened this many times and no more. For what a teardown hook asks.
    UntilReopened(Arc<Gate>, u64),
}

impl Permit {
    fn holds(&self) -> bool {
        match self {
            Self::Always => true,
            Self::WhileOpen(gate, revocation) => gate.is_open() && !revocation.has_happened(),
            Self::UntilReopened(gate, openings) => gate.openings() == *openings,
        }
    }
}

/// Why a call gave no response.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// No server appeared, so the request was never sent.
    #[error("nothing served {service} within {waited:?}")]
    NoServer {
        /// The fully qualified service.
        service: String,
        /// The call's timeout.
        waited: Duration,
    },
    /// The request was sent, and may have been carried out.
    #[error("{service} did not answer within {waited:?}")]
    NoAnswer {
        /// The fully qualified service.
        service: String,
        /// The call's timeout.
        waited: Duration,
    },
    /// The calling node is neither Active nor in a hook, or the calling task has been stopped. The
    /// request was never sent.
    #[error("cannot call {service}: the caller is not active")]
    Refused {
        /// The fully qualified service.
        service: String,
    },
    /// The call came from the thread that would have to answer it. The request was never sent.
    #[error("{service} is the caller's own service, so blocking on it would never end: use Context::call_then")]
    OwnService {
        /// The fully qualified service.
        service: String,
    },
    /// The middleware did not take the request.
    #[error("cannot call {service}: {reason}")]
    NotSent {
        /// The fully qualified service.
        service: String,
        /// What the middleware said.
        reason: String,
    },
    /// The client or its runtime went away first. The request may have been carried out.
    #[error("the call was abandoned before it was answered")]
    Abandoned,
    /// Blocking on the call ended early. The request may have been carried out.
    #[error("the wait for the response was cut short")]
    Interrupted(#[from] Interruption),
}

#[derive(Clone, Copy)]
pub(crate) struct CallId(u64);

type Done<S> = Box<dyn FnOnce(Result<<S as Service>::Response, CallError>) + Send>;

/// A client of one service. Clones are the same client.
pub struct PlainClient<S: Service>(Arc<Shared<S>>);

impl<S: Service> Clone for PlainClient<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

struct Shared<S: Service> {
    service: String,
    lane: Lane,
    board: Mutex<Board<S>>,
    _responses: Registration,
    /// Abandons the calls when the lane closes, since their deadlines go with it.
    abandon: Wake,
}

struct Board<S: Service> {
    caller: Box<dyn Caller<S>>,
    issued: u64,
    calls: HashMap<u64, Call<S>>,
    /// Requests that wait for a server, oldest first.
    unsent: BTreeMap<u64, (S::Request, Permit)>,
    sent: HashMap<i64, u64>,
    next_look: Option<Alarm>,
    /// The graph generation in which the server was last seen. Asking the middleware is slow.
    seen_in: Option<u64>,
}

struct Call<S: Service> {
    done: Done<S>,
    sequence: Option<i64>,
    _deadline: Alarm,
}

impl<S: Service> PlainClient<S> {
    pub(super) fn new(node: &PlainNode, at: Address) -> Result<Self> {
        let client = Arc::new(OnceLock::<Weak<Shared<S>>>::new());
        let mut caller = None;
        let responses = node.lane.register(|wake| {
            caller = Some(node.identity.wire.caller(&at, wake)?);
            let client = Arc::clone(&client);
            Ok(move || {
                client
                    .get()
                    .and_then(Weak::upgrade)
                    .is_some_and(|client| client.take_response())
            })
        })?;
        let board = Board {
            caller: caller.expect("registering made the caller"),
            issued: 0,
            calls: HashMap::new(),
            unsent: BTreeMap::new(),
            sent: HashMap::new(),
            next_look: None,
            seen_in: None,
        };
        let abandoned = Arc::clone(&client);
        let abandon = move || {
            if let Some(client) = abandoned.get().and_then(Weak::upgrade) {
                let calls = std::mem::take(&mut client.board.lock().calls);
                drop(calls);
            }
        };
        let shared = Arc::new(Shared {
            service: at.resolved,
            lane: node.lane.clone(),
            board: Mutex::new(board),
            _responses: responses,
            abandon: Arc::new(abandon),
        });
        client.get_or_init(|| Arc::downgrade(&shared));
        node.lane.on_close(&shared.abandon);
        Ok(Self(shared))
    }

    /// The fully qualified service.
    pub fn service(&self) -> &str {
        &self.0.service
    }

    /// Whether a server has been discovered.
    pub fn is_ready(&self) -> bool {
        self.0.is_ready(&mut self.0.board.lock())
    }

    /// Sends a request as soon as there is a server. `timeout` covers that wait and the response.
    pub fn call(
        &self,
        request: S::Request,
        timeout: Duration,
    ) -> Pending<Result<S::Response, CallError>> {
        self.call_if(Permit::Always, request, timeout)
    }

    pub(crate) fn call_if(
        &self,
        permit: Permit,
        request: S::Request,
        timeout: Duration,
    ) -> Pending<Result<S::Response, CallError>> {
        let (promise, pending) = pending(self.0.lane.platform(), Err(CallError::Abandoned));
        let CallId(id) = self.start(
            permit,
            request,
            timeout,
            Box::new(|response| promise.keep(response)),
        );
        let client = Arc::downgrade(&self.0);
        pending.interruptible(self.0.lane.bell(), move |why| {
            // The caller has given up, so a server that appears later must not get the request.
            drop(
                client
                    .upgrade()
                    .and_then(|client| client.board.lock().unsent.remove(&id)),
            );
            Err(why.into())
        })
    }

    /// Like [`call`](Self::call), but hands the outcome to `done` on the node's thread, never inside
    /// this function. If the client is dropped first, so is `done`.
    pub fn call_then(
        &self,
        request: S::Request,
        timeout: Duration,
        done: impl FnOnce(Result<S::Response, CallError>) + Send + 'static,
    ) {
        self.start(Permit::Always, request, timeout, Box::new(done));
    }

    /// Refuses the unsent requests whose gate has closed. When this returns, none of them is being sent.
    pub(crate) fn withdraw(&self) {
        let mut board = self.0.board.lock();
        let unsent = std::mem::take(&mut board.unsent);
        board.unsent = unsent
            .into_iter()
            .filter(|(id, (_, permit))| self.0.is_permitted(&mut board, *id, permit))
            .collect();
    }

    /// Drops a call and its `done`, if its request has not been sent. Returns whether it did.
    pub(crate) fn recall(&self, CallId(id): CallId) -> bool {
        let mut board = self.0.board.lock();
        let call = board
            .unsent
            .remove(&id)
            .and_then(|_| board.calls.remove(&id));
        drop(board);
        call.is_some()
    }

    /// Drops a call and its `done`, whether or not its request has been sent.
    pub(crate) fn forget(&self, CallId(id): CallId) {
        let call = self.0.board.lock().remove(id);
        drop(call);
    }

    pub(crate) fn start(
        &self,
        permit: Permit,
        request: S::Request,
        timeout: Duration,
        done: Done<S>,
    ) -> CallId {
        let mut board = self.0.board.lock();
        board.issued += 1;
        let id = board.issued;
        if self.0.lane.is_closed() {
            return CallId(id);
        }
        let deadline = self
            .0
            .after(timeout, move |client| client.expire(id, timeout));
        board.calls.insert(
            id,
            Call {
                done,
                sequence: None,
                _deadline: deadline,
            },
        );
        board.unsent.insert(id, (request, permit));
        self.0.send_unsent(&mut board, POLL_PERIOD / 5);
        CallId(id)
    }
}

impl<S: Service> Board<S> {
    fn remove(&mut self, id: u64) -> Option<Call<S>> {
        let call = self.calls.remove(&id)?;
        self.unsent.remove(&id);
        call.sequence
            .and_then(|sequence| self.sent.remove(&sequence));
        Some(call)
    }
}

impl<S: Service> Shared<S> {
    fn after(
        self: &Arc<Self>,
        delay: Duration,
        job: impl FnOnce(Arc<Self>) + Send + 'static,
    ) -> Alarm {
        let client = Arc::downgrade(self);
        self.lane
            .post_at(self.lane.platform().deadline(delay), move || {
                client.upgrade().map_or((), job)
            })
    }

    fn is_ready(&self, board: &mut Board<S>) -> bool {
        let generation = Some(self.lane.platform().graph_changes().generation());
        if board.seen_in != generation {
            board.seen_in = generation.filter(|_| board.caller.is_ready());
        }
        board.seen_in.is_some()
    }

    /// Ends the call with a refusal if it is not.
    fn is_permitted(&self, board: &mut Board<S>, id: u64, permit: &Permit) -> bool {
        if permit.holds() {
            return true;
        }
        if let Some(call) = board.calls.remove(&id) {
            let service = self.service.clone();
            self.lane
                .post(move || (call.done)(Err(CallError::Refused { service })));
        }
        false
    }

    /// Polls for the server, because the match that makes it usable does not change the graph.
    fn send_unsent(self: &Arc<Self>, board: &mut Board<S>, pause: Duration) {
        board.next_look = None;
        if !board.unsent.is_empty() && !self.is_ready(board) {
            let longer = (pause + pause / 4).min(SLOWEST_LOOK);
            board.next_look = Some(self.after(pause, move |client| {
                client.send_unsent(&mut client.board.lock(), longer)
            }));
            return;
        }
        while let Some((id, (request, permit))) = board.unsent.pop_first() {
            if !self.is_permitted(board, id, &permit) {
                continue;
            }
            let Some(mut call) = board.calls.remove(&id) else {
                continue;
            };
            match board.caller.send(request) {
                Ok(sequence) => {
                    call.sequence = Some(sequence);
                    board.sent.insert(sequence, id);
                    board.calls.insert(id, call);
                }
                Err(error) => {
                    let error = CallError::NotSent {
                        service: self.service.clone(),
                        reason: format!("{error:#}"),
                    };
                    self.lane.post(move || (call.done)(Err(error)));
                }
            }
        }
    }

    fn take_response(&self) -> bool {
        let mut board = self.board.lock();
        let Some((sequence, response)) = board.caller.take() else {
            return false;
        };
        let call = board
            .sent
            .remove(&sequence)
            .and_then(|id| board.calls.remove(&id));
        drop(board);
        if let Some(call) = call {
            (call.done)(Ok(response));
        }
        true
    }

    fn expire(&self, id: u64, waited: Duration) {
        let Some(call) = self.board.lock().remove(id) else {
            return;
        };
        let service = self.service.clone();
        let error = match call.sequence {
            Some(_) => CallError::NoAnswer { service, waited },
            None => CallError::NoServer { service, waited },
        };
        (call.done)(Err(error));
    }
}
