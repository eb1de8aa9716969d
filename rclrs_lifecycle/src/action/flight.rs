//! The client's side of the action protocol, for one goal.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use ros_env::{
    action_msgs::{
        msg::GoalInfo,
        srv::{CancelGoal_Request, CancelGoal_Response},
    },
    unique_identifier_msgs::msg::UUID,
};
use rosidl_runtime_rs::{Action, Message, RmwResultResponse};

use super::{ledger::GoalId, link::Link, wire::to_rmw, GoalError, GoalOutcome, GoalStatus};
use crate::{
    pending::Promise,
    plain::{Alarm, CallId, Permit},
    qos::push_within,
    transport::{Listeners, Wake},
    CallError,
};

const MOST_FEEDBACK: usize = 1000;
/// How often a goal that takes long checks that its server is still there.
const CHECK_PERIOD: Duration = Duration::from_secs(1);
/// An answer to an earlier request for the result may be on its way when we ask again.
const MOST_RESULT_CALLS: usize = 4;
/// How long a cancel waits for its answer, and how long an acceptance that comes too late is met with one.
const AFTERCARE: Duration = Duration::from_secs(30);

pub(super) type Ending<A> = Result<GoalOutcome<<A as Action>::Result>, GoalError>;

pub(super) struct Flight<A: Action> {
    pub(super) id: GoalId,
    link: Weak<Link<A>>,
    is_gated: bool,
    pub(super) progress: Mutex<Progress<A>>,
    pub(super) followers: Listeners,
}

pub(super) struct Progress<A: Action> {
    pub(super) is_accepted: bool,
    pub(super) feedback: VecDeque<A::Feedback>,
    pub(super) ending: Option<Ending<A>>,
    pub(super) awaiting_acceptance: Vec<Promise<Result<(), GoalError>>>,
    pub(super) awaiting_result: Vec<Promise<Ending<A>>>,
    wants_cancel: bool,
    upkeep: Upkeep,
}

/// What a goal needs only until it ends.
#[derive(Default)]
struct Upkeep {
    goal_call: Option<CallId>,
    result_calls: VecDeque<CallId>,
    deadline: Option<Alarm>,
    next_check: Option<Alarm>,
    on_departure: Option<Wake>,
}

/// Held by the deadline's alarm. So it keeps the client alive for the goal, and ends the goal if the
/// runtime ends first.
struct Keeper<A: Action, C> {
    flight: Arc<Flight<A>>,
    _client: C,
}

impl<A: Action, C> Drop for Keeper<A, C> {
    fn drop(&mut self) {
        self.flight.end(Err(CallError::Abandoned.into()));
    }
}

impl<A: Action> Flight<A> {
    fn new(id: GoalId, link: Weak<Link<A>>, is_gated: bool) -> Arc<Self> {
        Arc::new(Self {
            id,
            link,
            is_gated,
            progress: Mutex::new(Progress {
                is_accepted: false,
                feedback: VecDeque::new(),
                ending: None,
                awaiting_acceptance: Vec::new(),
                awaiting_result: Vec::new(),
                wants_cancel: false,
                upkeep: Upkeep::default(),
            }),
            followers: Listeners::default(),
        })
    }

    /// A goal that was never sent.
    pub(super) fn grounded(id: GoalId, why: CallError) -> Arc<Self> {
        let flight = Self::new(id, Weak::new(), false);
        flight.end(Err(why.into()));
        flight
    }

