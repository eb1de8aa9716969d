//! The three services and two topics that make an action, named and typed as `rcl_action` has them.

use std::{borrow::Cow, marker::PhantomData};

use anyhow::Context as _;
use rclrs::{IntoPrimitiveOptions, PrimitiveOptions};
use rosidl_runtime_rs::{Action, Message, RmwServiceRequest, RmwServiceResponse, Service};

use crate::{plain::PlainNode, Result};

/// With rcl's depth of 10, a burst of goals would lose some without a word.
pub(super) const SERVICE_DEPTH: u32 = 1000;
pub(super) const FEEDBACK_DEPTH: u32 = 100;

/// A service with its messages in the middleware's form, the only one that [`Action`] can take apart.
pub(super) struct Raw<S>(PhantomData<S>);

impl<S: Service> Service for Raw<S> {
    type Request = RmwServiceRequest<S>;
    type Response = RmwServiceResponse<S>;

    fn get_type_support() -> *const std::ffi::c_void {
        S::get_type_support()
    }
}

pub(super) type SendGoal<A> = Raw<<A as Action>::SendGoalService>;
pub(super) type GetResult<A> = Raw<<A as Action>::GetResultService>;

pub(super) fn to_rmw<T: Message>(message: T) -> T::RmwMsg {
    T::into_rmw_message(Cow::Owned(message)).into_owned()
}

pub(super) struct ActionNames {
    /// Fully qualified.
    pub(super) action: String,
    parts: [String; 5],
}

impl ActionNames {
    /// A remap rule applies to the action's name as it would to a topic's.
    pub(super) fn new(node: &PlainNode, name: &str) -> Result<Self> {
        let action = node
            .resolve_topic(name)
            .with_context(|| format!("{name:?} cannot name an action"))?;
        let parts = [
            "send_goal",
            "cancel_goal",
            "get_result",
            "feedback",
            "status",
        ]
        .map(|part| format!("{action}/_action/{part}"));
        Ok(Self { action, parts })
    }

    pub(super) fn send_goal(&self) -> PrimitiveOptions<'_> {
        self.parts[0].keep_last(SERVICE_DEPTH)
    }

    pub(super) fn cancel_goal(&self) -> PrimitiveOptions<'_> {
        self.parts[1].keep_last(SERVICE_DEPTH)
    }

    pub(super) fn get_result(&self) -> PrimitiveOptions<'_> {
        self.parts[2].keep_last(SERVICE_DEPTH)
    }

    pub(super) fn feedback(&self) -> PrimitiveOptions<'_> {
        self.parts[3].keep_last(FEEDBACK_DEPTH)
    }

    pub(super) fn status(&self) -> PrimitiveOptions<'_> {
        self.parts[4].keep_last(1).transient_local()
    }
}
