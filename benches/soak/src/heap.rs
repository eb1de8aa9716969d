//! Counts what Rust code has allocated, to tell the library's memory from the middleware's.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

const PREFIX: &str = "live KiB ";

static LIVE: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `block` came from `System` with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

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
            LIVE.load(Relaxed) / 1024,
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
