//! One process: its lifecycle services, and how its time and memory grow.

use std::time::{Duration, Instant};

use rclrs_lifecycle::prelude::*;

use crate::{
    client::{
        self, call, first_reply, millis, transition, Client, ACTIVATE, CLEANUP, CONFIGURE,
        DEACTIVATE, PATIENCE, SETTLING_TIME,
    },
    side::Side,
    Figures,
};

pub fn round_trips(side: &Side, calls: u32) -> Result<Figures> {
    let client = Client::new()?;
    let (node, started) = (client.lifecycle("node")?, Instant::now());
    let process = side.node("node", "none", 0, 0.0)?;
    first_reply(&node.get)?;
    let mut figures = vec![
        (
            "Process start to first reply".into(),
            "ms",
            millis(started.elapsed()),
        ),
        (
            "CPU until the first reply".into(),
            "ms",
            millis(process.cpu_time()?),
        ),
    ];
    std::thread::sleep(SETTLING_TIME);
    figures.push((
        "Memory of a lone node".into(),
        "MiB",
        process.resident_kib()? / 1024.0,
    ));
    figures.extend(client::round_trips("get_state", calls, || {
        Ok(call(&node.get, Default::default())?.1)
    })?);
    let mut cycle = [CONFIGURE, ACTIVATE, DEACTIVATE, CLEANUP]
        .into_iter()
        .cycle();
    figures.extend(client::round_trips("change_state", calls, || {
        node.change(cycle.next().unwrap_or_default())
    })?);
    Ok(figures)
}

pub fn during_a_hook(side: &Side, milliseconds: u32) -> Result<Figures> {
    let client = Client::new()?;
    let (_process, node) = client.start(side, "slow", milliseconds)?;
    let configured = node.change.call(transition(CONFIGURE), PATIENCE);
    std::thread::sleep(Duration::from_millis(milliseconds.into()) / 20);
    let (_, time) = call(&node.get, Default::default())?;
    ensure!(configured.wait()?.success, "configure failed");
    Ok(vec![(
        format!("get_state during a {milliseconds} ms hook"),
        "ms",
        millis(time),
    )])
}

/// The named node is made last, so its reply shows that all are there.
pub fn many_nodes(side: &Side, count: u32) -> Result<Figures> {
    let client = Client::new()?;
    let (node, started) = (client.lifecycle("node")?, Instant::now());
    let process = side.node("node", "nodes", count, 0.0)?;
    first_reply(&node.get)?;
    Ok(vec![
        (
            format!("Start a process of {count} nodes"),
            "ms",
            millis(started.elapsed()),
        ),
        (
            format!("Memory of a process of {count} nodes"),
            "MiB",
            process.resident_kib()? / 1024.0,
        ),
    ])
}

pub fn many_entities(side: &Side, count: u32) -> Result<Figures> {
    configure(side, "entities", count)
}

pub fn many_parameters(side: &Side, count: u32) -> Result<Figures> {
    configure(side, "parameters", count)
}

fn configure(side: &Side, work: &str, count: u32) -> Result<Figures> {
    let client = Client::new()?;
    let (process, node) = client.start(side, work, count)?;
    let before = process.resident_kib()?;
    let time = node.change(CONFIGURE)?;
    Ok(vec![
        (format!("Configure {count} {work}"), "ms", millis(time)),
        (
            format!("Memory of {count} {work}"),
            "MiB",
            (process.resident_kib()? - before) / 1024.0,
        ),
    ])
}
