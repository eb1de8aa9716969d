//! A ROS domain on this machine that no other test is using.

use std::{
    ffi::OsStr,
    fs::File,
    process::Command,
    sync::{Arc, LazyLock, Mutex, Once},
};

use rclrs_lifecycle::{rclrs::InitOptions, Runtime};

use super::{poll, PATIENCE};

const LOOPBACK_ONLY: (&str, &str) = match env!("ROS_DISTRO").as_bytes() {
    b"humble" => ("ROS_LOCALHOST_ONLY", "1"),
    _ => ("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
};

/// Fast DDS numbers a process's participants across its domains, and on loopback two that are both
/// beyond the 32nd never find each other. This leaves each test four, however many cores run tests.
const MOST_DOMAINS_PER_PROCESS: usize = 8;

/// Each domain of this process holds a clone.
static SHARES: LazyLock<Mutex<Arc<()>>> = LazyLock::new(Mutex::default);

pub struct Domain {
    pub id: usize,
    _lock: File,
    _share: Arc<()>,
}

impl Domain {
    pub fn claim() -> Self {
        // Every test comes through here before it starts DDS, so nothing is reading the environment yet.
        static CONFINE: Once = Once::new();
        CONFINE.call_once(|| std::env::set_var(LOOPBACK_ONLY.0, LOOPBACK_ONLY.1));
        let claim = |id| {
            let shares = SHARES.lock().unwrap();
            let _share = (Arc::strong_count(&shares) <= MOST_DOMAINS_PER_PROCESS)
                .then(|| Arc::clone(&shares))?;
            let lock = File::create(
                std::env::temp_dir().join(format!("rclrs_lifecycle_domain_{id}.lock")),
            )
            .ok()?;
            lock.try_lock().ok().map(|()| Self {
                id,
                _lock: lock,
                _share,
            })
        };
        // A machine may run more tests at once than there are domains.
        poll(PATIENCE * 10, || (20..80).find_map(claim)).expect("all test domains are in use")
    }

    pub fn runtime(&self) -> Runtime {
        self.runtime_with(&[])
    }

    pub fn runtime_with(&self, arguments: &[&str]) -> Runtime {
        let arguments = arguments.iter().map(ToString::to_string);
        Runtime::new(arguments, InitOptions::new().with_domain_id(Some(self.id))).unwrap()
    }

    /// A command that will run in this domain.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env("ROS_DOMAIN_ID", self.id.to_string())
            .env("PYTHONUNBUFFERED", "1");
        command
    }
}
