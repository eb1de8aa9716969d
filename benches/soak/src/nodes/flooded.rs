//! A node that publishes from its callbacks, a task, its goals and a thread that the library does not
//! know. It faults if a callback runs at the wrong time.

use std::{process::ExitCode, thread, time::Duration};

use rclrs_lifecycle::{
    prelude::*,
    ros_env::{nav2_msgs::action::Wait, std_msgs::msg::UInt64MultiArray},
};

pub const PROGRAM: &str = "flooded";

/// The number of a cycle, and a [`Sender`].
pub type Mark = UInt64MultiArray;

#[derive(Clone, Copy, Debug)]
pub enum Sender {
    Subscription,
    Timer,
    Task,
    Goal,
    Thread,
    OnDeactivate,
}

impl Sender {
    pub const ALL: [Self; 6] = [
        Self::Subscription,
        Self::Timer,
        Self::Task,
        Self::Goal,
        Self::Thread,
        Self::OnDeactivate,
    ];
}

const PAUSE: Duration = Duration::from_micros(500);

#[derive(Clone)]
struct Output {
    publisher: Publisher<Mark>,
    cycle: u64,
}

impl Output {
    fn send(&self, sender: Sender) -> Result {
        let data = vec![self.cycle, sender as u64];
        self.publisher
            .publish(Mark {
                data,
                ..Mark::default()
            })
            .map(drop)
    }
}

struct Flooded {
    out: Output,
    is_active: bool,
}

impl Flooded {
    fn on_callback(&self, sender: Sender) -> Result {
        ensure!(self.is_active, "a {sender:?} callback ran outside Active");
        self.out.send(sender)
    }
}

impl LifecycleNode for Flooded {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let cycles = ctx.resource::<u64>()?;
        *cycles += 1;
        let out = Output {
            cycle: *cycles,
            publisher: ctx.create_publisher("out".keep_last(100))?,
        };
        ctx.create_subscription("in", |node, _, _: Mark| {
            node.on_callback(Sender::Subscription)
        })?;
        ctx.create_timer(2 * PAUSE, |node, _| node.on_callback(Sender::Timer))?;
        ctx.create_action_server::<Wait>("wait", |node: &mut Self, _, request| {
            let out = node.out.clone();
            request.accept_as_task(move |goal, stop| {
                goal.publish_feedback(Default::default());
                stop.sleep(PAUSE)?;
                out.send(Sender::Goal)?;
                Ok(GoalOutcome::Succeeded(Default::default()))
            });
            node.on_callback(Sender::Goal)
        })?;
        let gain = ctx.declare_parameter("gain", 0.0)?;
        ctx.on_parameter_change(&gain, |_, _| Ok(()))?;

        // It knows nothing of states, and ends when cleanup has ended its publisher.
        let unaware = out.clone();
        thread::spawn(move || {
            while unaware.send(Sender::Thread).is_ok() {
                thread::sleep(PAUSE);
            }
        });
        Ok(Self {
            out,
            is_active: false,
        })
    }

    fn on_activate(&mut self, ctx: &mut Context<Self>) -> Result {
        self.is_active = true;
        let out = self.out.clone();
        ctx.spawn_task("late", move |stop| {
            while !stop.is_stopped() {
                thread::sleep(PAUSE);
                out.send(Sender::Task)?;
            }
            Ok(())
        })?;
        Ok(())
    }

    fn on_deactivate(&mut self, _: &mut Context<Self>) -> Result {
        self.is_active = false;
        self.out.send(Sender::OnDeactivate)
    }
}

pub fn main() -> ExitCode {
    crate::heap::keep_printing();
    rclrs_lifecycle::run::<Flooded>(NodeOptions::new(PROGRAM).resource(0_u64))
}
