//! `lifecycle watch`: a timeline of transitions and bonds.

use std::time::Duration;

use chrono::Local;
use rclrs_lifecycle::Result;

use crate::{
    observer::{Observer, Scope},
    output::{self, FAINT, PLAIN},
    session::{Interrupted, Session},
    timeline::Timeline,
    Timeout,
};

/// Events are not latched, so only asking shows a change whose event was missed, or a node that hangs.
const ASK_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// The nodes to follow, which need not exist yet [default: all]
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "SECONDS", value_parser = crate::seconds)]
    duration: Option<Duration>,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<bool> {
    match output::unless_closed(follow(session, arguments)) {
        Err(error) if !error.is::<Interrupted>() => Err(error),
        _ => Ok(true),
    }
}

fn follow(session: &Session, arguments: &Arguments) -> Result {
    let mut watch = Watch::new(
        session,
        session.qualify_all(&arguments.nodes)?,
        arguments.timeout.timeout,
    )?;
    output::complain(format_args!(
        "watching ROS domain {}",
        session.runtime.domain_id()
    ));
    while arguments
        .duration
        .is_none_or(|duration| watch.observer.now() < duration)
    {
        watch.step()?;
    }
    Ok(())
}

/// A timeline that prints itself.
pub struct Watch<'a> {
    pub observer: Observer<'a>,
    pub timeline: Timeline,
    /// Of the column of names. It never shrinks.
    width: usize,
}

impl<'a> Watch<'a> {
    pub fn new(session: &'a Session, nodes: Vec<String>, timeout: Duration) -> Result<Self> {
        let scope = Scope {
            nodes,
            follows: true,
            timeout,
            ask_every: ASK_EVERY,
        };
        Ok(Self {
            observer: Observer::new(session, scope)?,
            timeline: Timeline::default(),
            width: 0,
        })
    }

    /// Waits a moment, and prints what has happened.
    pub fn step(&mut self) -> Result {
        let Self {
            observer,
            timeline,
            width,
        } = self;
        let now = observer.now();
        for (at, news) in observer.poll()? {
            timeline.handle_news(at, news, &observer.map);
        }
        timeline.handle_tick(now, &observer.map);
        let shown = observer
            .map
            .lifecycle_nodes
            .iter()
            .filter(|node| observer.scope.covers(node));
        *width = shown.map(String::len).fold(*width, usize::max);
        for entry in timeline.take_entries() {
            if observer.scope.covers(&entry.node) {
                let time =
                    (Local::now() - observer.now().saturating_sub(entry.at)).format("%H:%M:%S%.3f");
                let node = format!("  {:width$}  ", entry.node, width = *width);
                output::line(&[(FAINT, &time), (PLAIN, &node), (entry.style, &entry.text)])?;
            }
        }
        Ok(())
    }
}