    /// Sends a goal. If its permit needs an open gate, it is canceled at the next of `departures`.
    pub(super) fn start(
        link: &Arc<Link<A>>,
        client: impl Send + 'static,
        (permit, departures): (Permit, Option<&Listeners>),
        (id, goal): (GoalId, A::Goal),
        timeout: Duration,
    ) -> Arc<Self> {
        let is_gated = matches!(permit, Permit::WhileOpen(..));
        let flight = Self::new(id, Arc::downgrade(link), is_gated);
        link.flights.lock().insert(id, Arc::clone(&flight));
        let request = A::create_goal_request(&id, to_rmw(goal));
        let (lane, own) = (link.lane.clone(), Arc::downgrade(&flight));
        let on_departure: Wake = Arc::new(move || {
            let own = own.clone();
            lane.post(move || own.upgrade().map_or((), |own| own.cancel_if_gated()));
        });
        departures.inspect(|departures| departures.listen(&on_departure));

        let own = Arc::clone(&flight);
        let mut progress = flight.progress.lock();
        progress.upkeep.on_departure = Some(on_departure);
        progress.upkeep.goal_call = Some(link.goals.start(
            permit,
            request,
            timeout.saturating_add(AFTERCARE),
            Box::new(move |verdict| {
                own.handle_verdict(verdict.map(|verdict| A::get_goal_response_accepted(&verdict)));
            }),
        ));
        drop(progress);
        let keeper = Keeper {
            flight: Arc::clone(&flight),
            _client: client,
        };
        let due = link.lane.platform().deadline(timeout);
        let deadline = link.lane.post_at(due, move || {
            keeper.flight.expire(timeout);
            drop(keeper);
        });
        let mut progress = flight.progress.lock();
        if progress.ending.is_none() {
            progress.upkeep.deadline = Some(deadline);
        }
        drop(progress);
        flight
    }

    fn handle_verdict(self: &Arc<Self>, is_accepted: Result<bool, CallError>) {
        let Some(link) = self.link.upgrade() else {
            return;
        };
        match is_accepted {
            Ok(true) => {}
            Ok(false) => {
                let action = link.action.clone();
                return self.end(Err(GoalError::Rejected { action }));
            }
            Err(error) => return self.end(Err(error.into())),
        }
        self.ask_for_result(&link);
        let mut progress = self.progress.lock();
        progress.is_accepted = progress.ending.is_none();
        let waiting = std::mem::take(&mut progress.awaiting_acceptance);
        let wants_cancel = progress.wants_cancel;
        drop(progress);
        // The server did not know the goal yet when it was first asked.
        if wants_cancel {
            self.send_cancel(&link);
        }
        self.check_later(&link, None, false);
        waiting.into_iter().for_each(|promise| promise.keep(Ok(())));
        self.followers.announce();
    }

    fn ask_for_result(self: &Arc<Self>, link: &Link<A>) {
        let mut progress = self.progress.lock();
        if progress.ending.is_some() {
            return;
        }
        let own = Arc::clone(self);
        let calls = &mut progress.upkeep.result_calls;
        calls.push_back(link.results.start(
            Permit::Always,
            A::create_result_request(&self.id),
            Duration::MAX,
            Box::new(move |response| match response {
                Ok(response) => own.handle_result(response),
                Err(error) => own.give_up(error.into()),
            }),
        ));
        if calls.len() > MOST_RESULT_CALLS {
            calls.pop_front().inspect(|&call| link.results.forget(call));
        }
    }

    fn handle_result(&self, response: RmwResultResponse<A>) {
        let Some(link) = self.link.upgrade() else {
            return;
        };
        // The result must not overtake feedback that is already here.
        link.take_feedback();
        let (status, result) = A::split_result_response(response);
        let result = A::Result::from_rmw_message(result);
        self.end(match status {
            _ if status == GoalStatus::Succeeded as i8 => Ok(GoalOutcome::Succeeded(result)),
            _ if status == GoalStatus::Canceled as i8 => Ok(GoalOutcome::Canceled(result)),
            _ if status == GoalStatus::Aborted as i8 => Ok(GoalOutcome::Aborted(result)),
            _ => Err(GoalError::Lost {
                action: link.action.clone(),
            }),
        });
    }

