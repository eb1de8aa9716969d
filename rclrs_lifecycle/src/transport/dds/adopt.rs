//! Keeps an entity that rclrs creates away from rclrs's executor, and finds its rcl handle.
//!
//! A wait set costs time in proportion to its size at every wake-up, and rclrs cannot defer, resend or
//! expire a reply. With the handle we listen and take for ourselves. rclrs shows a handle in one place
//! only: to the closure of `WaitSet::wait`, which in 0.8.0 is given every entity, ready or not.

use std::{cell::RefCell, ffi::c_void, sync::Arc, time::Duration};

use anyhow::Context as _;
use futures::future::BoxFuture;
use rclrs::{GuardCondition, RclPrimitiveHandle, RclrsError, WaitSet, Waitable};

use crate::Result;

/// What rclrs handed to its executor during [`intercept`].
#[derive(Default)]
pub(super) struct Intercepted {
    pub(super) waitables: Vec<Waitable>,
    pub(super) futures: Vec<BoxFuture<'static, ()>>,
    guard: Option<Arc<GuardCondition>>,
}

thread_local! {
    static INTERCEPTED: RefCell<Option<Intercepted>> = const { RefCell::new(None) };
}

pub(super) fn intercept<T>(create: impl FnOnce() -> T) -> (T, Intercepted) {
    INTERCEPTED.set(Some(Intercepted::default()));
    (create(), INTERCEPTED.take().unwrap_or_default())
}

/// Gives the waitable back, unless this thread is inside [`intercept`].
pub(super) fn unless_intercepted(waitable: Waitable) -> Option<Waitable> {
    divert(waitable, |intercepted, waitable| {
        intercepted.waitables.push(waitable)
    })
}

/// Gives a new worker's guard condition back, unless this thread is inside [`intercept`].
pub(super) fn unless_intercepted_guard(guard: Arc<GuardCondition>) -> Option<Arc<GuardCondition>> {
    divert(guard, |intercepted, guard| intercepted.guard = Some(guard))
}

/// Gives the future back, unless this thread is inside [`intercept`].
pub(super) fn unless_intercepted_future(
    future: BoxFuture<'static, ()>,
) -> Option<BoxFuture<'static, ()>> {
    divert(future, |intercepted, future| {
        intercepted.futures.push(future)
    })
}

fn divert<T>(value: T, keep: impl FnOnce(&mut Intercepted, T)) -> Option<T> {
    INTERCEPTED.with_borrow_mut(|intercepted| {
        let Some(intercepted) = intercepted else {
            return Some(value);
        };
        keep(intercepted, value);
        None
    })
}

/// A wait set of `waitables`, and a guard condition that wakes it.
pub(super) fn wait_set(
    node: &rclrs::Node,
    waitables: Vec<Waitable>,
) -> Result<(WaitSet, Arc<GuardCondition>)> {
    // Making a worker is the only public way to get a guard condition.
    let (_, worker) = intercept(|| node.create_worker::<()>(()));
    let mut wait_set = WaitSet::new(node.commands().context())?;
    wait_set.add(waitables.into_iter().chain(worker.waitables))?;
    Ok((
        wait_set,
        worker
            .guard
            .context("rclrs made a worker without a guard condition")?,
    ))
}

/// Creates a subscription, service or client. Its handle is valid for as long as the entity lives.
pub(super) fn adopt<E>(
    node: &rclrs::Node,
    create: impl FnOnce() -> Result<E, RclrsError>,
) -> Result<(E, *const c_void)> {
    let (entity, intercepted) = intercept(create);
    let entity = entity?;
    let (mut wait_set, guard) = wait_set(node, intercepted.waitables)?;
    guard.trigger()?;
    let mut found = None;
    wait_set.wait(Some(Duration::ZERO), |_, primitive| {
        match primitive.handle() {
            RclPrimitiveHandle::Subscription(handle) => {
                found = Some(std::ptr::from_ref(&*handle).cast())
            }
            RclPrimitiveHandle::Service(handle) => {
                found = Some(std::ptr::from_ref(&*handle).cast())
            }
            RclPrimitiveHandle::Client(handle) => found = Some(std::ptr::from_ref(&*handle).cast()),
            _ => {}
        }
        Ok(())
    })?;
    Ok((
        entity,
        found.context("this build of rclrs hides its handles; use the released rclrs 0.8.0")?,
    ))
}
