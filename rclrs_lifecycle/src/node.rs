//! The trait that a managed node implements.

use crate::{Cause, Context, Recovery, Result};

/// A managed node. `on_configure` builds the value, and cleanup drops it.
///
/// Every hook and callback runs on the node's own thread, one at a time, so the type needs no locks and
/// need not be `Send`. Whatever ends a run, the hooks pair up, in this order: `on_deactivate`, then
/// `on_error` or `on_shutdown`, then `on_cleanup`, then drop. A panic in any of them leads to error
/// processing.
pub trait LifecycleNode: Sized + 'static {
    /// Reads parameters, creates entities and builds the node. What it creates lasts until cleanup.
    ///
    /// An `Err` removes what it created and leaves the node Unconfigured, free to try again. One that is
    /// marked as a [`Fault`](crate::Fault) leads to error processing.
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self>;

    /// Starts the node's work. Publishers are open already; callbacks begin after it returns. What it
    /// creates lasts until deactivation.
    ///
    /// An `Err` is followed by `on_deactivate` and leaves the node Inactive, unless it is a
    /// [`Fault`](crate::Fault).
    fn on_activate(&mut self, _ctx: &mut Context<Self>) -> Result {
        Ok(())
    }

    /// Stops the node's work. Only this hook can still publish, so its stop command is the last message.
    ///
    /// An `Err` leads to error processing, unless it is a [`Refusal`](crate::Refusal).
    fn on_deactivate(&mut self, _ctx: &mut Context<Self>) -> Result {
        Ok(())
    }

    /// Releases what `on_configure` acquired. The value is dropped afterwards.
    ///
    /// An `Err` leads to error processing, unless it is a [`Refusal`](crate::Refusal).
    fn on_cleanup(&mut self, _ctx: &mut Context<Self>) -> Result {
        Ok(())
    }

    /// Runs on a shutdown request or a signal. `node` is `None` if the node was Unconfigured.
    fn on_shutdown(_node: Option<&mut Self>, _ctx: &mut Context<Self>) -> Result {
        Ok(())
    }

    /// Runs after a fault, a panic or an error, and chooses where the node goes. `node` is `None` if
    /// there is no value. An `Err` finalizes the node.
    fn on_error(
        _node: Option<&mut Self>,
        _ctx: &mut Context<Self>,
        _cause: &Cause,
    ) -> Result<Recovery> {
        Ok(Recovery::Unconfigured)
    }
}
