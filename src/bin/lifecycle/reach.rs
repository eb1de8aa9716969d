//! Counts the processes on this machine that our announcements do not reach.
//!
//! Confined to one machine, rmw_fastrtps announces only to the ports of a domain's first 32 participants.

use std::collections::BTreeSet;

const REACHED: usize = 32;
/// As many participants as have room in a domain's 250 ports.
const POSSIBLE: usize = 120;

/// The UDP ports that are in use.
pub struct Ports(BTreeSet<usize>);

impl Ports {
    /// Call this before DDS starts, so that our own are left out.
    pub fn read() -> Self {
        // A kernel that hides the table leaves nothing to count.
        Self::parse(&std::fs::read_to_string("/proc/net/udp").unwrap_or_default())
    }

    fn parse(table: &str) -> Self {
        let port = |row: &str| {
            let (_, port) = row.split_whitespace().nth(1)?.split_once(':')?;
            usize::from_str_radix(port, 16).ok()
        };
        Self(table.lines().filter_map(port).collect())
    }

    pub fn out_of_reach(&self, middleware: &str, domain: usize) -> usize {
        let is_confined =
            std::env::var("ROS_AUTOMATIC_DISCOVERY_RANGE").is_ok_and(|range| range == "LOCALHOST");
        if !(is_confined && middleware.starts_with("rmw_fastrtps")) {
            return 0;
        }
        // RTPS gives each participant a discovery port by this formula.
        let ports = (REACHED..POSSIBLE).map(|participant| 7410 + 250 * domain + 2 * participant);
        ports.filter(|port| self.0.contains(port)).count()
    }
}
