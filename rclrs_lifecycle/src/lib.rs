//! ROS 2 managed (lifecycle) nodes for Rust, on rclrs.
//!
//! Implement [`LifecycleNode`], [`run`] it on ROS, and test the same type on a [`MockExecutor`]:
//!
//! ```
//! use rclrs_lifecycle::{prelude::*, ros_env::std_msgs::msg::Float64};
//!
//! struct Limiter {
//!     out: Publisher<Float64>,
//!     max_speed: Parameter<f64>,
//! }
//!
//! impl LifecycleNode for Limiter {
//!     fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
//!         ctx.create_subscription("speed_raw", |node, _, speed: Float64| {
//!             let limit = node.max_speed.get();
//!             node.out.publish(Float64 { data: speed.data.clamp(-limit, limit) })?;
//!             Ok(())
//!         })?;
//!         Ok(Self { out: ctx.create_publisher("speed")?, max_speed: ctx.declare_parameter("max_speed", 0.5)? })
//!     }
//!
//!     fn on_deactivate(&mut self, _: &mut Context<Self>) -> Result {
//!         self.out.publish(Float64 { data: 0.0 })?; // the last thing on the topic is "stop"
//!         Ok(())
//!     }
//! }
//!
//! // A program's main is `rclrs_lifecycle::run::<Limiter>("limiter")`. A test is:
//! let mut ros = MockExecutor::new();
//! let limiter = ros.add_node::<Limiter>("limiter")?;
//! let out = ros.record::<Float64>("speed");
//! ros.bring_up(&limiter)?;
//! ros.publish("speed_raw", Float64 { data: 2.0 });
//! assert_eq!(out.take(), [Float64 { data: 0.5 }]);
//! # Result::<()>::Ok(())
//! ```

mod action;
#[cfg(feature = "bond")]
mod bond;
mod client;
mod clock;
mod context;
mod control;
mod error;
mod event;
mod gate;
mod graph;
mod handle;
mod host;
mod lifecycle_client;
mod logger;
mod machine;
mod mock;
mod names;
mod node;
mod options;
mod parameter;
mod pending;
pub mod plain;
mod process;
mod publisher;
pub mod qos;
mod runner;
mod runtime;
mod service;
mod state;
mod status;
mod subscription;
mod task;
pub mod time;
mod timer;
mod topic_name;
mod transport;
mod wait;
mod watchdog;

pub use anyhow;
pub use rclrs;
pub use ros_env;

#[cfg(feature = "bond")]
pub use self::bond::ManagerLoss;
pub use self::{
    action::{
        ActionClient, ActionOptions, ActionServer, GoalError, GoalEvent, GoalHandle, GoalOutcome,
        GoalRequest, GoalStatus, SentGoal, WhenBusy,
    },
    client::Client,
    clock::Clock,
    context::Context,
    error::{
        fault, refusal, Cause, Error, Fault, Origin, Recovery, Refusal, Result, TransitionError,
    },
    event::TransitionEvent,
    handle::NodeHandle,
    lifecycle_client::{LifecycleClient, LifecycleError, TransitionEvents},
    logger::{printable, LogLevel, LogLine, Logger},
    mock::{MockActionServer, MockExecutor, MockServer, Recorder, Scheduled},
    node::LifecycleNode,
    options::{EndpointOptions, NodeOptions, Ungated},
    parameter::{
        IntoParameterOptions, Parameter, ParameterDefault, ParameterError, ParameterFields,
        ParameterKind, ParameterNumber, ParameterOptions, ParameterStruct, ParameterType,
        ParameterValue, ProposedParameters,
    },
    pending::Pending,
    plain::CallError,
    process::{run, run_with},
    publisher::{Delivery, Publisher},
    runtime::Runtime,
    service::{Refuse, Service},
    state::{State, Transition},
    status::{Failure, FailureKind, Status},
    subscription::Subscription,
    task::{StopToken, Task},
    timer::{IntoTimerOptions, Timer, TimerOptions},
    topic_name::TopicName,
    wait::{Interruption, WaitError},
    watchdog::{Freshness, Verdict},
};

/// What nearly every node and test needs: `use rclrs_lifecycle::prelude::*;`.
pub mod prelude {
    pub use crate::{parameter_enum, parameter_struct, ParameterValue, ProposedParameters};
    pub use anyhow::{anyhow, bail, ensure, Context as _};
    pub use rclrs::IntoPrimitiveOptions as _;

    pub use crate::{
        fault, parameter::IntoParameterOptions as _, refusal, ActionClient, Cause, Context,
        Delivery, Fault, GoalEvent, GoalHandle, GoalOutcome, GoalRequest, IntoTimerOptions as _,
        LifecycleNode, MockExecutor, NodeHandle, NodeOptions, Parameter, Publisher, Recovery,
        Refusal, Result, SentGoal, State, StopToken, Transition, Ungated as _,
    };
    pub use crate::{qos::Presets as _, Client, Freshness, Refuse, Verdict};
}
