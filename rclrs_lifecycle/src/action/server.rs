//! Connects a [`Ledger`] to the wire.
//!
//! Any thread may change the ledger, but only the server's lane sends. So what a goal says arrives in
//! order, and a reply that the middleware holds up delays neither a callback nor a task.

use std::{collections::HashMap, marker::PhantomData, sync::Arc, time::Duration};

use parking_lot::Mutex;
use ros_env::{
    action_msgs::{
        msg::{self, GoalInfo, GoalStatusArray},
        srv::{CancelGoal, CancelGoal_Request, CancelGoal_Response},
    },
    unique_identifier_msgs::msg::UUID,
};
use rosidl_runtime_rs::{Action, Message, RmwFeedbackMessage, RmwResultData};

use super::{
    ledger::{CancelRefusal, Ledger, Listed, Output, Parts, Rejection, Ticket},
    wire::{ActionNames, GetResult, SendGoal},
    ActionOptions, GoalRequest, WhenBusy,
};
use crate::{
    plain::{Alarm, PlainNode, PlainPublisher, Registration, Responder},
    publisher::DELIVERY_TIME,
    service::Intake,
    task::{Relay, Supervisor},
    time,
    transport::{Lane, Wake},
    Result,
};

/// The same reason for rejecting goals is logged at most this often.
const REJECTION_LOG_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct OnWire<A>(PhantomData<fn() -> A>);

impl<A: Action> Parts for OnWire<A> {
    type GoalReply = Responder<SendGoal<A>>;
    type ResultReply = Responder<GetResult<A>>;
    type Result = RmwResultData<A>;
    type Feedback = RmwFeedbackMessage<A>;
}

/// What requests and goal handles share. It keeps no endpoint in the graph.
pub(super) struct Server<A: Action> {
    pub(super) name: String,
    pub(super) tasks: Arc<Supervisor>,
    /// `None` if goals run side by side.
    pub(super) relay: Option<Arc<Relay>>,
    send: Wake,
    books: Mutex<Books<A>>,
}

pub(super) struct Books<A: Action> {
    pub(super) ledger: Ledger<OnWire<A>>,
    /// Woken when a live goal is asked to cancel, and when it ends.
    pub(super) drivers: HashMap<Ticket, Wake>,
    /// A successor may have taken the name, so this server must not answer for goals it does not know.
    is_retired: bool,
}

impl<A: Action> Server<A> {
    /// Runs `change` with the steady time, and sets in motion whatever follows from it.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Books<A>, Duration) -> T) -> T {
        let mut books = self.books.lock();
        let value = change(&mut books, self.tasks.clock().steady_now());
        for ticket in books.ledger.take_disturbed() {
            books.drivers.get(&ticket).inspect(|wake| wake());
            if books.ledger.status(ticket).is_none() {
                books.drivers.remove(&ticket);
            }
        }
        let has_news = books.ledger.has_news();
        drop(books);
        if has_news {
            (self.send)();
        }
        value
    }

    fn cancel(&self, CancelGoal_Request { goal_info }: CancelGoal_Request) -> CancelGoal_Response {
        let id = Some(goal_info.goal_id.uuid).filter(|id| *id != [0; 16]);
        let has_stamp = (goal_info.stamp.sec, goal_info.stamp.nanosec) != (0, 0);
        let accepted_by = has_stamp.then(|| time::from_stamp(&goal_info.stamp));
        let canceling = self.update(|books, _| books.ledger.handle_cancel(id, accepted_by));
        CancelGoal_Response {
            return_code: match canceling {
                Ok(_) => CancelGoal_Response::ERROR_NONE,
                Err(CancelRefusal::UnknownGoal) => CancelGoal_Response::ERROR_UNKNOWN_GOAL_ID,
                Err(CancelRefusal::GoalEnded) => CancelGoal_Response::ERROR_GOAL_TERMINATED,
            },
            goals_canceling: canceling.iter().flatten().map(info).collect(),
        }
    }
}

