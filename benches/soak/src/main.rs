//! The soak. Start it with `benches/soak/run`; `docs/soak.md` says what it checks.

mod cycles;
mod faults;
mod heap;
mod network;
mod nodes;
mod report;
mod stack;
mod starts;
#[path = "../../../rclrs_lifecycle/tests/support/mod.rs"]
mod support;

use std::{
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use self::report::Report;

struct Part {
    name: &'static str,
    run: fn(&Report, usize),
    full: usize,
    short: usize,
}

const fn part(name: &'static str, run: fn(&Report, usize), full: usize, short: usize) -> Part {
    Part {
        name,
        run,
        full,
        short,
    }
}

/// The parts of a stage run side by side. Those that time a reaction wait for those that load the CPU.
const STAGES: [&[Part]; 2] = [
    &[
        part("starts", starts::plain, 500, 10),
        part("replies", starts::with_lost_replies, 200, 6),
        part("cycles", cycles::run, 10_000, 200),
    ],
    &[
        part("faults", faults::run, 100, 6),
        part("network", network::run, 10, 1),
    ],
];

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match arguments.first().map(String::as_str) {
        Some(nodes::member::PROGRAM) => nodes::member::main(),
        Some(nodes::flooded::PROGRAM) => nodes::flooded::main(),
        _ => soak(&arguments),
    }
}

fn soak(arguments: &[String]) -> ExitCode {
    let (short, chosen): (Vec<_>, Vec<_>) = arguments
        .iter()
        .map(String::as_str)
        .partition(|argument| *argument == "--short");
    let names = Vec::from_iter(STAGES.into_iter().flatten().map(|part| part.name));
    if !chosen.iter().all(|name| names.contains(name)) {
        eprintln!("usage: benches/soak/run [--short] [{}]...", names.join("|"));
        return ExitCode::from(2);
    }
    // The first claim sets the environment, which no other thread may be reading.
    drop(support::Domain::claim());

    let seconds = std::env::var("SOAK_SECONDS").map_or(Ok(3600), |text| text.parse::<u32>());
    let Ok(seconds) = seconds else {
        eprintln!("SOAK_SECONDS must be a whole number");
        return ExitCode::from(2);
    };
    let deadline = Instant::now() + Duration::from_secs(seconds.into());
    let run = |part: &Part| {
        let (report, started) = (
            Report::new(part.name, !short.is_empty(), deadline),
            Instant::now(),
        );
        let count = if report.is_short {
            part.short
        } else {
            part.full
        };
        report.attempt(|| (part.run)(&report, count));
        let violations = report.violations();
        report.say(format_args!(
            "{violations} violations in {:.0?}",
            started.elapsed()
        ));
        violations
    };
    let mut violations = 0;
    for stage in STAGES {
        thread::scope(|scope| {
            let parts = stage
                .iter()
                .filter(|part| chosen.is_empty() || chosen.contains(&part.name));
            for part in Vec::from_iter(parts.map(|part| scope.spawn(|| run(part)))) {
                violations += part.join().unwrap();
            }
        });
    }
    ExitCode::from(u8::from(violations > 0))
}
