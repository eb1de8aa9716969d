//! Our side of the comparison, written as a user would: `bench_node NAME WORK COUNT [--ros-args ...]`.

use std::{process::ExitCode, time::Duration};

use rclrs_lifecycle::{
    prelude::*,
    rclrs::MessageIDL,
    ros_env::{
        nav2_msgs::action::Wait,
        std_msgs::msg::{rmw, UInt64MultiArray as Numbers, UInt8MultiArray as Bytes},
        std_srvs::srv::{Trigger, Trigger_Response},
    },
};

#[derive(Clone)]
struct Work(String, u32);

#[derive(Default)]
struct Node {
    outputs: Vec<Publisher<Bytes>>,
    parameters: Vec<Parameter<f64>>,
    numbers: Numbers,
}

impl LifecycleNode for Node {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let Work(work, count) = ctx.resource::<Work>()?.clone();
        let mut node = Self::default();
        match work.as_str() {
            "none" | "nodes" => {}
            "slow" => std::thread::sleep(Duration::from_millis(count.into())),
            "relay" => relay::<Bytes>(ctx, count)?,
            "relay-rmw" => relay::<rmw::UInt8MultiArray>(ctx, count)?,
            "service" => {
                let answer = |success| Trigger_Response {
                    success,
                    message: String::new(),
                };
                ctx.create_service::<Trigger>(
                    "trigger",
                    Refuse::with(move |_| answer(false)),
                    move |_, _, _| Ok(answer(true)),
                )?;
            }
            "action" => {
                ctx.create_action_server::<Wait>("wait", |_, _, request| {
                    request
                        .accept()
                        .finish(GoalOutcome::Succeeded(Default::default()));
                    Ok(())
                })?;
            }
            "timer" => record_ticks(ctx, count as usize)?,
            "sink" => {
                node.numbers.data.push(0);
                count_messages(ctx, count)?;
            }
            "fault" => {
                ctx.create_subscription("~/fault", |_, _, _: Bytes| bail!("asked to fail"))?;
            }
            "entities" => {
                for i in 0..count / 2 {
                    node.outputs.push(ctx.create_publisher(&format!("out{i}"))?);
                    ctx.create_subscription(&format!("in{i}"), |_, _, _: Bytes| Ok(()))?;
                }
            }
            "parameters" => {
                for i in 0..count {
                    node.parameters
                        .push(ctx.declare_parameter(format!("p{i}").as_str(), 0.5)?);
                }
            }
            _ => bail!("there is no work called {work}"),
        }
        Ok(node)
    }
}

fn relay<T: MessageIDL>(ctx: &mut Context<Node>, idle_subscriptions: u32) -> Result {
    for i in 0..idle_subscriptions {
        ctx.create_subscription(&format!("idle{i}"), |_, _, _: T| Ok(()))?;
    }
    let pong = ctx.create_publisher::<T>("pong")?;
    ctx.create_subscription("ping", move |_, _, ping: T| pong.publish(ping).map(drop))
        .map(drop)
}

/// Reports the times of each `count` ticks, in nanoseconds.
fn record_ticks(ctx: &mut Context<Node>, count: usize) -> Result {
    let (report, start) = (
        ctx.create_publisher::<Numbers>("report")?,
        std::time::Instant::now(),
    );
    ctx.create_timer(Duration::from_millis(1), move |node, _| {
        node.numbers.data.push(start.elapsed().as_nanos() as u64);
        if node.numbers.data.len() == count {
            report.publish(std::mem::take(&mut node.numbers))?;
        }
        Ok(())
    })
    .map(drop)
}

/// Answers an empty message with the number of messages so far.
fn count_messages(ctx: &mut Context<Node>, depth: u32) -> Result {
    let report = ctx.create_publisher::<Numbers>("report")?;
    ctx.create_subscription("ping".keep_last(depth), move |node, _, ping: Bytes| {
        node.numbers.data[0] += 1;
        if ping.data.is_empty() {
            report.publish(&node.numbers)?;
        }
        Ok(())
    })
    .map(drop)
}

fn main() -> ExitCode {
    rclrs_lifecycle::run_with(|runtime| {
        let [_, name, work, count, ..] = &std::env::args().collect::<Vec<_>>()[..] else {
            bail!("usage: bench_node NAME WORK COUNT");
        };
        let count = count.parse()?;
        let others = (1..count)
            .filter(|_| work == "nodes")
            .map(|i| format!("{name}_{i}"));
        for name in others.chain([name.clone()]) {
            runtime.add_node::<Node>(NodeOptions::new(name).resource(Work(work.clone(), count)))?;
        }
        Ok(())
    })
}
