//! What is measured inside this process, and has no counterpart in rclcpp: the gate and the mock.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    hint::black_box,
    time::{Duration, Instant},
};

use rclrs_lifecycle::{prelude::*, rclrs::InitOptions, ros_env::std_msgs::msg::Float64, Runtime};

use crate::{client::quantile, side::Side, Figures};

thread_local! {
    static ALLOCATIONS: Cell<u32> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get().wrapping_add(1));
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        System.dealloc(pointer, layout);
    }
}

/// A publisher, a subscription, a parameter and a timer.
struct Typical {
    out: Publisher<Float64>,
    ticks: u32,
}

impl LifecycleNode for Typical {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        let limit = ctx.declare_parameter("limit", 0.5)?;
        ctx.create_subscription("~/in", move |node, _, speed: Float64| {
            node.out
                .publish(Float64 {
                    data: speed.data.min(limit.get()),
                })
                .map(drop)
        })?;
        ctx.create_timer(Duration::from_millis(10), |node, _| {
            node.ticks += 1;
            Ok(())
        })?;
        Ok(Self {
            out: ctx.create_publisher("~/out")?,
            ticks: 0,
        })
    }
}

fn nanoseconds_each<T>(count: u32, mut step: impl FnMut() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    (0..count).try_for_each(|_| black_box(step()).map(drop))?;
    Ok(started.elapsed().as_secs_f64() * 1e9 / f64::from(count))
}

/// On DDS, with no subscriber: a gated publisher against a plain one, in short turns.
pub fn gate(_: &Side, publishes: u32) -> Result<Figures> {
    let runtime = Runtime::new(
        ["--ros-args", "--log-level", "warn"].map(Into::into),
        InitOptions::new(),
    )?;
    let node = runtime.add_node::<Typical>("node")?;
    node.request_transition(Transition::Configure).wait()?;
    let gated = node.inspect(|node| node.out.clone()).wait()?;
    let plain = runtime
        .add_plain_node("plain")?
        .create_publisher::<Float64>("~/out")?;
    let message = Float64::default();
    let closed = nanoseconds_each(publishes, || gated.publish(&message))?;
    node.request_transition(Transition::Activate).wait()?;
    let (mut extra, mut whole) = (Vec::new(), Vec::new());
    for _ in 0..publishes.div_ceil(100) {
        let with_gate = nanoseconds_each(100, || gated.publish(&message))?;
        extra.push(with_gate - nanoseconds_each(100, || plain.publish(&message))?);
        whole.push(with_gate);
    }
    let before = ALLOCATIONS.get();
    nanoseconds_each(publishes, || gated.publish(&message))?;
    let allocations = f64::from(ALLOCATIONS.get().wrapping_sub(before)) / f64::from(publishes);
    Ok(vec![
        (
            "A publish through an open gate".into(),
            "ns",
            quantile(&mut whole, 0.5),
        ),
        (
            "The gate's share of that".into(),
            "ns",
            quantile(&mut extra, 0.5),
        ),
        ("A publish at a closed gate".into(), "ns", closed),
        ("Rust allocations in a publish".into(), "", allocations),
    ])
}

/// The nodes share the hour, so that every count gives the same number of ticks.
pub fn mock(_: &Side, count: u32) -> Result<Figures> {
    let bring_up = || {
        let (mut ros, mut nodes) = (MockExecutor::new(), Vec::new());
        for i in 0..count {
            let node = ros.add_node::<Typical>(format!("node{i}"))?;
            ros.bring_up(&node)?;
            nodes.push(node);
        }
        Result::<_>::Ok((ros, nodes))
    };
    let whole_life = nanoseconds_each(1000_u32.div_ceil(count), bring_up)?;
    let ((mut ros, nodes), time) = (bring_up()?, Duration::from_secs(3600) / count);
    let ticking = nanoseconds_each(1, || {
        ros.advance(time);
        Ok(())
    })?;
    let ticks = nodes[0].inspect(|node| node.ticks).wait()?;
    ensure!(
        u128::from(ticks) == time.as_millis() / 10,
        "the timer ticked {ticks} times in {time:?}"
    );
    Ok(vec![
        (
            format!("Mock: create, bring up and shut down {count}"),
            "µs",
            whole_life / 1e3,
        ),
        (
            format!("Mock: {time:?} of {count} with a 100 Hz timer"),
            "ms",
            ticking / 1e6,
        ),
    ])
}
