//! The parameters that every node has.

use std::time::Duration;

use crate::{
    parameter::{IntoParameterOptions, Parameter},
    plain::PlainNode,
    Result,
};

pub(crate) struct Settings {
    pub(crate) use_sim_time: bool,
    pub(crate) autostart: bool,
    pub(crate) stall_timeout: Parameter<Duration>,
    #[cfg(feature = "bond")]
    pub(crate) bond_heartbeat_period: Parameter<Duration>,
}

impl Settings {
    pub(super) fn declare(node: &PlainNode) -> Result<Self> {
        let switch = |name: &str, description| {
            Result::<bool>::Ok(
                node.declare_parameter(name.description(description).read_only(), false)?
                    .get(),
            )
        };
        let seconds = |name: &str, description, default| {
            node.declare_parameter(name.description(description), default)
        };
        Ok(Self {
            use_sim_time: switch("use_sim_time", "Follow /clock in place of the system clock")?,
            autostart: switch("autostart_node", "Configure and activate at start, without a manager")?,
            stall_timeout: seconds(
                "stall_timeout",
                "Seconds that one callback may take before the node leaves Active, counted as at least 0.01; 0 for no limit. Read on activation",
                Duration::from_secs(4),
            )?,
            #[cfg(feature = "bond")]
            bond_heartbeat_period: seconds(
                "bond_heartbeat_period",
                "Seconds between heartbeats; 0 for no bond. Read on activation",
                Duration::from_millis(100),
            )?,
        })
    }
}