fn info(goal: &Listed) -> GoalInfo {
    GoalInfo {
        goal_id: UUID { uuid: goal.id },
        stamp: time::to_stamp(goal.stamp),
    }
}

/// The part that runs on the lane.
struct Sender<A: Action> {
    server: Arc<Server<A>>,
    node: PlainNode,
    feedback: PlainPublisher<RmwFeedbackMessage<A>>,
    status: PlainPublisher<GoalStatusArray>,
    expiry: Option<(Duration, Alarm)>,
    last_logged: Option<(Rejection, Duration)>,
}

impl<A: Action> Sender<A> {
    fn send_all(&mut self) {
        let now = self.node.steady_now();
        let mut books = self.server.books.lock();
        books.ledger.handle_timeout(now);
        let (outputs, status) = (books.ledger.take_outputs(), books.ledger.take_status());
        let deadline = books.ledger.next_deadline();
        drop(books);
        for output in outputs {
            self.send(output, now);
        }
        if let Some(goals) = status {
            let listed = |goal: &Listed| msg::GoalStatus {
                goal_info: info(goal),
                status: goal.status as i8,
            };
            let status_list = goals.iter().map(listed).collect();
            self.report(self.status.publish(GoalStatusArray { status_list }));
        }
        // Results expire in the order of their goals' ends, so an alarm that is set is never too late.
        if self.expiry.as_ref().is_none_or(|(due, _)| *due <= now) {
            let send = Arc::clone(&self.server.send);
            self.expiry = deadline.map(|due| (due, self.node.post_at(due, move || send())));
        }
    }

    fn send(&mut self, output: Output<OnWire<A>>, now: Duration) {
        match output {
            Output::Verdict(reply, verdict) => {
                let stamp = time::to_stamp(*verdict.as_ref().unwrap_or(&Duration::ZERO));
                let stamp = (stamp.sec, stamp.nanosec);
                reply.respond(A::create_goal_response(verdict.is_ok(), stamp));
                if let Err(rejection) = verdict {
                    self.log(rejection, now);
                }
            }
            Output::Feedback(feedback) => self.report(self.feedback.publish(feedback)),
            Output::Result(reply, ending) => {
                let (status, result) = match ending {
                    Some((status, result)) => (status as i8, Arc::unwrap_or_clone(result)),
                    None => (msg::GoalStatus::STATUS_UNKNOWN, Default::default()),
                };
                reply.respond(A::create_result_response(status, result));
            }
        }
    }

    fn log(&mut self, rejection: Rejection, now: Duration) {
        let is_repeat = |(last, at): &(Rejection, Duration)| {
            *last == rejection && now < *at + REJECTION_LOG_PERIOD
        };
        if !self.last_logged.as_ref().is_some_and(is_repeat) {
            let line = format_args!("{} rejected a goal: {rejection}", self.server.name);
            self.node.logger().warn(line);
            self.last_logged = Some((rejection, now));
        }
    }

    fn report(&self, published: Result) {
        if let Err(error) = published {
            self.node.logger().error(format_args!("{error:#}"));
        }
    }
}

/// Where a server's goals come in.
pub(super) struct Goals<A: Action> {
    server: Arc<Server<A>>,
    intake: Intake<SendGoal<A>>,
}

impl<A: Action> Goals<A> {
    pub(super) fn open(&self) {
        self.server.update(|books, _| books.ledger.open());
        self.intake.open();
    }

    /// Takes the next request, if there is one. It is `Some(None)` if the protocol itself has rejected it.
    pub(super) fn take(&self) -> Option<Option<GoalRequest<A>>> {
        let (request, reply) = self.intake.take()?;
        let ((id, goal), server) = (A::split_goal_request(request), &self.server);
        let ticket = server.update(|books, _| books.ledger.handle_goal(id, Responder(reply)));
        Some(ticket.map(|ticket| {
            GoalRequest::new(Arc::clone(server), ticket, A::Goal::from_rmw_message(goal))
        }))
    }
}

