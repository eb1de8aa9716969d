//! Counts what Rust code has allocated, to tell the library's memory from the middleware's.

use std::{alloc::System, thread, time::Duration};

use cap::Cap;

const PREFIX: &str = "live KiB ";

#[global_allocator]
static RUST_HEAP: Cap<System> = Cap::new(System, usize::MAX);

/// What the whole process has allocated and not freed, in C++ too.
fn all_live() -> usize {
    // SAFETY: the call only reads the allocator's counters, under its locks.
    let counters = unsafe { libc::mallinfo2() };
    counters.uordblks + counters.hblkhd
}

/// Prints the counts five times a second, for [`latest_kib`] in another process.
pub fn keep_printing() {
    thread::spawn(|| loop {
        println!(
            "{PREFIX}{} {}",
            RUST_HEAP.allocated() / 1024,
            all_live() / 1024
        );
        thread::sleep(Duration::from_millis(200));
    });
}

/// Rust's part of the heap, and all of it.
pub fn latest_kib(output: &str) -> (u64, u64) {
    let counts = output.lines().rev().find_map(|line| {
        let (rust, all) = line.strip_prefix(PREFIX)?.split_once(' ')?;
        Some((rust.parse().ok()?, all.parse().ok()?))
    });
    counts.expect("the node has not printed its heap")
}
