//! What the tests on real DDS share, in every package of the workspace.

#![allow(
    dead_code,
    unused_imports,
    unreachable_pub,
    reason = "each test binary uses a different part"
)]

mod domain;
mod peer;
mod process;

use std::time::Duration;

pub use self::{
    domain::Domain,
    peer::{expect, Inbox, Remote},
    process::{poll, Process},
};

/// How long a test waits for what must happen. Long, because only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long a test watches for what must not happen.
pub const QUIET: Duration = Duration::from_millis(250);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}
