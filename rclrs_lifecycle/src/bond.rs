//! The node's side of a bond: heartbeats for as long as it is Active.

mod listener;
mod protocol;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rclrs::IntoPrimitiveOptions;
use ros_env::{bond::msg::Status, std_msgs::msg::Header};

pub use self::protocol::ManagerLoss;
use crate::{
    control::Lanes,
    parameter::Parameter,
    plain::{Alarm, PlainNode, PlainPublisher},
    state::Edge,
    time, Result, State,
};

/// Relative, as in Nav2, so a node and its manager share a namespace or a remap.
pub(crate) const TOPIC: &str = "bond";

pub(crate) struct Bond {
    pulse: PlainNode,
    control: PlainNode,
    period: Parameter<Duration>,
    /// The first part of every instance id of ours, by which we know our own heartbeats.
    instance_prefix: String,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    publisher: Option<PlainPublisher<Status>>,
    instances: u64,
    live: Option<Live>,
}

struct Live {
    heartbeat: Status,
    started: Duration,
    period: Duration,
    is_failing: bool,
    _next: Option<Alarm>,
}

impl Bond {
    pub(crate) fn new(lanes: &Lanes, period: Parameter<Duration>) -> Result<Arc<Self>> {
        let mut instance_prefix = lanes.pulse.unique_id();
        instance_prefix.truncate(instance_prefix.len() - 12);
        let bond = Self {
            pulse: lanes.pulse.clone(),
            control: lanes.control.clone(),
            period,
            instance_prefix,
            inner: Mutex::default(),
        };
        // Made early, so that the manager has discovered it by the first activation.
        bond.advertise(&mut bond.inner.lock())?;
        Ok(Arc::new(bond))
    }

    fn advertise(&self, inner: &mut Inner) -> Result {
        if inner.publisher.is_none() && !self.period.get().is_zero() {
            inner.publisher = Some(self.pulse.create_publisher(TOPIC.keep_last(5))?);
        }
        Ok(())
    }

    /// Starts or ends the bond as the node enters or leaves Active.
    pub(crate) fn follow(self: &Arc<Self>, edge: Edge) -> Result {
        match edge.goal {
            State::Active => self.start(),
            _ => self.end(),
        }
    }

    fn start(self: &Arc<Self>) -> Result {
        let (mut inner, period) = (self.inner.lock(), self.period.get());
        if period.is_zero() {
            return Ok(());
        }
        self.advertise(&mut inner)?;
        inner.instances += 1;
        let heartbeat = Status {
            header: Header::default(),
            id: self.pulse.name().into(),
            instance_id: format!("{}{:012x}", self.instance_prefix, inner.instances),
            active: true,
            heartbeat_timeout: protocol::TIMEOUT.as_secs_f32(),
            heartbeat_period: period.as_secs_f32(),
        };
        inner.live = Some(Live {
            heartbeat,
            started: self.pulse.steady_now(),
            period,
            is_failing: false,
            _next: None,
        });
        self.beat(&mut inner);
        Ok(())
    }

    /// Says goodbye once, if there is a bond.
    pub(crate) fn end(&self) -> Result {
        let Inner {
            publisher, live, ..
        } = &mut *self.inner.lock();
        let (Some(publisher), Some(mut live)) = (publisher, live.take()) else {
            return Ok(());
        };
        live.heartbeat.active = false;
        live.heartbeat.header.stamp = time::to_stamp(self.pulse.system_now());
        publisher.publish(live.heartbeat)
    }

    fn beat(self: &Arc<Self>, inner: &mut Inner) {
        let (Some(publisher), Some(live)) = (&inner.publisher, &mut inner.live) else {
            return;
        };
        live.heartbeat.header.stamp = time::to_stamp(self.pulse.system_now());
        let sent = publisher.publish(&live.heartbeat);
        if let (false, Err(error)) = (std::mem::replace(&mut live.is_failing, sent.is_err()), sent)
        {
            let logger = self.control.logger().clone();
            self.control
                .post(move || logger.error(format_args!("{error:#}")));
        }
        let (now, bond) = (self.pulse.steady_now(), Arc::downgrade(self));
        let next = now.saturating_add(protocol::pause_after_beat(now - live.started, live.period));
        live._next = Some(self.pulse.post_at(next, move || {
            bond.upgrade()
                .map_or((), |bond| bond.beat(&mut bond.inner.lock()))
        }));
    }

    /// Whether a message is from the other end of this node's bond.
    fn is_from_manager(&self, heartbeat: &Status) -> bool {
        heartbeat.id == self.pulse.name()
            && !heartbeat.instance_id.starts_with(&self.instance_prefix)
    }
}
