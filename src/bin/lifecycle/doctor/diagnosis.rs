//! From what was seen of one node to what is wrong with it.

use std::time::Duration;

use rclrs_lifecycle::{FailureKind, State};
use rclrs_lifecycle_manager::reconciler::Cause;

use super::Finding;
use crate::{
    map::{self, Map},
    output::rounded,
    survey::{Bond, Report, Sight},
};

pub struct Evidence<'a> {
    pub report: &'a Report,
    pub map: &'a Map,
    /// How long it was given to answer, or to end a transition.
    pub waited: Duration,
    /// Whether it changed state meanwhile.
    pub has_moved: bool,
    /// Its last warning or error.
    pub log: Option<String>,
    pub manager_says: Option<String>,
}

/// The node's own condition and its bond's, of which at least one is a finding.
pub fn diagnose(evidence: &Evidence) -> Vec<Finding> {
    let Evidence { report, .. } = evidence;
    let mut findings = Vec::from_iter(condition(evidence).map(|finding| Finding {
        quotes: quotes(evidence),
        ..finding
    }));
    findings.extend(bond(evidence));
    if findings.is_empty() && report.copies <= 1 {
        let summary = match report.bond {
            Some(Bond::Bonded) => "active and bonded",
            Some(Bond::Unwatched) => "active; no manager watches its bond",
            _ => "active, without a bond",
        };
        findings.push(Finding {
            subject: report.name.clone(),
            verdict: "fine",
            summary: summary.into(),
            quotes: Vec::new(),
            next: None,
        });
    }
    findings
}

fn condition(evidence: &Evidence) -> Option<Finding> {
    let (
        Report {
            name,
            sight,
            status,
            managers,
            ..
        },
        waited,
    ) = (evidence.report, rounded(evidence.waited));
    let problem =
        |verdict, summary: &str, next: &str| Some(Finding::problem(name, verdict, summary, next));
    let state = match *sight {
        Sight::In(state) => state,
        Sight::Gone => return Some(gone(evidence)),
        Sight::Unmanaged => {
            return problem(
                "unmanaged",
                "it is running, but has no lifecycle services",
                "if it should have them, check that they are not switched off or remapped",
            )
        }
        Sight::Silent => {
            let summary =
                format!("it is on the graph, but did not answer get_state within {waited}");
            return match status {
                Some(_) => problem("silent", &summary, "its process has just died or been paused, or the machine is overloaded: look at it with `top`"),
                None => problem("silent", &summary, "a C++ or Python node answers nothing while a hook or callback runs: try a longer --timeout, then read its log or take a stack trace"),
            };
        }
    };
    let bring_up = match &managers[..] {
        [] => format!("run `lifecycle set {name} active`"),
        [manager, ..] => format!("send {manager} STARTUP or RESUME"),
    };
    match (state, failure_kind(evidence)) {
        (State::Active, _) => None,
        (State::Finalized, _) => problem("finalized", "it was shut down, or gave up after an error, and no transition leads back", "restart its process"),
        (State::Unknown, _) => problem("unknown", "it reports a state that is not in the standard lifecycle", &format!("see `ros2 lifecycle get {name}`")),
        _ if !state.is_primary() && evidence.has_moved => problem("busy", &format!("it is changing state, and is {state} now"), &format!("follow it with `lifecycle watch {name}`")),
        _ if !state.is_primary() => problem(
            "stuck",
            &format!("it has been {state} for more than {waited}: a hook or callback has not returned"),
            &format!("if that is only slow, `lifecycle watch {name}` shows it end; otherwise read its log and restart it"),
        ),
        (_, Some(FailureKind::Failed)) => problem("refused", &format!("its hook refused, and it is still {state}"), &format!("remove the cause, then {bring_up}")),
        (_, Some(_)) => problem("failed", &format!("it went through error processing, and is {state}"), &format!("remove the cause, then {bring_up}")),
        (_, None) if status.is_some() => problem("idle", &format!("it is {state}, and nothing in it has failed"), &bring_up),
        (_, None) => problem("idle", &format!("it is {state}; a C++ or Python node does not say whether a hook refused"), &bring_up),
    }
}

/// The failure that the node has not recovered from, by its own account or else by its manager's.
fn failure_kind(evidence: &Evidence) -> Option<FailureKind> {
    if let Some(status) = &evidence.report.status {
        return status
            .failure
            .as_ref()
            .filter(|_| !status.recovered)
            .map(|failure| failure.kind);
    }
    let line = evidence.manager_says.as_ref()?;
    [
        (Cause::Refused, FailureKind::Failed),
        (Cause::Errored, FailureKind::Error),
    ]
    .into_iter()
    .find_map(|(cause, kind)| line.contains(&cause.to_string()).then_some(kind))
}

fn gone(Evidence { report, map, .. }: &Evidence) -> Finding {
    let summary = match &report.managers[..] {
        [] => "it is not on the graph".to_owned(),
        managers => format!(
            "it is not on the graph, and {} expects it",
            managers.join(" and ")
        ),
    };
    // A node that the same manager has found is not this one under a wrong name.
    let is_stray = |similar: &String| {
        map::of(&map.managers, similar).all(|manager| !report.managers.contains(manager))
    };
    let next = match map.similar_to(&report.name).filter(is_stray) {
        Some(similar) if map::bare(&similar) == map::bare(&report.name) => {
            format!("{similar} exists: check the namespace")
        }
        Some(similar) => format!("{similar} exists: check the spelling"),
        None => "check that its process is running and not paused, with this domain and RMW".into(),
    };
    Finding::problem(&report.name, "gone", summary, next)
}

fn quotes(
    Evidence {
        report,
        log,
        manager_says,
        ..
    }: &Evidence,
) -> Vec<String> {
    let own = match &report.status {
        Some(status) => status
            .failure
            .as_ref()
            .filter(|_| !status.recovered)
            .map(|failure| format!("it says: {failure}")),
        None => log.as_ref().map(|line| format!("it logged: {line}")),
    };
    // Of a node that has not failed, a manager tells only the state.
    let managers = manager_says
        .iter()
        .filter(|line| line.starts_with(&report.name));
    own.into_iter()
        .chain(managers.map(|line| format!("its manager says: {line}")))
        .collect()
}

fn bond(Evidence { report, map, .. }: &Evidence) -> Option<Finding> {
    let list =
        |names: Vec<&String>| Vec::from_iter(names.into_iter().map(String::as_str)).join(", ");
    let own = list(map::of(&map.beats_on, &report.name).collect());
    let watched = list(
        report
            .managers
            .iter()
            .flat_map(|manager| map::of(&map.listens_on, manager))
            .collect(),
    );
    let managers = report.managers.join(" and ");
    match report.bond? {
        Bond::Misplaced => Some(Finding::problem(
            &report.name,
            "misplaced bond",
            format!("it sends heartbeats on {own}, but {managers} listens on {watched}"),
            "run the two in one namespace, or remap `bond` so that they share a topic",
        )),
        Bond::Broken => Some(Finding::problem(
            &report.name,
            "broken bond",
            format!("it and {managers} are not both sending heartbeats on {own}"),
            "pause and resume the group: a C++ node's bond ends for good after 10 s without a manager. Nav2's manager also needs the bare name in node_names",
        )),
        Bond::Bonded | Bond::Unwatched | Bond::None => None,
    }
}
