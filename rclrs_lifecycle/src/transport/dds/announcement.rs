//! Keeps Fast DDS from announcing this process before it listens for the answers.
//!
//! A peer answers a new participant once. `RTPSParticipantImpl::enable` announces first and starts to
//! receive afterwards, so it drops the quickest answers, and finds those peers only when they next
//! announce themselves, up to 3 s later. Until then whatever they send to this process is lost.
//!
//! No setting changes that order. So this module stands in front of the two libc functions through
//! which the announcement leaves, and sends it a moment later. All else passes through unchanged.

use std::{
    cell::RefCell,
    ffi::CStr,
    mem::ManuallyDrop,
    panic::{catch_unwind, resume_unwind, AssertUnwindSafe},
    slice,
    sync::LazyLock,
};

use libc::{c_int, c_void, iovec, msghdr, size_t, sockaddr, socklen_t, ssize_t};

// Both are cancellation points, through which `pthread_cancel` unwinds.
type SendTo = unsafe extern "C-unwind" fn(
    c_int,
    *const c_void,
    size_t,
    c_int,
    *const sockaddr,
    socklen_t,
) -> ssize_t;
type SendMsg = unsafe extern "C-unwind" fn(c_int, *const msghdr, c_int) -> ssize_t;

/// Nothing in Rust calls them, so the linker needs a reason to keep them.
#[used]
static LINKED: (SendTo, SendMsg) = (sendto, sendmsg);

// SAFETY: the type is that of the C function.
static NEXT_SENDTO: LazyLock<SendTo> = LazyLock::new(|| unsafe { next_definition(c"sendto") });
// SAFETY: as above.
static NEXT_SENDMSG: LazyLock<SendMsg> = LazyLock::new(|| unsafe { next_definition(c"sendmsg") });

struct Datagram {
    socket: c_int,
    flags: c_int,
    address: Vec<u8>,
    data: Vec<u8>,
}

thread_local! {
    /// Without a destructor, so that a thread can still send while it ends.
    static HELD: ManuallyDrop<RefCell<Option<Vec<Datagram>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Runs `start`, which creates the participant, and only then sends what DDS has sent on this thread.
pub(super) fn postpone<T, E>(start: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    // Now, because a signal handler or a forked child must not be the first to need them.
    let _ = (*NEXT_SENDTO, *NEXT_SENDMSG);
    HELD.with(|held| held.replace(Some(Vec::new())));
    let started = catch_unwind(AssertUnwindSafe(start));
    let held = HELD.with(|held| held.take());
    let started = started.unwrap_or_else(|panic| resume_unwind(panic));
    // After a failure the sockets are closed, and their numbers may be someone else's.
    for datagram in held.iter().flatten().filter(|_| started.is_ok()) {
        let Datagram { address, data, .. } = datagram;
        // SAFETY: each pointer comes with its length. DDS repeats an announcement that fails to go out.
        unsafe {
            NEXT_SENDTO(
                datagram.socket,
                data.as_ptr().cast(),
                data.len(),
                datagram.flags,
                address.as_ptr().cast(),
                address.len() as socklen_t,
            )
        };
    }
    started
}

/// The function that a call would have reached without this module: libc's, or a preloaded one.
///
/// # Safety
/// `F` is a pointer to a function with the signature of `name`.
unsafe fn next_definition<F>(name: &CStr) -> F {
    // SAFETY: `name` is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    assert!(!address.is_null(), "libc has no {name:?}");
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Keeps an RTPS datagram that is sent inside [`postpone`], and gives its length.
///
/// # Safety
/// `address` is null or has `length` bytes, and each of `parts` is valid for reading.
unsafe fn hold<'a>(
    (socket, flags): (c_int, c_int),
    (address, length): (*const c_void, socklen_t),
    parts: impl Iterator<Item = &'a iovec>,
) -> Option<ssize_t> {
    HELD.with(|held| {
        let mut held = held.try_borrow_mut().ok()?;
        // Only a datagram has an address of its own. The bytes of a stream must keep their order.
        let held = held.as_mut().filter(|_| !address.is_null())?;
        // SAFETY: the caller vouches for these ranges.
        let bytes =
            |start: *const c_void, length| unsafe { slice::from_raw_parts(start.cast(), length) };
        let parts = parts.filter(|part| part.iov_len > 0);
        let data = Vec::from_iter(
            parts
                .flat_map(|part| bytes(part.iov_base, part.iov_len))
                .copied(),
        );
        let sent = data.starts_with(b"RTPS").then_some(data.len() as ssize_t)?;
        held.push(Datagram {
            socket,
            flags,
            address: bytes(address, length as usize).to_vec(),
            data,
        });
        Some(sent)
    })
}

/// What Fast DDS 2 sends with.
#[no_mangle]
unsafe extern "C-unwind" fn sendto(
    socket: c_int,
    data: *const c_void,
    length: size_t,
    flags: c_int,
    address: *const sockaddr,
    address_length: socklen_t,
) -> ssize_t {
    let whole = [iovec {
        iov_base: data.cast_mut(),
        iov_len: length,
    }];
    // SAFETY: the caller passes what `sendto` asks for, which covers what `hold` does.
    unsafe {
        hold(
            (socket, flags),
            (address.cast(), address_length),
            whole.iter(),
        )
        .unwrap_or_else(|| NEXT_SENDTO(socket, data, length, flags, address, address_length))
    }
}

/// What Fast DDS 3 sends with.
#[no_mangle]
unsafe extern "C-unwind" fn sendmsg(
    socket: c_int,
    message: *const msghdr,
    flags: c_int,
) -> ssize_t {
    // SAFETY: the caller passes null or a valid header, whose `msg_iov` has `msg_iovlen` entries.
    unsafe {
        let plain = message.as_ref().filter(|header| header.msg_controllen == 0);
        let held = plain.and_then(|header| {
            let parts = (0..header.msg_iovlen).map(|part| &*header.msg_iov.add(part));
            hold(
                (socket, flags),
                (header.msg_name, header.msg_namelen),
                parts,
            )
        });
        held.unwrap_or_else(|| NEXT_SENDMSG(socket, message, flags))
    }
}

#[cfg(test)]
mod tests {
    use std::{io, net::UdpSocket};

    use super::*;

    /// What arrives of `sent`, in order, if `start` ends with `outcome`.
    fn arrivals(sent: &[&str], outcome: Result<(), ()>) -> io::Result<Vec<String>> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        let send = |text: &str| socket.send_to(text.as_bytes(), socket.local_addr().unwrap());
        let _ = postpone(|| {
            sent.iter()
                .for_each(|text| assert_eq!(send(text).unwrap(), text.len()));
            outcome
        });
        send("RTPS end")?;
        let (mut texts, mut buffer) = (Vec::new(), [0; 64]);
        while texts.last().is_none_or(|text| text != "RTPS end") {
            let length = socket.recv(&mut buffer)?;
            texts.push(String::from_utf8_lossy(&buffer[..length]).into_owned());
        }
        Ok(texts)
    }

    #[test]
    fn only_what_dds_sends_is_postponed() -> io::Result<()> {
        let arrived = arrivals(&["RTPS 1", "other", "RTPS 2"], Ok(()))?;
        assert_eq!(arrived, ["other", "RTPS 1", "RTPS 2", "RTPS end"]);
        Ok(())
    }

    #[test]
    fn a_participant_that_failed_to_start_is_not_announced() -> io::Result<()> {
        assert_eq!(arrivals(&["RTPS 1"], Err(()))?, ["RTPS end"]);
        Ok(())
    }
}
