//! The least that the included files need of ROS and of the rest of the library.

use std::{borrow::Cow, sync::Arc, task::Waker, time::Duration};

use crate::{bell::Bell, primitives, Result};

pub trait Message: Clone + Send + Sync + 'static {}
impl Message for &'static str {}

pub trait MessageCow<'a, T: Message> {
    fn into_cow(self) -> Cow<'a, T>;
}

impl<'a, T: Message> MessageCow<'a, T> for T {
    fn into_cow(self) -> Cow<'a, T> {
        Cow::Owned(self)
    }
}

#[derive(Clone, Copy)]
pub struct QoSProfile {
    pub is_latched: bool,
}

pub const QOS_PROFILE_CLOCK: QoSProfile = QoSProfile { is_latched: false };

pub trait IntoPrimitiveOptions: Sized {
    fn qos(self, _: QoSProfile) -> Self {
        self
    }
}
impl IntoPrimitiveOptions for &str {}

pub mod builtin_interfaces {
    pub mod msg {
        pub type Time = std::time::Duration;
    }
}

pub mod rosgraph_msgs {
    pub mod msg {
        pub struct Clock {
            pub clock: std::time::Duration,
        }
    }
}

pub mod time {
    pub use std::convert::identity as to_stamp;

    use super::Duration;

    pub fn from_stamp(stamp: &Duration) -> Duration {
        *stamp
    }

    pub fn nanoseconds(time: Duration) -> u64 {
        time.as_nanos() as u64
    }
}

pub mod qos {
    use super::QoSProfile;

    pub fn is_latched(qos: &QoSProfile) -> bool {
        qos.is_latched
    }

    pub fn depth(_: &QoSProfile) -> usize {
        usize::MAX
    }

    pub fn push_within<T>(queue: &mut std::collections::VecDeque<T>, _: usize, item: T) {
        queue.push_back(item);
    }
}

pub mod transport {
    use super::{Arc, Cow, Duration, QoSProfile};
    pub(crate) use crate::bell::Bell;

    pub struct Address {
        pub resolved: String,
        pub qos: QoSProfile,
    }

    pub trait Writer<T: Clone>: Send + Sync {
        fn write(&self, message: Cow<'_, T>);

        fn matched(&self) -> usize {
            0
        }
    }

    #[derive(Default)]
    pub struct Listeners(());

    impl Listeners {
        pub fn announce(&self) {}
    }

    /// Time stands still.
    pub trait Platform: Send + Sync {
        fn steady_now(&self) -> Duration {
            Duration::ZERO
        }

        fn system_now(&self) -> Duration {
            Duration::ZERO
        }

        fn deadline(&self, timeout: Duration) -> Duration {
            timeout
        }
    }
    impl Platform for () {}

    impl dyn Platform {
        pub(crate) fn block_on<T>(
            &self,
            bell: &Bell,
            _: Option<Duration>,
            mut poll: impl FnMut() -> Option<T>,
        ) -> Option<T> {
            loop {
                match poll() {
                    None => bell.wait(None),
                    value => return value,
                }
            }
        }
    }

    pub type Wake = Arc<dyn Fn() + Send + Sync>;
}

/// What has gone out, in order. Writing takes a lock of loom's, so a thread can be preempted there.
pub type Sent = Arc<primitives::Mutex<Vec<&'static str>>>;

impl transport::Writer<&'static str> for Sent {
    fn write(&self, message: Cow<'_, &'static str>) {
        self.lock().push(*message);
    }
}

pub mod plain {
    use std::any::Any;

    use super::{
        rosgraph_msgs::msg::Clock,
        transport::{Address, Platform, Writer},
        Arc, Cow, Message, Result, Sent,
    };

    pub struct PlainNode {
        pub identity: Identity,
        pub platform: Arc<dyn Platform>,
    }

    pub struct Identity {
        pub wire: Wire,
    }

    pub struct Wire(pub Sent);

    impl Wire {
        pub fn writer<T: Message>(&self, _: &Address) -> Result<Box<dyn Writer<T>>> {
            let writer: Box<dyn Writer<&'static str>> = Box::new(Arc::clone(&self.0));
            let writer: Box<dyn Any> = Box::new(writer);
            Ok(*writer.downcast().unwrap())
        }
    }

    /// The callback itself, for the model to call.
    pub type Registration = Box<dyn FnMut(Clock) + Send>;

    impl PlainNode {
        pub fn platform(&self) -> &Arc<dyn Platform> {
            &self.platform
        }

        pub fn create_subscription(
            &self,
            _: &str,
            callback: impl FnMut(Clock) + Send + 'static,
        ) -> Result<Registration> {
            Ok(Box::new(callback))
        }
    }

    pub fn write<T: Message>(writer: &dyn Writer<T>, _: &str, message: Cow<'_, T>) -> Result {
        writer.write(message);
        Ok(())
    }
}

pub mod linger {
    use super::{
        transport::{Address, Writer},
        Duration, Message, QoSProfile,
    };

    pub const DELIVERY_TIME: Duration = Duration::ZERO;

    pub struct Lingering;

    impl Lingering {
        pub fn keep<T: Message>(&self, _: &str, _: QoSProfile, _: Box<dyn Writer<T>>) {}

        pub fn reclaim<T: Message>(&self, _: &Address) -> Option<Box<dyn Writer<T>>> {
            None
        }
    }
}

pub enum Interruption {
    OwnThread,
}

/// The waits of a thread that nothing interrupts.
pub mod wait {
    use super::{transport::Platform, Arc, Bell, Duration, Interruption, Waker};

    pub struct Waiter;

    impl Waiter {
        pub(crate) fn is_thread_of(_: &Arc<Bell>) -> bool {
            false
        }

        pub fn block_on<T>(
            platform: &(dyn Platform + 'static),
            deadline: Option<Duration>,
            mut poll: impl FnMut(&Waker) -> Option<T>,
        ) -> Result<Option<T>, Interruption> {
            let bell = Arc::new(Bell::default());
            let waker = Waker::from(Arc::clone(&bell));
            Ok(platform.block_on(&bell, deadline, || poll(&waker)))
        }
    }
}
