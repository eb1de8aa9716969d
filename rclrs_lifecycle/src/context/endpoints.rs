//! Creates publishers, subscriptions and timers.

use std::time::Duration;

use anyhow::{ensure, Context as _};
use rosidl_runtime_rs::Message;

use super::Entity;
use crate::{
    qos::Side,
    subscription::{Inlet, SubscriptionEntity},
    timer::TimerEntity,
    transport::Wake,
    Context, EndpointOptions, IntoTimerOptions, LifecycleNode, Publisher, Result, Subscription,
    Timer, TimerOptions,
};

fn check(options: &TimerOptions) -> Result {
    ensure!(
        options.is_once || !options.period.is_zero(),
        "a timer's period must be longer than zero"
    );
    Ok(())
}

impl<N: LifecycleNode> Context<N> {
    /// Creates a publisher that sends from the start of `on_activate` to the end of `on_deactivate`.
    pub fn create_publisher<'a, T: Message>(
        &mut self,
        options: impl Into<EndpointOptions<'a>>,
    ) -> Result<Publisher<T>> {
        let (options, node) = (options.into(), &self.control.lanes.io);
        let at = node.endpoint_address(options.primitive, Side::Publishers, self.scope)?;
        self.control.lanes.mismatches.add(node, &at.resolved);
        let publisher = Publisher::new(
            node,
            at,
            &self.control.gate,
            options.is_gated,
            &self.entities.lingering,
        )?;
        self.entities.add_publisher(self.scope, publisher.managed());
        Ok(publisher)
    }

    /// Calls `callback` with each message that arrives while the node is Active.
    ///
    /// On a transient-local topic, the last `depth` samples that each publisher sent while the gate was
    /// closed come first on activation. Volatile ones are never replayed. An `Err` from the callback
    /// leads to error processing.
    pub fn create_subscription<'a, T: Message>(
        &mut self,
        options: impl Into<EndpointOptions<'a>>,
        callback: impl FnMut(&mut N, &mut Self, T) -> Result + 'static,
    ) -> Result<Subscription> {
        self.subscribe(options.into(), |inlet| SubscriptionEntity {
            inlet,
            callback,
        })
    }

    pub(crate) fn subscribe<T: Message, E: Entity<N> + 'static>(
        &mut self,
        options: EndpointOptions,
        make: impl FnOnce(Inlet<T>) -> E,
    ) -> Result<Subscription> {
        let at = self.control.lanes.io.endpoint_address(
            options.primitive,
            Side::Subscriptions,
            self.scope,
        )?;
        self.control
            .lanes
            .mismatches
            .add(&self.control.lanes.io, &at.resolved);
        let name = format!("subscription {}", at.resolved);
        self.add_entity(name, options.is_gated, |ctx, wake| {
            Inlet::new(&ctx.control.lanes.io.identity.wire, at, wake).map(make)
        })
        .map(Subscription)
    }

    /// Ends a subscription before its scope does.
    pub fn destroy_subscription(&mut self, subscription: Subscription) {
        self.entities.remove(subscription.0);
    }

    /// Calls `callback` every period while the node is Active, first one period after activation.
    ///
    /// Ticks that were missed are skipped. An `Err` from the callback leads to error processing.
    pub fn create_timer<F>(&mut self, options: impl IntoTimerOptions, callback: F) -> Result<Timer>
    where
        F: FnMut(&mut N, &mut Self) -> Result + 'static,
    {
        let options = options.into_timer_options();
        let name = format!(
            "timer {} ({:?})",
            std::any::type_name::<F>(),
            options.period
        );
        self.add_timer(name, options, |_| TimerEntity(callback))
    }

    /// Adds an entity that is dispatched at every tick, as well as after a wake.
    pub(crate) fn add_timer<E: Entity<N> + 'static>(
        &mut self,
        name: String,
        options: TimerOptions,
        make: impl FnOnce(Wake) -> E,
    ) -> Result<Timer> {
        check(&options)?;
        let id = self.add_entity(name, options.is_gated, |_, wake| Ok(make(wake)))?;
        let now = self.timer_clocks();
        self.entities.timers.set(id, options, now);
        Ok(Timer(id))
    }

    /// Gives a timer a period, and counts it from now.
    pub fn reset_timer(&mut self, timer: Timer, period: Duration) -> Result {
        let options = self
            .entities
            .timers
            .options(timer.0)
            .context("the timer has been destroyed, or its scope has ended")?;
        let (options, now) = (TimerOptions { period, ..options }, self.timer_clocks());
        check(&options)?;
        self.entities.timers.set(timer.0, options, now);
        Ok(())
    }

    /// Ends a timer before its scope does.
    pub fn destroy_timer(&mut self, timer: Timer) {
        self.entities.remove(timer.0);
    }
}
