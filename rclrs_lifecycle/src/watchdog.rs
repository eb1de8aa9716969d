//! Subscriptions that tell their node when accepted messages stop coming.

use std::time::Duration;

use anyhow::ensure;
use rosidl_runtime_rs::Message;

use crate::{
    context::{Entity, EntityId},
    subscription::Inlet,
    Context, EndpointOptions, IntoTimerOptions, LifecycleNode, Result, Subscription, TimerOptions,
};

/// What the callback of a watched subscription made of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "only a message that is returned as accepted feeds the watchdog"]
pub enum Verdict {
    /// The message is good, and feeds the watchdog.
    Accepted,
    /// The message does not count, as if it had never come.
    Rejected,
}

/// What a watchdog tells its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// No message has been accepted for the whole timeout.
    Stale,
    /// A message has been accepted again.
    Fresh,
}

/// Dispatched for a message, and by a timer under the subscription's own id.
struct Watched<T, F, G> {
    id: EntityId,
    inlet: Inlet<T>,
    on_message: F,
    on_freshness: G,
    timer: TimerOptions,
    phase: Phase,
    /// Outlasts a deactivation, so that a node which was told `Stale` always hears of the recovery.
    last_told: Freshness,
}

#[derive(Clone, Copy)]
enum Phase {
    Unarmed,
    FreshUntil(Duration),
    Expired,
}

impl<T, F, G> Watched<T, F, G> {
    fn feed<N: LifecycleNode>(&mut self, ctx: &mut Context<N>) {
        let now = ctx.timer_clocks();
        self.phase = Phase::FreshUntil(now.steady.saturating_add(self.timer.period));
        ctx.entities.timers.set(self.id, self.timer, now);
    }
}

impl<N, T, F, G> Entity<N> for Watched<T, F, G>
where
    N: LifecycleNode,
    T: Message,
    F: FnMut(&mut N, &mut Context<N>, T) -> Result<Verdict>,
    G: FnMut(&mut N, &mut Context<N>, Freshness) -> Result,
{
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        let verdict = self
            .inlet
            .take()
            .map(|message| (self.on_message)(node, ctx, message))
            .transpose()?;
        let news = match (verdict, self.phase) {
            (Some(Verdict::Accepted), _) => {
                self.feed(ctx);
                (self.last_told == Freshness::Stale).then_some(Freshness::Fresh)
            }
            (_, Phase::Unarmed) => {
                self.feed(ctx);
                None
            }
            (_, Phase::FreshUntil(deadline)) if ctx.clock.steady_now() >= deadline => {
                self.phase = Phase::Expired;
                ctx.entities.timers.remove(self.id);
                Some(Freshness::Stale)
            }
            _ => None,
        };
        // The message's callback may have destroyed the subscription.
        if let Some(news) = news.filter(|_| ctx.entities.slots.contains_key(&self.id)) {
            self.last_told = news;
            (self.on_freshness)(node, ctx, news)?;
        }
        Ok(verdict.is_some())
    }

    fn while_closed(&mut self) -> bool {
        self.inlet.while_closed();
        false
    }

    fn open(&mut self) -> usize {
        self.phase = Phase::Unarmed;
        self.inlet.open().max(1)
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Creates a [subscription](Self::create_subscription) with a watchdog on the steady clock.
    ///
    /// `on_freshness` gets [`Stale`](Freshness::Stale) once `on_message` has accepted nothing for
    /// `timeout`, counted from activation at first, and [`Fresh`](Freshness::Fresh) just after it accepts
    /// a message again. An `Err` from either leads to error processing.
    pub fn create_watched_subscription<'a, T: Message>(
        &mut self,
        options: impl Into<EndpointOptions<'a>>,
        timeout: Duration,
        on_message: impl FnMut(&mut N, &mut Self, T) -> Result<Verdict> + 'static,
        on_freshness: impl FnMut(&mut N, &mut Self, Freshness) -> Result + 'static,
    ) -> Result<Subscription> {
        let options = options.into();
        ensure!(
            !timeout.is_zero(),
            "the watchdog of {} needs a timeout longer than zero",
            options.primitive.name
        );
        let timer = TimerOptions {
            is_gated: options.is_gated,
            ..timeout.steady()
        };
        let id = self.entities.next_id();
        let subscription = self.subscribe(options, |inlet| Watched {
            id,
            inlet,
            on_message,
            on_freshness,
            timer,
            phase: Phase::Unarmed,
            last_told: Freshness::Fresh,
        })?;
        // The first dispatch arms it, and an ungated one is never opened.
        self.entities.slots[&id].ready.raise();
        Ok(subscription)
    }
}
