//! The endpoints of an action client, and the goals that are in flight on them.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;
use ros_env::action_msgs::srv::CancelGoal;
use rosidl_runtime_rs::{Action, Message, RmwFeedbackMessage};

use super::{
    flight::Flight,
    ledger::GoalId,
    wire::{ActionNames, GetResult, SendGoal, FEEDBACK_DEPTH},
};
use crate::{
    client::Calls,
    plain::{PlainClient, PlainNode, Registration},
    publisher::DELIVERY_TIME,
    transport::{Lane, Reader},
    CallError, Logger, Result,
};

pub(super) struct Link<A: Action> {
    pub(super) action: String,
    pub(super) lane: Lane,
    pub(super) logger: Logger,
    pub(super) goals: PlainClient<SendGoal<A>>,
    pub(super) cancels: PlainClient<CancelGoal>,
    pub(super) results: PlainClient<GetResult<A>>,
    pub(super) flights: Mutex<BTreeMap<GoalId, Arc<Flight<A>>>>,
    /// Set by the first cancel. The last one needs a moment to arrive after the client has ended.
    pub(super) has_canceled: OnceLock<()>,
    feedback: Mutex<Box<dyn Reader<RmwFeedbackMessage<A>>>>,
    _feedback: Registration,
}

impl<A: Action> Link<A> {
    pub(super) fn is_ready(&self) -> bool {
        self.goals.is_ready() && self.cancels.is_ready() && self.results.is_ready()
    }

    /// Hands what feedback has arrived to its goals. Says whether there may be more.
    pub(super) fn take_feedback(&self) -> bool {
        let mut reader = self.feedback.lock();
        (0..FEEDBACK_DEPTH).all(|_| {
            let Some((message, _)) = reader.take() else {
                return false;
            };
            let (id, feedback) = A::split_feedback_message(message);
            let flight = self.flights.lock().get(&id).cloned();
            if let Some(flight) = flight {
                flight.add_feedback(A::Feedback::from_rmw_message(feedback));
            }
            true
        })
    }

    fn in_flight(&self) -> Vec<Arc<Flight<A>>> {
        self.flights.lock().values().cloned().collect()
    }
}

/// Owns a link. When the last clone goes, the goals in flight are canceled and given up.
pub(super) struct Lease<A: Action>(pub(super) Arc<Link<A>>);

impl<A: Action> Lease<A> {
    pub(super) fn new(node: &PlainNode, name: &str) -> Result<Arc<Self>> {
        let names = ActionNames::new(node, name)?;
        let link = Arc::new(OnceLock::<Weak<Link<A>>>::new());
        let mut reader = None;
        // Before the client for goals, so that a server which can answer that has discovered this.
        let feedback = node.lane.register(|wake| {
            let at = node.topic_address(names.feedback())?;
            reader = Some(node.identity.wire.reader(&at, wake)?);
            let link = Arc::clone(&link);
            Ok(move || {
                let link = link.get().and_then(Weak::upgrade);
                link.is_some_and(|link| link.take_feedback())
            })
        })?;
        let made = Arc::new(Link {
            results: node.create_client(names.get_result())?,
            cancels: node.create_client(names.cancel_goal())?,
            goals: node.create_client(names.send_goal())?,
            action: names.action,
            lane: node.lane.clone(),
            logger: node.logger().clone(),
            flights: Mutex::default(),
            has_canceled: OnceLock::new(),
            feedback: Mutex::new(reader.expect("registering made the reader")),
            _feedback: feedback,
        });
        link.get_or_init(|| Arc::downgrade(&made));
        Ok(Arc::new(Self(made)))
    }
}

impl<A: Action> Calls for Arc<Lease<A>> {
    fn withdraw(&self) {
        for flight in self.0.in_flight() {
            flight.cancel_if_gated();
        }
    }
}

impl<A: Action> Drop for Lease<A> {
    fn drop(&mut self) {
        for flight in self.0.in_flight() {
            flight.give_up(CallError::Abandoned.into());
        }
        if self.0.has_canceled.get().is_some() {
            let (link, lane) = (Arc::clone(&self.0), &self.0.lane);
            lane.post_at(lane.platform().deadline(DELIVERY_TIME), || drop(link))
                .detach();
        }
    }
}