    /// Gives the goal up if its server is missing twice running. Asks for the result again after any change
    /// to the graph: the first answer may have been lost in discovery, and a restarted server will say so.
    fn check_later(self: &Arc<Self>, link: &Link<A>, asked_in: Option<u64>, was_missing: bool) {
        let own = Arc::clone(self);
        let check = move || {
            let Some(link) = own.link.upgrade() else {
                return;
            };
            let generation = Some(link.lane.platform().graph_changes().generation());
            if link.goals.is_ready() {
                if generation != asked_in {
                    own.ask_for_result(&link);
                }
                own.check_later(&link, generation, false);
            } else if was_missing {
                let action = link.action.clone();
                own.give_up(GoalError::Lost { action });
            } else {
                own.check_later(&link, None, true);
            }
        };
        let mut progress = self.progress.lock();
        if progress.ending.is_none() {
            let due = link.lane.platform().deadline(CHECK_PERIOD);
            progress.upkeep.next_check = Some(link.lane.post_at(due, check));
        }
    }

    pub(super) fn add_feedback(&self, feedback: A::Feedback) {
        push_within(&mut self.progress.lock().feedback, MOST_FEEDBACK, feedback);
        self.followers.announce();
    }

    pub(super) fn cancel_if_gated(&self) {
        if self.is_gated {
            self.cancel();
        }
    }

    pub(super) fn cancel(&self) {
        if self.recall_or_cancel() {
            self.end(Ok(GoalOutcome::Canceled(A::Result::default())));
        }
    }

    /// Ends the goal here, and sees to it that the server does not go on with it.
    pub(super) fn give_up(&self, why: GoalError) {
        self.recall_or_cancel();
        self.end(Err(why));
    }

    fn expire(&self, waited: Duration) {
        let Some(link) = self.link.upgrade() else {
            return;
        };
        let action = link.action.clone();
        self.end(Err(match self.recall_or_cancel() {
            true => GoalError::NoServer { action, waited },
            false => GoalError::TimedOut { action, waited },
        }));
    }

    /// Returns true if the goal had not been sent, and now never will be.
    fn recall_or_cancel(&self) -> bool {
        let mut progress = self.progress.lock();
        let Some(link) = self.link.upgrade().filter(|_| progress.ending.is_none()) else {
            return false;
        };
        let was_wanted = std::mem::replace(&mut progress.wants_cancel, true);
        let goal_call = progress.upkeep.goal_call;
        drop(progress);
        let is_recalled = goal_call.is_some_and(|call| link.goals.recall(call));
        if !is_recalled && !was_wanted {
            self.send_cancel(&link);
        }
        is_recalled
    }

    fn send_cancel(&self, link: &Link<A>) {
        link.has_canceled.get_or_init(|| ());
        let goal_info = GoalInfo {
            goal_id: UUID { uuid: self.id },
            ..GoalInfo::default()
        };
        let (logger, action) = (link.logger.clone(), link.action.clone());
        let request = CancelGoal_Request { goal_info };
        link.cancels
            .call_then(request, AFTERCARE, move |response| match response {
                Ok(response) if response.return_code == CancelGoal_Response::ERROR_REJECTED => {
                    logger.warn(format_args!("{action} refused to cancel a goal"));
                }
                Ok(_) => {}
                Err(error) => logger.warn(format_args!("a goal may not be canceled: {error}")),
            });
    }

    fn end(&self, ending: Ending<A>) {
        let mut progress = self.progress.lock();
        if progress.ending.is_some() {
            return;
        }
        let upkeep = std::mem::take(&mut progress.upkeep);
        if let Some(link) = self.link.upgrade() {
            link.flights.lock().remove(&self.id);
            for &call in &upkeep.result_calls {
                link.results.forget(call);
            }
        }
        for promise in progress.awaiting_acceptance.drain(..) {
            promise.keep(ending.clone().map(drop));
        }
        for promise in progress.awaiting_result.drain(..) {
            promise.keep(ending.clone());
        }
        progress.ending = Some(ending);
        // The upkeep may hold the last of the client, whose end comes back here.
        drop(progress);
        drop(upkeep);
        self.followers.announce();
    }
}
