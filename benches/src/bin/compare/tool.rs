//! The terminal tool, from its start to its exit.

use std::{process::Command, time::Instant};

use rclrs_lifecycle::prelude::*;

use crate::{
    client::{millis, Client},
    side::{built, Side},
    Figures,
};

/// How long the command took, and what it printed.
fn lifecycle(arguments: &[&str]) -> Result<(f64, String)> {
    let started = Instant::now();
    let output = Command::new(built("lifecycle")?).args(arguments).output()?;
    Ok((millis(started.elapsed()), String::from_utf8(output.stdout)?))
}

pub fn status_and_set(side: &Side, count: u32) -> Result<Figures> {
    let client = Client::new()?;
    let (_process, node) = client.start(side, "nodes", count)?;
    let (status, table) = lifecycle(&["status"])?;
    let listed = table.matches("unconfigured").count();
    ensure!(listed == count as usize, "only {listed} nodes were listed");
    let (set, _) = lifecycle(&["set", "node", "active"])?;
    node.change(crate::client::DEACTIVATE)
        .context("the node was not set to active")?;
    Ok(vec![
        (format!("lifecycle status of {count}"), "ms", status),
        (format!("lifecycle set, among {count}"), "ms", set),
    ])
}
