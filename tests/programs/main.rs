//! The programs as users run them, on real DDS.

mod manager;
#[path = "../../rclrs_lifecycle/tests/support/mod.rs"]
mod support;
mod tool;
