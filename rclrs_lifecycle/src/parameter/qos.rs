//! The standard `qos_overrides.<topic>.<publisher|subscription>.<policy>` parameters.

use std::time::Duration;

use rclrs::{
    IntoPrimitiveOptions, QoSDurabilityPolicy, QoSDuration, QoSHistoryPolicy, QoSLivelinessPolicy,
    QoSProfile, QoSReliabilityPolicy,
};

use super::{store::QOS_PREFIX, ParameterError, ParameterScope, ParameterStore, ParameterType};
use crate::{plain::PlainNode, qos::Side, transport::Address, Result};

impl PlainNode {
    /// Where one of this node's own endpoints goes, with the QoS that its parameters ask for.
    pub(crate) fn endpoint_address<'a>(
        &self,
        options: impl IntoPrimitiveOptions<'a>,
        side: Side,
        scope: ParameterScope,
    ) -> Result<Address<'a>> {
        let mut at = self.topic_address(options)?;
        let mut store = self.parameters().lock();
        if !store.has_qos_overrides {
            return Ok(at);
        }
        let side = match side {
            Side::Publishers => "publisher",
            Side::Subscriptions => "subscription",
        };
        let prefix = format!("{QOS_PREFIX}{}.{side}.", at.resolved);
        Policies {
            store: &mut store,
            prefix,
            scope,
        }
        .apply(&mut at.qos)?;
        Ok(at)
    }
}

struct Policies<'a> {
    store: &'a mut ParameterStore,
    prefix: String,
    scope: ParameterScope,
}

impl Policies<'_> {
    fn read<T: ParameterType>(&mut self, name: &str, policy: &mut T) -> Result<(), ParameterError> {
        if let Some(given) = self
            .store
            .given(&[&self.prefix, name].concat(), self.scope)?
        {
            *policy = given;
        }
        Ok(())
    }

    fn apply(mut self, qos: &mut QoSProfile) -> Result<(), ParameterError> {
        self.read("reliability", &mut qos.reliability)?;
        self.read("durability", &mut qos.durability)?;
        self.read("liveliness", &mut qos.liveliness)?;
        self.read(
            "avoid_ros_namespace_conventions",
            &mut qos.avoid_ros_namespace_conventions,
        )?;
        for (name, duration) in [
            ("deadline", &mut qos.deadline),
            ("lifespan", &mut qos.lifespan),
            ("liveliness_lease_duration", &mut qos.liveliness_lease),
        ] {
            let mut nanoseconds = None::<u64>;
            self.read(name, &mut nanoseconds)?;
            *duration = match nanoseconds {
                None => *duration,
                Some(0) => QoSDuration::SystemDefault,
                Some(longest) if longest == i64::MAX as u64 => QoSDuration::Infinite,
                Some(nanoseconds) => QoSDuration::Custom(Duration::from_nanos(nanoseconds)),
            };
        }
        let (mut history, mut depth) = match qos.history {
            QoSHistoryPolicy::KeepLast { depth } => (History::KeepLast, depth),
            QoSHistoryPolicy::SystemDefault { depth } => (History::SystemDefault, depth),
            QoSHistoryPolicy::KeepAll => (History::KeepAll, 10),
        };
        self.read("history", &mut history)?;
        self.read("depth", &mut depth)?;
        qos.history = match history {
            History::KeepLast if depth == 0 => {
                let name = format!("parameter {}depth", self.prefix);
                return Err(ParameterError::malformed(
                    name,
                    "with keep_last, expected 1 or more",
                ));
            }
            History::KeepLast => QoSHistoryPolicy::KeepLast { depth },
            History::SystemDefault => QoSHistoryPolicy::SystemDefault { depth },
            History::KeepAll => QoSHistoryPolicy::KeepAll,
        };
        Ok(())
    }
}

crate::parameter_enum! {
    enum History {
        KeepLast = "keep_last",
        KeepAll = "keep_all",
        SystemDefault = "system_default",
    }
}

/// Gives one of rclrs's policies the words that rmw has for it.
macro_rules! policy {
    ($policy:ty: $($variant:ident = $word:literal),*) => {
        crate::parameter_enum!(@impl $policy {
            $($variant = $word,)*
            SystemDefault = "system_default",
            #[cfg(not(ros_distro = "humble"))]
            BestAvailable = "best_available"
        });
    };
}

policy!(QoSReliabilityPolicy: Reliable = "reliable", BestEffort = "best_effort");
policy!(QoSDurabilityPolicy: Volatile = "volatile", TransientLocal = "transient_local");
policy!(QoSLivelinessPolicy: Automatic = "automatic", ManualByTopic = "manual_by_topic");
