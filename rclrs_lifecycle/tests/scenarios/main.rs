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

mod ros;
mod scripted;
mod transitions;
