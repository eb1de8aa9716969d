//! The standard lifecycle: 11 states and 25 edges, in the order in which rcl registers them.

use std::fmt;

/// A lifecycle state. A node rests in a primary state and passes through the others while a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    /// No node is ever in this state.
    Unknown = 0,
    /// The node has no value and no entities. Every node starts here.
    Unconfigured = 1,
    /// The node is configured and silent.
    Inactive = 2,
    /// Callbacks run and publishers send.
    Active = 3,
    /// The node is over. Only its lifecycle services still answer.
    Finalized = 4,
    /// `on_configure` is running.
    Configuring = 10,
    /// `on_cleanup` is running.
    CleaningUp = 11,
    /// The hooks of a shutdown are running.
    ShuttingDown = 12,
    /// `on_activate` is running.
    Activating = 13,
    /// `on_deactivate` is running, or waits for a callback to return.
    Deactivating = 14,
    /// `on_error` is running.
    ErrorProcessing = 15,
}

impl State {
    /// Every state, in the order of `get_available_states`.
    pub const ALL: [Self; 11] = [
        Self::Unknown,
        Self::Unconfigured,
        Self::Inactive,
        Self::Active,
        Self::Finalized,
        Self::Configuring,
        Self::CleaningUp,
        Self::ShuttingDown,
        Self::Activating,
        Self::Deactivating,
        Self::ErrorProcessing,
    ];

    /// The id on the wire.
    pub fn id(self) -> u8 {
        self as u8
    }

    /// The state with this id on the wire.
    pub fn from_id(id: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.id() == id)
    }

    /// The state with this label on the wire.
    pub fn from_label(label: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.label() == label)
    }

    /// The label on the wire.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Unconfigured => "unconfigured",
            Self::Inactive => "inactive",
            Self::Active => "active",
            Self::Finalized => "finalized",
            Self::Configuring => "configuring",
            Self::CleaningUp => "cleaningup",
            Self::ShuttingDown => "shuttingdown",
            Self::Activating => "activating",
            Self::Deactivating => "deactivating",
            Self::ErrorProcessing => "errorprocessing",
        }
    }

    /// Whether a node can rest here: Unconfigured, Inactive, Active or Finalized.
    pub fn is_primary(self) -> bool {
        matches!(
            self,
            Self::Unconfigured | Self::Inactive | Self::Active | Self::Finalized
        )
    }

    /// The next transition on the way to `goal`, or `None` if the node is there, busy or cannot get there.
    ///
    /// The way to Finalized leads through Unconfigured, because a C++ or Python node that is shut down
    /// directly runs neither `on_deactivate` nor `on_cleanup`.
    ///
    /// ```
    /// use rclrs_lifecycle::{State, Transition};
    ///
    /// assert_eq!(State::Unconfigured.step_toward(State::Active), Some(Transition::Configure));
    /// assert_eq!(State::Finalized.step_toward(State::Active), None);
    /// ```
    pub fn step_toward(self, goal: Self) -> Option<Transition> {
        match (self, goal) {
            (Self::Unconfigured, Self::Inactive | Self::Active) => Some(Transition::Configure),
            (Self::Unconfigured, Self::Finalized) => Some(Transition::Shutdown),
            (Self::Inactive, Self::Active) => Some(Transition::Activate),
            (Self::Inactive, Self::Unconfigured | Self::Finalized) => Some(Transition::Cleanup),
            (Self::Active, Self::Inactive | Self::Unconfigured | Self::Finalized) => {
                Some(Transition::Deactivate)
            }
            _ => None,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}

/// A transition that can be requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Transition {
    /// From Unconfigured to Inactive.
    Configure,
    /// From Inactive to Unconfigured.
    Cleanup,
    /// From Inactive to Active.
    Activate,
    /// From Active to Inactive.
    Deactivate,
    /// From Unconfigured, Inactive or Active to Finalized.
    Shutdown,
}

impl Transition {
    /// Every transition that can be requested.
    pub const ALL: [Self; 5] = [
        Self::Configure,
        Self::Cleanup,
        Self::Activate,
        Self::Deactivate,
        Self::Shutdown,
    ];

