//! What an Active node does all day: messages, requests, goals and timers.

use std::time::{Duration, Instant};

use rclrs_lifecycle::{
    prelude::*,
    ros_env::nav2_msgs::action::Wait,
    // The client uses the middleware's own types, so that it adds as little as it can to either side.
    ros_env::std_msgs::msg::{rmw::UInt8MultiArray as Bytes, UInt64MultiArray as Numbers},
    ros_env::std_srvs::srv::Trigger,
};

use crate::{
    client::{call, percentiles, round_trips, Client, PATIENCE},
    side::Side,
    Figures,
};

const FLOOD_DEPTH: u32 = 1000;

fn bytes(size: u32) -> Bytes {
    Bytes {
        data: vec![7; size as usize].into(),
        ..Bytes::default()
    }
}

fn relay_of(size: u32) -> String {
    match size % 1000 {
        0 => format!("Relay {} kB", size / 1000),
        _ => format!("Relay {size} B"),
    }
}

pub fn relay(side: &Side, size: u32) -> Result<Figures> {
    time_relay(side, &relay_of(size), "relay", size, 0)
}

/// Our node uses the `msg::rmw` type, which spares it two copies. The peers have only one type.
pub fn relay_rmw(side: &Side, size: u32) -> Result<Figures> {
    time_relay(
        side,
        &format!("{}, rmw type", relay_of(size)),
        "relay-rmw",
        size,
        0,
    )
}

pub fn relay_beside(side: &Side, idle: u32) -> Result<Figures> {
    time_relay(
        side,
        &format!("Relay 64 B beside {idle} subscriptions"),
        "relay",
        64,
        idle,
    )
}

fn time_relay(side: &Side, name: &str, work: &str, size: u32, idle: u32) -> Result<Figures> {
    let client = Client::new()?;
    let (pings, pongs) = (
        client.node.create_publisher::<Bytes>("ping")?,
        client.inbox::<Bytes>("pong")?,
    );
    let (_process, ping) = (client.start_active(side, work, idle)?, bytes(size));
    ensure!(
        client
            .node
            .wait_until(PATIENCE, || pings.subscription_count() > 0),
        "nothing subscribed"
    );
    round_trips(name, if size < 100_000 { 2000 } else { 500 }, || {
        let sent = Instant::now();
        pings.publish(&ping)?;
        let (pong, came) = pongs.next()?;
        ensure!(
            pong.data.len() == ping.data.len(),
            "the relay changed the message"
        );
        Ok(came - sent)
    })
}

pub fn service(side: &Side, calls: u32) -> Result<Figures> {
    let client = Client::new()?;
    let trigger = client.node.create_client::<Trigger>("trigger")?;
    let _process = client.start_active(side, "service", 0)?;
    round_trips("Service call", calls, || {
        let (response, time) = call(&trigger, Default::default())?;
        ensure!(response.success, "the service refused");
        Ok(time)
    })
}

/// The count matters, because a server's status message lists goals that have ended.
pub fn action(side: &Side, goals: u32) -> Result<Figures> {
    let client = Client::new()?;
    let action = client.node.create_action_client::<Wait>("wait")?;
    let _process = client.start_active(side, "action", 0)?;
    round_trips(&format!("Goal to result, {goals} in a row"), goals, || {
        let sent = Instant::now();
        let outcome = action.send_goal(Default::default(), PATIENCE).wait()?;
        ensure!(
            matches!(outcome, GoalOutcome::Succeeded(_)),
            "the goal did not succeed"
        );
        Ok(sent.elapsed())
    })
}

/// How far the time between two ticks is from the period.
pub fn timer(side: &Side, ticks: u32) -> Result<Figures> {
    ensure!(ticks > 1, "jitter takes two ticks");
    let client = Client::new()?;
    let reports = client.inbox::<Numbers>("report")?;
    let _process = client.start_active(side, "timer", ticks)?;
    let times = reports.next()?.0.data;
    let errors = times
        .windows(2)
        .map(|pair| Duration::from_nanos((pair[1] - pair[0]).abs_diff(1_000_000)));
    Ok(percentiles("Timer jitter at 1 kHz", errors))
}

/// Sends as fast as it can, and divides the node's CPU time by what its callback counted.
pub fn flood(side: &Side, messages: u32) -> Result<Figures> {
    let client = Client::new()?;
    let pings = client
        .node
        .create_publisher::<Bytes>("ping".keep_last(FLOOD_DEPTH))?;
    let reports = client.inbox::<Numbers>("report")?;
    let (process, ping) = (client.start_active(side, "sink", FLOOD_DEPTH)?, bytes(64));
    ensure!(
        client
            .node
            .wait_until(PATIENCE, || pings.subscription_count() > 0),
        "nothing subscribed"
    );
    let before = process.cpu_time()?;
    (0..messages).try_for_each(|_| pings.publish(&ping))?;
    pings.publish(bytes(0))?;
    let received = reports.next()?.0.data[0];
    let micros = (process.cpu_time()? - before).as_secs_f64() * 1e6;
    Ok(vec![(
        "CPU per message in a flood".into(),
        "µs",
        micros / received as f64,
    )])
}
