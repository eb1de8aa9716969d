//! Keeps Fast DDS from announcing this process before it listens for the answers.
//!
//! A peer answers a new participant once. Fast DDS sends its first announcement before it starts to
//! receive, so it drops the quickest answers, and finds those peers only when they next announce
//! themselves, up to 3 s later. Until then a part of the graph looks like all of it.
//!
//! No ROS setting changes that order. So this program defines the two libc functions through which
//! the announcement leaves, and loses it, as a network might. DDS repeats it 100 ms later.

use std::cell::Cell;

use libc::{c_int, c_long, c_void, msghdr, size_t, sockaddr, socklen_t, ssize_t};

thread_local! {
    static IS_MUTED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `start`, and loses the datagrams that this thread sends meanwhile.
pub fn skip<T>(start: impl FnOnce() -> T) -> T {
    IS_MUTED.set(true);
    let started = start();
    IS_MUTED.set(false);
    started
}

/// Only a datagram has an address of its own. Bytes must never go missing from a stream.
fn is_lost(address: *const c_void) -> bool {
    IS_MUTED.get() && !address.is_null()
}

/// What Fast DDS 2 sends with.
#[no_mangle]
unsafe extern "C" fn sendto(
    socket: c_int,
    data: *const c_void,
    length: size_t,
    flags: c_int,
    address: *const sockaddr,
    address_length: socklen_t,
) -> ssize_t {
    if is_lost(address.cast()) {
        return length as ssize_t;
    }
    // SAFETY: this is the system call that the caller asked for, with the caller's arguments.
    unsafe {
        libc::syscall(
            libc::SYS_sendto,
            c_long::from(socket),
            data,
            length,
            c_long::from(flags),
            address,
            address_length as size_t,
        ) as ssize_t
    }
}

/// What Fast DDS 3 sends with.
#[no_mangle]
unsafe extern "C" fn sendmsg(socket: c_int, message: *const msghdr, flags: c_int) -> ssize_t {
    // SAFETY: the caller passes a valid header, whose `msg_iov` has `msg_iovlen` entries. Otherwise
    // this is the system call that the caller asked for.
    unsafe {
        if is_lost((*message).msg_name) {
            let parts =
                (0..(*message).msg_iovlen).map(|part| (*(*message).msg_iov.add(part)).iov_len);
            return parts.sum::<size_t>() as ssize_t;
        }
        libc::syscall(
            libc::SYS_sendmsg,
            c_long::from(socket),
            message,
            c_long::from(flags),
        ) as ssize_t
    }
}
