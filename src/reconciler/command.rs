//! The commands of `manage_nodes`, and what each asks of the nodes.

use std::fmt;

use rclrs_lifecycle::{State, Transition};

/// A command for the whole group. Each takes nodes from whatever state they are in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Configures all nodes, then activates them.
    Startup,
    /// Deactivates the nodes that are Active.
    Pause,
    /// The same as [`Command::Startup`].
    Resume,
    /// Deactivates all nodes, then cleans them up.
    Reset,
    /// Resets all nodes, then shuts them down.
    Shutdown,
    /// Configures the nodes that are Unconfigured.
    Configure,
    /// The same as [`Command::Reset`].
    Cleanup,
}

impl Command {
    /// Every command, at the index of its number in `nav2_msgs/srv/ManageLifecycleNodes`.
    pub const ALL: [Self; 7] = [
        Self::Startup,
        Self::Pause,
        Self::Resume,
        Self::Reset,
        Self::Shutdown,
        Self::Configure,
        Self::Cleanup,
    ];

    /// The commands that, one after the other, take a node from any state to exactly `state`.
    /// `None` if that is not a primary state.
    pub fn to_reach(state: State) -> Option<&'static [Self]> {
        match state {
            State::Unconfigured => Some(&[Self::Reset]),
            State::Inactive => Some(&[Self::Pause, Self::Configure]),
            State::Active => Some(&[Self::Startup]),
            State::Finalized => Some(&[Self::Shutdown]),
            _ => None,
        }
    }

    /// Each pass covers the whole group before the next begins.
    pub(super) fn passes(self) -> &'static [Goal] {
        match self {
            Self::Startup | Self::Resume => &[Goal::Seen, Goal::Configured, Goal::Active],
            Self::Configure => &[Goal::Seen, Goal::Configured],
            Self::Pause => &[Goal::Stopped],
            Self::Reset | Self::Cleanup => &[Goal::Stopped, Goal::Unconfigured],
            Self::Shutdown => &[Goal::Stopped, Goal::Released, Goal::Finalized],
        }
    }

    pub(super) fn stops(self) -> bool {
        self.passes().contains(&Goal::Stopped)
    }

    pub(super) fn activates(self) -> bool {
        self.passes().contains(&Goal::Active)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// What one pass asks of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    /// It has told its state.
    Seen,
    /// Inactive or Active.
    Configured,
    Active,
    /// Any primary state but Active.
    Stopped,
    Unconfigured,
    /// Unconfigured or Finalized.
    Released,
    Finalized,
}

impl Goal {
    pub(super) fn is_met_by(self, state: State) -> bool {
        match self {
            Self::Seen => true,
            Self::Configured => matches!(state, State::Inactive | State::Active),
            Self::Active => state == State::Active,
            Self::Stopped => state.is_primary() && state != State::Active,
            Self::Unconfigured => state == State::Unconfigured,
            Self::Released => matches!(state, State::Unconfigured | State::Finalized),
            Self::Finalized => state == State::Finalized,
        }
    }

    pub(super) fn next_step(self, state: State) -> Option<Transition> {
        let toward = match self {
            _ if self.is_met_by(state) => return None,
            Self::Seen | Self::Configured | Self::Stopped => State::Inactive,
            Self::Active => State::Active,
            Self::Unconfigured | Self::Released => State::Unconfigured,
            Self::Finalized => State::Finalized,
        };
        state.step_toward(toward)
    }
}