/// A server's endpoints. Dropping this ends its goals and takes it out of the graph.
pub(super) struct Serving<A: Action> {
    pub(super) server: Arc<Server<A>>,
    pub(super) goals: Arc<Goals<A>>,
    /// Rejects or ends every goal, from any thread, and has later ones rejected.
    pub(super) close: Wake,
    lane: Lane,
    /// The service for cancels, and then the service for results and the sender.
    endpoints: Option<(Registration, [Registration; 2])>,
}

impl<A: Action> Serving<A> {
    /// A server on `node`'s lane, which calls `decide` when there is a new request.
    pub(super) fn new(
        node: &PlainNode,
        options: &ActionOptions,
        tasks: &Arc<Supervisor>,
        is_open: bool,
        decide: Wake,
    ) -> Result<Self> {
        let names = ActionNames::new(node, &options.name)?;
        let mut shared = None;
        let sender = node.lane.register(|send| {
            let server = shared.insert(Arc::new(Server {
                name: names.action.clone(),
                tasks: Arc::clone(tasks),
                relay: (options.when_busy != WhenBusy::RunBoth)
                    .then(|| Relay::new(tasks, &node.lane)),
                send,
                books: Mutex::new(Books {
                    ledger: Ledger::new(options.when_busy, options.result_timeout),
                    drivers: HashMap::new(),
                    is_retired: false,
                }),
            }));
            let mut sender = Sender::<A> {
                server: Arc::clone(server),
                node: node.clone(),
                feedback: node.create_publisher(names.feedback())?,
                status: node.create_publisher(names.status())?,
                expiry: None,
                last_logged: None,
            };
            Ok(move || {
                sender.send_all();
                false
            })
        })?;
        let server = shared.expect("registering made the server");

        let own = Arc::clone(&server);
        let results = node.create_service(names.get_result(), move |request, reply| {
            let id = A::get_result_request_uuid(&request);
            own.update(|books, _| {
                if !books.is_retired || books.ledger.knows(id) {
                    books.ledger.handle_result_request(id, reply);
                }
            });
        })?;
        let own = Arc::clone(&server);
        let cancels =
            node.create_service::<CancelGoal>(names.cancel_goal(), move |ask, reply| {
                reply.respond(own.cancel(ask));
            })?;
        let own = Arc::clone(&server);
        let reject = move |reply| {
            own.update(|books, _| books.ledger.refuse(Responder(reply), Rejection::Closed))
        };
        // Last, so that a client which has discovered this service has discovered the rest.
        let at = node.service_address(names.send_goal())?;
        let goals = Arc::new(Goals {
            server: Arc::clone(&server),
            intake: Intake::new(node, &at, (is_open, None), decide, reject)?,
        });
        if is_open {
            goals.open();
        }
        let (own, switch) = (Arc::clone(&server), Arc::clone(&goals.intake.switch));
        Ok(Self {
            server,
            goals,
            close: Arc::new(move || {
                own.update(|books, now| books.ledger.close(now));
                switch.close();
            }),
            lane: node.lane.clone(),
            endpoints: Some((cancels, [results, sender])),
        })
    }
}

impl<A: Action> Drop for Serving<A> {
    /// A goal that has just ended may have a client who has yet to ask for its result, or to receive it.
    fn drop(&mut self) {
        (self.close)();
        let last_end = self.server.update(|books, _| {
            books.is_retired = true;
            books.ledger.last_end()
        });
        let (lane, endpoints) = (self.lane.clone(), self.endpoints.take());
        let goals = Arc::clone(&self.goals);
        // Behind the replies that closing has queued.
        self.lane.post(move || {
            drop(goals);
            if let Some((ended, (_, for_results))) = last_end.zip(endpoints) {
                lane.post_at(ended + DELIVERY_TIME, || drop(for_results))
                    .detach();
            }
        });
    }
}
