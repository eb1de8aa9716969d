//! What the programs `lifecycle_manager` and `lifecycle` share.

pub mod config;
#[cfg(doctest)]
mod docs;
pub mod driver;
pub mod reconciler;
