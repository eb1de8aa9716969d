//! Measures rclrs_lifecycle and its peers with one client. `benches/run` builds and starts this.

mod client;
mod data;
mod fleet;
mod lifecycle;
mod local;
mod process;
mod report;
mod side;
mod tool;

use std::{path::PathBuf, process::ExitCode};

use rclrs_lifecycle::prelude::*;

use self::{report::Report, side::Side};

/// What one round measured: each figure's name, unit and value. Less is better in all of them.
type Figures = Vec<(String, &'static str, f64)>;

/// Who besides us takes part in a row.
#[derive(Clone, Copy, PartialEq)]
enum Peers {
    None,
    /// Nav2's nodes on both executors, or else rclpy.
    Libraries,
    /// Those, and bare rcl.
    All,
    /// Nav2's nodes and manager, if they are there.
    Nav2,
    /// The same, but without them there is nothing to measure.
    Nav2Required,
}

/// A name, what its count means, the counts and rounds of a whole run, the peers, and one round for one side.
type Row = (
    &'static str,
    &'static str,
    &'static [u32],
    u32,
    Peers,
    fn(&Side, u32) -> Result<Figures>,
);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("fleet",      "nodes",                &[1, 7, 20],            7,  Peers::Nav2,         fleet::own_manager),
    ("crowd",      "nodes",                &[50],                  7,  Peers::None,         fleet::own_manager),
    ("guest",      "nodes",                &[7],                   3,  Peers::Nav2Required, fleet::nav2_manager),
    ("fault",      "nodes",                &[7],                   3,  Peers::Nav2,         fleet::fault),
    ("cold",       "nodes",                &[7],                   9,  Peers::Nav2,         fleet::cold_start),
    ("respawn",    "nodes",                &[7],                   9,  Peers::None,         fleet::respawn),
    ("lifecycle",  "calls",                &[2000],                15, Peers::All,          lifecycle::round_trips),
    ("hook",       "milliseconds",         &[2000],                3,  Peers::Libraries,    lifecycle::during_a_hook),
    ("relay",      "bytes",                &[64, 10_000, 500_000], 15, Peers::Libraries,    data::relay),
    ("relay-rmw",  "bytes",                &[500_000],             15, Peers::Libraries,    data::relay_rmw),
    ("beside",     "idle subscriptions",   &[50],                  15, Peers::Libraries,    data::relay_beside),
    ("service",    "calls",                &[2000],                15, Peers::Libraries,    data::service),
    ("action",     "goals",                &[20, 500],             15, Peers::Libraries,    data::action),
    ("timer",      "ticks",                &[1000],                7,  Peers::Libraries,    data::timer),
    ("flood",      "messages",             &[30_000],              5,  Peers::Libraries,    data::flood),
    ("nodes",      "nodes in one process", &[25, 100],             3,  Peers::Libraries,    lifecycle::many_nodes),
    ("entities",   "entities",             &[125, 500],            7,  Peers::Libraries,    lifecycle::many_entities),
    ("parameters", "parameters",           &[500, 2000],           3,  Peers::Libraries,    lifecycle::many_parameters),
    ("tool",       "nodes in one process", &[7, 50],               5,  Peers::None,         tool::status_and_set),
    ("gate",       "publishes",            &[10_000],              5,  Peers::None,         local::gate),
    ("mock",       "nodes",                &[1, 100],              5,  Peers::None,         local::mock),
];

fn usage() -> String {
    let mut text =
        "usage: benches/run [--rounds N] [--save FILE.csv] [ROW | ROW:COUNT]...\n".to_owned();
    for (name, meaning, counts, ..) in ROWS {
        text += &format!("  {name:12}{meaning}: {counts:?}\n");
    }
    text
}

fn with_counts(row: &'static Row) -> impl Iterator<Item = (&'static Row, u32)> {
    row.2.iter().map(move |&count| (row, count))
}

fn run() -> Result {
    let (mut rounds, mut save, mut rclpy, mut chosen) = (None, None, None, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || {
            arguments
                .next()
                .with_context(|| format!("{argument} needs a value"))
        };
        let positive = |text: &str| {
            let number = text.parse().ok().filter(|&number: &u32| number > 0);
            number.with_context(|| format!("{argument}: {text:?} is not a positive number"))
        };
        let (name, count) = argument
            .split_once(':')
            .map_or((&*argument, None), |(name, count)| (name, Some(count)));
        match (name, ROWS.iter().find(|row| row.0 == name), count) {
            (_, Some(row), None) => chosen.extend(with_counts(row)),
            (_, Some(row), Some(count)) => chosen.push((row, positive(count)?)),
            ("--rounds", ..) => rounds = Some(positive(&value()?)?),
            ("--save", ..) => save = Some(PathBuf::from(value()?)),
            ("--rclpy", ..) => rclpy = Some(PathBuf::from(value()?)),
            ("-h" | "--help", ..) => {
                print!("{}", usage());
                return Ok(());
            }
            _ => bail!("there is no row {argument:?}\n{}", usage()),
        }
    }
    if chosen.is_empty() {
        chosen.extend(ROWS.iter().flat_map(with_counts));
    }

    process::confine()?;
    let has_nav2 = rclpy.is_none();
    let all = Side::all(rclpy)?;
    let mut report = Report::new(&all, save)?;
    for (&(name, _, _, usual_rounds, peers, measure), count) in chosen {
        if peers == Peers::Nav2Required && !has_nav2 {
            continue;
        }
        let mut sides: Vec<_> = all.iter().filter(|side| side.takes_part(peers)).collect();
        for _ in 0..rounds.unwrap_or(usual_rounds) {
            for side in &sides {
                match measure(side, count) {
                    Ok(figures) => report.add(side, figures),
                    Err(error) => report.add_failure(format!(
                        "{name}:{count} failed for {}: {error:#}",
                        side.name
                    ))?,
                }
            }
            // Another side goes first each time.
            sides.rotate_left(1);
        }
        report.end_row(name)?;
    }
    report.finish()
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
