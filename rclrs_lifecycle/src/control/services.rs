//! The five standard lifecycle services.

use std::sync::Arc;

use rclrs::IntoPrimitiveOptions;
use ros_env::lifecycle_msgs::srv::{
    GetAvailableStates, GetAvailableStates_Response, GetAvailableTransitions,
    GetAvailableTransitions_Response, GetState, GetState_Response,
};

use super::{change_state, Control, Shortcut};
use crate::{plain::Registration, service::QUEUE_DEPTH, state::Edge, Result, State};

fn describe(edges: impl IntoIterator<Item = Edge>) -> GetAvailableTransitions_Response {
    GetAvailableTransitions_Response {
        available_transitions: edges.into_iter().map(Edge::description).collect(),
    }
}

/// Serves on the control thread for as long as the registrations live.
pub(crate) fn serve(control: &Arc<Control>) -> Result<(Vec<Registration>, Shortcut)> {
    let node = &control.lanes.control;
    let [reading, listing] = [(); 2].map(|()| Arc::clone(control));
    let (change_state, shortcut) = change_state::serve(control)?;
    let registrations = vec![
        change_state,
        node.create_service::<GetAvailableStates>("~/get_available_states", |_, responder| {
            responder.respond(GetAvailableStates_Response {
                available_states: State::ALL.map(Into::into).into(),
            });
        })?,
        node.create_service::<GetAvailableTransitions>(
            "~/get_available_transitions",
            move |_, responder| {
                responder.respond(describe(Edge::leaving(listing.state())));
            },
        )?,
        node.create_service::<GetAvailableTransitions>(
            "~/get_transition_graph",
            |_, responder| {
                responder.respond(describe(Edge::ALL));
            },
        )?,
        // Last, because tools take this one as the sign that a lifecycle node is there.
        node.create_service::<GetState>(
            "~/get_state".keep_last(QUEUE_DEPTH),
            move |_, responder| {
                responder.respond(GetState_Response {
                    current_state: reading.state().into(),
                });
            },
        )?,
    ];
    Ok((registrations, shortcut))
}
