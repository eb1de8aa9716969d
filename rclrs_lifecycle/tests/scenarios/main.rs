//! One suite of scenarios, each run on the mock and on real DDS.

#[path = "../support/mod.rs"]
mod support;

/// Runs each named `fn(&mut Ros) -> Result` as two tests.
macro_rules! on_both {
    ($($scenario:ident),* $(,)?) => {
        mod mock {
            $(#[test] fn $scenario() { super::$scenario(&mut crate::ros::Ros::mock()).unwrap(); })*
        }
        mod dds {
            $(#[test] fn $scenario() { super::$scenario(&mut crate::ros::Ros::dds()).unwrap(); })*
        }
    };
}

mod action_clients;
mod action_servers;
mod actions_with_rclpy;
#[cfg(feature = "bond")]
mod bond;
mod clients;
mod faults;
mod gates;
mod goals;
mod hosting;
mod lifecycle_client;
mod mock_executor;
mod mock_tasks;
mod parameters;
mod qos;
mod races;
mod random_walks;
mod rclpy_conformance;
mod ros;
mod scopes;
mod scripted;
mod services;
mod tasks;
mod timers;
mod transitions;
mod waits;
mod whole_process;
