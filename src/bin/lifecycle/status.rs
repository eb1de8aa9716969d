//! `lifecycle status`: every node's state, bond and last failure.

use std::time::Duration;

use anstyle::Style;
use rclrs_lifecycle::{printable, Result};
use serde_json::json;

use crate::{
    output::{self, BAD, FAINT, GOOD, HEADING, PLAIN},
    session::Session,
    survey::{Bond, Outcome, Report, Sight, Survey},
    Timeout,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The nodes to show [default: all, and those that a manager is missing]
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Print one line of JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Keep looking for up to this long, until all are Active
    #[arg(long, value_name = "SECONDS", value_parser = crate::seconds)]
    wait: Option<Duration>,
    #[command(flatten)]
    timeout: Timeout,
}

/// Returns whether all are Active.
pub fn run(session: &Session, arguments: &Arguments) -> Result<bool> {
    let mut survey = Survey::new(
        session,
        session.qualify_all(&arguments.nodes)?,
        arguments.timeout.timeout,
    )?;
    let outcome = survey.run(arguments.wait.unwrap_or_default(), Outcome::is_all_active)?;
    output::unless_closed(match arguments.json {
        true => output::line(&[(PLAIN, &to_json(&outcome))]),
        false => print_table(&outcome.reports),
    })?;
    if outcome.reports.is_empty() {
        let domain = session.runtime.domain_id();
        output::complain(format_args!(
            "no lifecycle node found in ROS domain {domain}; try `lifecycle doctor`"
        ));
    }
    if let Some(doubt) = outcome.doubt {
        output::complain(doubt);
    }
    Ok(outcome.is_all_active())
}

fn to_json(outcome: &Outcome) -> String {
    let node = |report: &Report| {
        let failure = report.status.as_ref().and_then(|status| {
            let failure = status.failure.as_ref()?;
            Some(json!({
                "kind": failure.kind.label(),
                "reason": failure.reason,
                "count": status.failure_count,
                "recovered": status.recovered,
            }))
        });
        json!({
            "name": report.name,
            "state": report.sight.label(),
            "copies": report.copies,
            "bond": report.bond.map(Bond::label),
            "managers": report.managers,
            "failure": failure,
        })
    };
    let nodes: Vec<_> = outcome.reports.iter().map(node).collect();
    let all = json!({ "all_active": outcome.is_all_active(), "complete": outcome.doubt.is_none(), "nodes": nodes });
    // JSON lets some control characters through, which a terminal should not get.
    let escape = |character: char| match character.to_string() {
        text if printable(&text) == text => text,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    all.to_string().chars().map(escape).collect()
}

fn print_table(reports: &[Report]) -> Result {
    if reports.is_empty() {
        return Ok(());
    }
    let heading = ["NODE", "STATE", "BOND", "LAST FAILURE"].map(|text| (HEADING, text.to_owned()));
    let rows: Vec<_> = [heading]
        .into_iter()
        .chain(reports.iter().map(row))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].1.len() + 2)
            .max()
            .unwrap_or(0)
    };
    let widths = [width(0), width(1), width(2), 0];
    for row in &rows {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|((style, text), width)| (*style, format!("{text:width$}")))
            .collect();
        output::line(
            &cells
                .iter()
                .map(|(style, text)| (*style, text as _))
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}

fn row(report: &Report) -> [(Style, String); 4] {
    let nothing = || (FAINT, "-".to_owned());
    let state = match (report.sight, report.copies) {
        (Sight::In(state), ..=1) => (output::style_of(state), state.to_string()),
        (sight, ..=1) => (BAD, sight.label().into()),
        (sight, copies) => (BAD, format!("{} ({copies} of this name)", sight.label())),
    };
    let bond = report.bond.map_or_else(nothing, |bond| {
        let style = match bond {
            Bond::Bonded => GOOD,
            Bond::Broken | Bond::Misplaced => BAD,
            Bond::Unwatched | Bond::None => PLAIN,
        };
        (style, bond.label().into())
    });
    let failure = match report
        .status
        .as_ref()
        .map(|status| (&status.failure, status.recovered))
    {
        Some((Some(failure), true)) => (FAINT, format!("(recovered) {failure}")),
        Some((Some(failure), false)) => (BAD, failure.to_string()),
        _ => nothing(),
    };
    [(PLAIN, printable(&report.name)), state, bond, failure]
}