    /// The label on the wire.
    pub fn label(self) -> &'static str {
        match self {
            Self::Configure => "configure",
            Self::Cleanup => "cleanup",
            Self::Activate => "activate",
            Self::Deactivate => "deactivate",
            Self::Shutdown => "shutdown",
        }
    }

    /// The id on the wire when requested in `state`, or `None` if it is not allowed there.
    pub fn id_from(self, state: State) -> Option<u8> {
        Edge::find(state, self.label()).map(|edge| edge.id)
    }

    /// The state that the node is in while the hook runs.
    pub fn via(self) -> State {
        match self {
            Self::Configure => State::Configuring,
            Self::Cleanup => State::CleaningUp,
            Self::Activate => State::Activating,
            Self::Deactivate => State::Deactivating,
            Self::Shutdown => State::ShuttingDown,
        }
    }

    /// The state that the node ends in if the hook succeeds.
    pub fn goal(self) -> State {
        match self {
            Self::Configure | Self::Deactivate => State::Inactive,
            Self::Cleanup => State::Unconfigured,
            Self::Activate => State::Active,
            Self::Shutdown => State::Finalized,
        }
    }
}

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}

/// How a transition state is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Success,
    Failure,
    Error,
}

const SUCCESS: &str = "transition_success";
const FAILURE: &str = "transition_failure";
const ERROR: &str = "transition_error";

impl Outcome {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Success => SUCCESS,
            Self::Failure => FAILURE,
            Self::Error => ERROR,
        }
    }
}

/// One arrow of the state machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub(crate) id: u8,
    pub(crate) label: &'static str,
    pub(crate) start: State,
    pub(crate) goal: State,
}

impl Edge {
    pub(crate) const ALL: [Self; 25] = {
        use State::{
            Activating, Active, CleaningUp, Configuring, Deactivating, ErrorProcessing, Finalized,
            Inactive, ShuttingDown, Unconfigured,
        };
        const fn edge(id: u8, label: &'static str, start: State, goal: State) -> Edge {
            Edge {
                id,
                label,
                start,
                goal,
            }
        }
        [
            edge(1, "configure", Unconfigured, Configuring),
            edge(10, SUCCESS, Configuring, Inactive),
            edge(11, FAILURE, Configuring, Unconfigured),
            edge(12, ERROR, Configuring, ErrorProcessing),
            edge(2, "cleanup", Inactive, CleaningUp),
            edge(20, SUCCESS, CleaningUp, Unconfigured),
            edge(21, FAILURE, CleaningUp, Inactive),
            edge(22, ERROR, CleaningUp, ErrorProcessing),
            edge(3, "activate", Inactive, Activating),
            edge(30, SUCCESS, Activating, Active),
            edge(31, FAILURE, Activating, Inactive),
            edge(32, ERROR, Activating, ErrorProcessing),
            edge(4, "deactivate", Active, Deactivating),
            edge(40, SUCCESS, Deactivating, Inactive),
            edge(41, FAILURE, Deactivating, Active),
            edge(42, ERROR, Deactivating, ErrorProcessing),
            edge(5, "shutdown", Unconfigured, ShuttingDown),
            edge(6, "shutdown", Inactive, ShuttingDown),
            edge(7, "shutdown", Active, ShuttingDown),
            edge(50, SUCCESS, ShuttingDown, Finalized),
            edge(51, FAILURE, ShuttingDown, Finalized),
            edge(52, ERROR, ShuttingDown, ErrorProcessing),
            edge(60, SUCCESS, ErrorProcessing, Unconfigured),
            edge(61, FAILURE, ErrorProcessing, Finalized),
            edge(62, ERROR, ErrorProcessing, Finalized),
        ]
    };

    pub(crate) fn leaving(state: State) -> impl Iterator<Item = Self> {
        Self::ALL
            .into_iter()
            .filter(move |edge| edge.start == state)
    }

    pub(crate) fn find(state: State, label: &str) -> Option<Self> {
        Self::leaving(state).find(|edge| edge.label == label)
    }
}
