//! A node's ROS clock: the system's, or `/clock` under `use_sim_time`.

use std::{
    sync::{
        atomic::{AtomicU64, Ordering::SeqCst},
        Arc,
    },
    time::Duration,
};

use rclrs::IntoPrimitiveOptions;
use ros_env::{builtin_interfaces::msg::Time, rosgraph_msgs};

use crate::{
    plain::{PlainNode, Registration},
    time,
    transport::{Bell, Listeners, Platform},
    Result,
};

/// Tells the time, from any thread.
#[derive(Clone)]
pub struct Clock {
    platform: Arc<dyn Platform>,
    simulated: Option<Arc<Simulated>>,
}

struct Simulated {
    now: AtomicU64,
    /// The node's thread sleeps through every tick before this one.
    wake_at: AtomicU64,
    ticks: Listeners,
}

impl Clock {
    pub(crate) fn system(platform: &Arc<dyn Platform>) -> Self {
        Self {
            platform: Arc::clone(platform),
            simulated: None,
        }
    }

    /// Follows `/clock` while the registration lives, and rings `bell` when a timer needs a look.
    pub(crate) fn simulated(io: &PlainNode, bell: Arc<Bell>) -> Result<(Self, Registration)> {
        let simulated = Arc::new(Simulated {
            now: AtomicU64::new(0),
            wake_at: AtomicU64::new(u64::MAX),
            ticks: Listeners::default(),
        });
        let clock = Self {
            simulated: Some(Arc::clone(&simulated)),
            ..Self::system(io.platform())
        };
        let ticks = io.create_subscription(
            "/clock".qos(rclrs::QOS_PROFILE_CLOCK),
            move |tick: rosgraph_msgs::msg::Clock| {
                let now = time::nanoseconds(time::from_stamp(&tick.clock));
                let before = simulated.now.swap(now, SeqCst);
                if now < before || now >= simulated.wake_at.load(SeqCst) {
                    bell.ring();
                }
                simulated.ticks.announce();
            },
        )?;
        Ok((clock, ticks))
    }

    /// ROS time since its epoch. Under `use_sim_time` it is zero until `/clock` speaks, and may jump.
    pub fn now(&self) -> Duration {
        self.simulated_now()
            .unwrap_or_else(|| self.platform.system_now())
    }

    /// [`now`](Self::now), for a message header.
    pub fn stamp(&self) -> Time {
        time::to_stamp(self.now())
    }

    /// The time since the process started. It never jumps or pauses.
    pub fn steady_now(&self) -> Duration {
        self.platform.steady_now()
    }

    pub(crate) fn platform(&self) -> &Arc<dyn Platform> {
        &self.platform
    }

    /// Announces each message on `/clock`, under `use_sim_time`.
    pub(crate) fn ticks(&self) -> Option<&Listeners> {
        self.simulated.as_ref().map(|simulated| &simulated.ticks)
    }

    pub(crate) fn simulated_now(&self) -> Option<Duration> {
        self.simulated
            .as_ref()
            .map(|simulated| Duration::from_nanos(simulated.now.load(SeqCst)))
    }

    /// Asks for a ring at a simulated time. Returns false if that time has come already.
    pub(crate) fn wake_at(&self, deadline: Option<Duration>) -> bool {
        self.simulated.as_ref().is_none_or(|simulated| {
            let deadline = deadline.map_or(u64::MAX, time::nanoseconds);
            simulated.wake_at.store(deadline, SeqCst);
            simulated.now.load(SeqCst) < deadline
        })
    }
}
