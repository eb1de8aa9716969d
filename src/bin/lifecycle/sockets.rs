//! Notices when discovery loses data in this process's own sockets.
//!
//! All peers answer a newcomer at once, and a handful of them overflow a socket's default buffer. A
//! peer whose answer is dropped stays invisible until it offers it again, while the graph looks quiet.

use std::{io, os::fd::RawFd};

use libc::{c_int, socklen_t, SK_MEMINFO_DROPS, SOL_SOCKET, SO_MEMINFO, SO_RCVBUF};

/// The kernel lowers this to what `net.core.rmem_max` allows.
const BUFFER_BYTES: c_int = 16 << 20;

/// The sockets that DDS has opened.
pub struct Sockets(Vec<RawFd>);

impl Sockets {
    /// Finds them, and gives each the largest receive buffer that is allowed.
    pub fn enlarge() -> io::Result<Self> {
        let mut sockets = Vec::new();
        for entry in std::fs::read_dir("/proc/self/fd")? {
            let descriptor = entry?
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok());
            sockets.extend(descriptor.filter(|&descriptor| {
                let (value, length) = (
                    std::ptr::from_ref(&BUFFER_BYTES).cast(),
                    size_of::<c_int>() as socklen_t,
                );
                // SAFETY: the value is an int of that length. On anything but a socket, the call fails.
                descriptor > libc::STDERR_FILENO
                    && unsafe { libc::setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, value, length) }
                        == 0
            }));
        }
        Ok(Self(sockets))
    }

    /// How many datagrams they have dropped so far.
    pub fn drops(&self) -> u64 {
        let drops = |&socket: &RawFd| {
            let mut counters = [0u32; SK_MEMINFO_DROPS as usize + 1];
            let mut length = size_of_val(&counters) as socklen_t;
            // SAFETY: the kernel writes at most `length` bytes. If the call fails, the counters stay 0.
            unsafe {
                libc::getsockopt(
                    socket,
                    SOL_SOCKET,
                    SO_MEMINFO,
                    counters.as_mut_ptr().cast(),
                    &mut length,
                )
            };
            u64::from(counters[SK_MEMINFO_DROPS as usize])
        };
        self.0.iter().map(drops).sum()
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn an_overflow_is_counted() -> io::Result<()> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        let (sockets, datagram) = (Sockets::enlarge()?, [0; 60_000]);
        socket.send_to(&datagram, socket.local_addr()?)?;
        assert_eq!(sockets.drops(), 0);
        // The kernel doubles the size that is asked for.
        for _ in 0..=2 * BUFFER_BYTES as usize / datagram.len() {
            socket.send_to(&datagram, socket.local_addr()?)?;
        }
        assert!(sockets.drops() > 0);
        Ok(())
    }
}
