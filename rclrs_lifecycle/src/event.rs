//! States, edges and events as `lifecycle_msgs` carries them.

use std::time::Duration;

use ros_env::lifecycle_msgs::msg;

use crate::{state::Edge, State};

/// One step of a node from a state to the next, from its `~/transition_event` topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransitionEvent {
    /// The edge's id. Before Lyrical, C++ and Python nodes send 0.
    pub id: u8,
    /// The state that the node left.
    pub start: State,
    /// The state that the node entered.
    pub goal: State,
    /// The sender's system time, since the Unix epoch. Before Lyrical, C++ and Python nodes send zero.
    pub stamp: Duration,
}

impl From<&msg::TransitionEvent> for TransitionEvent {
    /// A state id outside the standard becomes [`State::Unknown`].
    fn from(event: &msg::TransitionEvent) -> Self {
        #[cfg(any(ros_distro = "humble", ros_distro = "jazzy", ros_distro = "kilted"))]
        let stamp = Duration::from_nanos(event.timestamp);
        #[cfg(not(any(ros_distro = "humble", ros_distro = "jazzy", ros_distro = "kilted")))]
        let stamp = crate::time::from_stamp(&event.stamp);
        Self {
            id: event.transition.id,
            start: (&event.start_state).into(),
            goal: (&event.goal_state).into(),
            stamp,
        }
    }
}

impl From<&msg::State> for State {
    /// An id outside the standard becomes [`State::Unknown`].
    fn from(state: &msg::State) -> Self {
        Self::from_id(state.id).unwrap_or(Self::Unknown)
    }
}

impl From<State> for msg::State {
    fn from(state: State) -> Self {
        Self {
            id: state.id(),
            label: state.label().into(),
        }
    }
}

impl Edge {
    fn transition(self) -> msg::Transition {
        msg::Transition {
            id: self.id,
            label: self.label.into(),
        }
    }

    pub(crate) fn description(self) -> msg::TransitionDescription {
        msg::TransitionDescription {
            transition: self.transition(),
            start_state: self.start.into(),
            goal_state: self.goal.into(),
        }
    }

    pub(crate) fn event(self, now: Duration) -> msg::TransitionEvent {
        msg::TransitionEvent {
            #[cfg(any(ros_distro = "humble", ros_distro = "jazzy", ros_distro = "kilted"))]
            timestamp: crate::time::nanoseconds(now),
            #[cfg(not(any(ros_distro = "humble", ros_distro = "jazzy", ros_distro = "kilted")))]
            stamp: crate::time::to_stamp(now),
            transition: self.transition(),
            start_state: self.start.into(),
            goal_state: self.goal.into(),
        }
    }
}
