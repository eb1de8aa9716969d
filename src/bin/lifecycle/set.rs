//! `lifecycle set`: walks one node to a state with the manager's reconciler, and shows the steps.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rclrs_lifecycle::{Result, State};
use rclrs_lifecycle_manager::{config::Settings, driver::walk, reconciler::CommandError};

use crate::{
    hearsay::Hearsay,
    map,
    observer::LONGEST_DISCOVERY,
    output::{self, complain},
    session::Session,
    watch::Watch,
};

/// How long the last event and log line may trail the reply.
const STRAGGLERS: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    /// The node's name
    node: String,
    /// The state to leave it in
    #[arg(ignore_case = true, value_parser = primary_state())]
    state: State,
    /// How long to wait for the node to appear, and for each answer
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = crate::seconds)]
    timeout: Duration,
    /// How long one transition may take
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = crate::seconds)]
    transition_timeout: Duration,
}

fn primary_state() -> impl TypedValueParser<Value = State> {
    let labels = State::ALL
        .into_iter()
        .filter(|state| state.is_primary())
        .map(State::label);
    PossibleValuesParser::new(labels)
        .try_map(|label| State::from_label(&label.to_lowercase()).ok_or("no such state"))
}

/// Returns whether the node got there.
pub fn run(session: &Session, arguments: &Arguments) -> Result<bool> {
    let name = session.qualify(&arguments.node)?;
    let log = Hearsay::from_logs(&session.node, false)?;
    let mut watch = Watch::new(session, vec![name.clone()], arguments.timeout)?;
    if let Some(obstacle) = find(&mut watch, &name, arguments.timeout)? {
        complain(obstacle);
        return Ok(false);
    }
    for manager in map::of(&watch.observer.map.managers, &name) {
        complain(format_args!(
            "note: {manager} manages {name}, and may act on a change"
        ));
    }

    let limits = Settings {
        service_timeout: arguments.timeout.as_secs_f64(),
        transition_timeout: arguments.transition_timeout.as_secs_f64(),
        ..Settings::default()
    };
    let failure = match walk(&session.node, &name, arguments.state, &limits, || {
        step(&mut watch)
    }) {
        Ok(()) => None,
        Err(error) => Some(error.downcast::<CommandError>()?),
    };
    let end = watch.observer.now() + STRAGGLERS;
    while watch.observer.now() < end
        && (failure.is_some() || watch.timeline.state_of(&name) != Some(arguments.state))
    {
        step(&mut watch)?;
    }
    let Some(failure) = failure else {
        let done = format!("{name} is {}", arguments.state);
        output::unless_closed(output::line(&[(output::HEADING, &done)]))?;
        return Ok(true);
    };
    complain(failure);
    if let Some(line) = log
        .about(&name)
        .filter(|_| !watch.observer.map.with_status.contains(&name))
    {
        complain(format_args!("{name} logged: {line}"));
    }
    Ok(false)
}

/// A reader that leaves must not strand the node halfway.
fn step(watch: &mut Watch) -> Result {
    output::unless_closed(watch.step())
}

/// Waits for the node and for any namesake. Returns why it must not be sent requests, if so.
fn find(watch: &mut Watch, name: &str, timeout: Duration) -> Result<Option<String>> {
    let deadline = watch.observer.now() + timeout;
    loop {
        let now = watch.observer.now();
        step(watch)?;
        let is_over = watch.observer.map.lifecycle_nodes.contains(name) || now >= deadline;
        if (is_over && watch.observer.is_graph_quiet(now)) || now >= deadline + LONGEST_DISCOVERY {
            break;
        }
    }
    let map = &watch.observer.map;
    Ok(match (map.lifecycle_nodes.contains(name), map.copies_of(name)) {
        (true, ..=1) => None,
        (true, copies) => Some(format!("{copies} nodes are called {name}, and a request would reach them all; stop or rename all but one")),
        (false, 1..) => Some(format!("{name} has no lifecycle services")),
        (false, 0) => {
            let hint = map.similar_to(name).map_or("try `lifecycle doctor`".into(), |similar| format!("did you mean {similar}?"));
            let domain = watch.observer.session.runtime.domain_id();
            Some(format!("there is no node {name} in ROS domain {domain}; {hint}"))
        }
    })
}
