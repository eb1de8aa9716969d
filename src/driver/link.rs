//! The manager's clients of, and subscriptions to, one node.

use std::time::Duration;

use rclrs_lifecycle::{
    plain::{PlainClient, PlainNode, Registration},
    rclrs::IntoPrimitiveOptions,
    ros_env::{
        diagnostic_msgs::msg::DiagnosticStatus,
        lifecycle_msgs::{msg, srv},
    },
    Result, State, Status, Transition, TransitionEvent,
};

use super::Inlet;
use crate::{
    config::Config,
    reconciler::{Observation, RequestId},
};

/// A silent node is asked twice a second, so without a limit its open calls would pile up.
const LONGEST_OPEN_QUESTION: Duration = Duration::from_secs(60);

/// A lost request holds up all later ones until DDS repairs it. Fast DDS looks for losses every 3 s, but
/// with each request once the queue is full. Only the latest request and its reply matter.
const QUEUE_DEPTH: u32 = 2;

pub(super) struct Link {
    index: usize,
    inlet: Inlet,
    get_state: PlainClient<srv::GetState>,
    change_state: PlainClient<srv::ChangeState>,
    service_timeout: Duration,
    transition_timeout: Duration,
    _subscriptions: [Registration; 2],
}

impl Link {
    pub(super) fn new(
        node: &PlainNode,
        config: &Config,
        index: usize,
        inlet: &Inlet,
    ) -> Result<Self> {
        let name = |endpoint| format!("{}/{endpoint}", config.nodes[index].name);
        let (events, statuses) = (inlet.clone(), inlet.clone());
        let on_event = move |message: msg::TransitionEvent| {
            let event = TransitionEvent::from(&message);
            events.observe(index, Observation::Event(event.start, event.goal));
        };
        let on_status = move |message: DiagnosticStatus| {
            if let Some(status) = Status::from_message(&message) {
                let reason = status
                    .failure
                    .filter(|_| !status.recovered)
                    .map(|failure| failure.reason);
                statuses.observe(index, Observation::Status(status.state, reason));
            }
        };
        Ok(Self {
            index,
            inlet: inlet.clone(),
            // Made before the clients, so that they tend to be matched by the first request.
            _subscriptions: [
                node.create_subscription(name("transition_event").keep_last(100), on_event)?,
                node.create_subscription(
                    name(Status::TOPIC).keep_last(1).transient_local(),
                    on_status,
                )?,
            ],
            get_state: node.create_client(name("get_state").keep_last(QUEUE_DEPTH))?,
            change_state: node.create_client(name("change_state").keep_last(QUEUE_DEPTH))?,
            service_timeout: config.service_timeout.min(LONGEST_OPEN_QUESTION),
            transition_timeout: config.transition_timeout,
        })
    }

    pub(super) fn is_ready(&self) -> bool {
        self.get_state.is_ready() && self.change_state.is_ready()
    }

    /// A call that fails is not reported, because the reconciler treats silence as failure.
    pub(super) fn get_state(&self, id: RequestId) {
        let (index, inlet) = (self.index, self.inlet.clone());
        self.get_state
            .call_then(Default::default(), self.service_timeout, move |reply| {
                if let Ok(reply) = reply {
                    inlet.observe(index, Observation::State(id, (&reply.current_state).into()));
                }
            });
    }

    pub(super) fn change_state(&self, id: RequestId, transition: Transition, from: State) {
        // The label matters: on Humble and Jazzy, an rclpy node exits on a bare id that does not fit its
        // state, as that of a repeated request does not.
        let transition = msg::Transition {
            id: transition.id_from(from).unwrap_or_default(),
            label: transition.label().into(),
        };
        let (index, inlet) = (self.index, self.inlet.clone());
        let request = srv::ChangeState_Request { transition };
        self.change_state
            .call_then(request, self.transition_timeout, move |reply| {
                if let Ok(reply) = reply {
                    inlet.observe(index, Observation::Changed(id, reply.success));
                }
            });
    }
}
