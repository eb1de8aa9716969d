//! `lifecycle doctor`: says why nodes are not up, and what to try next. It changes nothing.

mod diagnosis;
mod wiring;

use std::time::Duration;

use rclrs_lifecycle::{Result, State};

use self::diagnosis::{diagnose, Evidence};
use crate::{
    hearsay::Hearsay,
    output::{self, BAD, FAINT, GOOD, HEADING, PLAIN},
    session::Session,
    survey::{Doubt, Outcome, Report, Sight, Survey},
    Timeout,
};

/// Settings that decide who can be discovered.
const DISCOVERY_SETTINGS: [&str; 7] = [
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_LOCALHOST_ONLY",
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
];
/// A manager publishes its diagnostics once a second.
const DIAGNOSTICS_WAIT: Duration = Duration::from_millis(1500);
/// How long the lines that `/rosout` has kept take to arrive.
const LOG_WAIT: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Arguments {
    /// The nodes to examine [default: all, and those that a manager is missing]
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    #[command(flatten)]
    timeout: Timeout,
}

/// What was found out about a node or a topic.
pub struct Finding {
    subject: String,
    /// One or two words, which the manual explains.
    verdict: &'static str,
    summary: String,
    quotes: Vec<String>,
    /// What to try. A finding without it is no problem.
    next: Option<String>,
}

impl Finding {
    fn problem(
        subject: &str,
        verdict: &'static str,
        summary: impl Into<String>,
        next: impl Into<String>,
    ) -> Self {
        Self {
            subject: subject.into(),
            verdict,
            summary: summary.into(),
            quotes: Vec::new(),
            next: Some(next.into()),
        }
    }
}

/// Returns whether nothing is wrong.
pub fn run(session: &Session, arguments: &Arguments) -> Result<bool> {
    let (nodes, timeout) = (
        session.qualify_all(&arguments.nodes)?,
        arguments.timeout.timeout,
    );
    output::unless_closed(output::line(&[(HEADING, &environment(session))]))?;
    let managers = Hearsay::from_managers(&session.node)?;
    let mut survey = Survey::new(session, nodes.clone(), timeout)?;
    let first = survey.run(Duration::ZERO, |_| true)?;

    // A node that is passing through a transition is not stuck in it.
    let is_in_transition =
        |report: &Report| matches!(report.sight, Sight::In(state) if !state.is_primary());
    let has_not_moved = |report: &Report| {
        first
            .reports
            .iter()
            .any(|earlier| (&earlier.name, earlier.sight) == (&report.name, report.sight))
    };
    survey.run(timeout, |outcome| {
        !outcome.reports.iter().any(is_in_transition)
    })?;

    let is_unexplained =
        |report: &Report| report.sight != Sight::In(State::Active) && report.status.is_none();
    let awaits_manager = |report: &Report| {
        is_unexplained(report)
            && !report.managers.is_empty()
            && managers.about(&report.name).is_none()
    };
    let mut outcome = survey.run(DIAGNOSTICS_WAIT, |outcome| {
        !outcome.reports.iter().any(awaits_manager)
    })?;
    let logs = Hearsay::from_logs(&session.node, true)?;
    if outcome
        .reports
        .iter()
        .any(|report| is_unexplained(report) && report.sight != Sight::Gone)
    {
        outcome = survey.run(LOG_WAIT, |_| false)?;
    }

    let mut findings = Vec::from_iter(overall(&outcome, survey.map().copies.len()));
    for report in &outcome.reports {
        let evidence = Evidence {
            report,
            map: survey.map(),
            waited: timeout,
            has_moved: !has_not_moved(report),
            log: logs.about(&report.name),
            manager_says: managers.about(&report.name),
        };
        findings.extend(diagnose(&evidence));
    }
    findings.extend(wiring::namesakes(survey.map(), &nodes));
    findings.extend(wiring::mismatches(session.node.graph(), &nodes)?);
    output::unless_closed(print(&findings))?;
    Ok(findings.iter().all(|finding| finding.next.is_none()))
}

fn environment(session: &Session) -> String {
    let variable = |name: &str| {
        Some(
            std::env::var_os(name)
                .filter(|value| !value.is_empty())?
                .to_string_lossy()
                .into_owned(),
        )
    };
    let distro = variable("ROS_DISTRO").unwrap_or_else(|| "(ROS_DISTRO is not set)".into());
    let settings = DISCOVERY_SETTINGS
        .iter()
        .filter_map(|name| Some(format!(", {name}={}", variable(name)?)));
    format!(
        "ROS 2 {distro}, {}, domain {}{}",
        session.runtime.middleware(),
        session.runtime.domain_id(),
        settings.collect::<String>()
    )
}

fn overall(outcome: &Outcome, visible: usize) -> Option<Finding> {
    let problem = |verdict, summary: &str, next: &str| {
        Some(Finding::problem("graph", verdict, summary, next))
    };
    match (outcome.doubt, outcome.reports.len(), visible) {
        (Some(doubt @ Doubt::Unsettled), ..) => problem("incomplete", &doubt.to_string(), "run `lifecycle watch` to see whether one keeps restarting"),
        (Some(doubt @ Doubt::OutOfReach(_)), ..) => problem("incomplete", &doubt.to_string(), "those cannot find each other either: put several nodes in one process, or use the range SUBNET"),
        (None, 0, 0) => problem("empty", "no node of any kind is visible", "give this shell the same ROS_DOMAIN_ID, RMW_IMPLEMENTATION and discovery settings as the nodes"),
        (None, 0, _) => problem("empty", "nodes are visible, but none has a lifecycle", "check in the launch output that the managed nodes started"),
        (None, ..) => None,
    }
}

fn print(findings: &[Finding]) -> Result {
    for finding in findings {
        let style = if finding.next.is_some() { BAD } else { GOOD };
        output::line(&[
            (HEADING, &finding.subject),
            (PLAIN, &": "),
            (style, &finding.verdict),
            (PLAIN, &": "),
            (PLAIN, &finding.summary),
        ])?;
        for quote in &finding.quotes {
            output::line(&[(PLAIN, &"    "), (PLAIN, quote)])?;
        }
        if let Some(next) = &finding.next {
            output::line(&[(FAINT, &"    next: "), (PLAIN, next)])?;
        }
    }
    Ok(())
}
