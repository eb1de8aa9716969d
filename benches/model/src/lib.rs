//! Runs the library's hand-offs between threads under loom, which tries their interleavings.
//! See `docs/soak.md`.

#![cfg(test)]
#![allow(
    dead_code,
    unused_imports,
    reason = "the models use a part of each included file"
)]

mod models;
mod primitives;
mod surroundings;

include!(concat!(env!("OUT_DIR"), "/library.rs"));

use anyhow::Result as AnyResult;
use bell::Bell;
use surroundings::{
    plain, qos, time,
    transport::{self, Wake},
    wait, Interruption,
};

type Result<T = ()> = AnyResult<T>;

thread_local! {
    /// Shared by a model's threads, because loom runs them all on the test's own.
    static IS_SEEDED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Whether the faults that `build.rs` has planted are switched on.
fn is_seeded() -> bool {
    IS_SEEDED.get()
}
