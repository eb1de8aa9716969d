//! Counts what Rust code has allocated, to tell the library's memory from the middleware's.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

const PREFIX: &str = "live bytes ";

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

/// Prints the count five times a second, for [`latest`] in another process.
pub fn keep_printing() {
    thread::spawn(|| loop {
        println!("{PREFIX}{}", LIVE.load(Relaxed));
        thread::sleep(Duration::from_millis(200));
    });
}

pub fn latest(output: &str) -> u64 {
    let count = output
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(PREFIX)?.parse().ok());
    count.expect("the node has not printed its heap")
}
