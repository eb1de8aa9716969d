//! Runs a [`Reconciler`] on a ROS node: sends what it asks for, and tells it what comes back.

mod bond_topic;
mod link;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use rclrs_lifecycle::{
    anyhow::{bail, Context as _},
    plain::{Alarm, PlainNode},
    LogLevel, Result, State,
};

use self::{bond_topic::Bonds, link::Link};
use crate::{
    config::{Config, Settings},
    reconciler::{Command, CommandError, Health, Observation, Output, Reconciler, Ticket},
};

/// How often the graph is searched for similar names while a node is missing.
const SEARCH_PERIOD: Duration = Duration::from_millis(500);

type Done = Box<dyn FnOnce(Result<(), CommandError>) + Send>;
type Log = Box<dyn FnMut(LogLevel, String, &Reconciler) + Send>;

/// Manages a group of nodes for as long as a clone of it exists.
///
/// The closures given to it run with its lock held, so they must not block or call it.
#[derive(Clone)]
pub struct Driver(Arc<Mutex<Option<Running>>>);

/// The way from a ROS callback to the reconciler.
#[derive(Clone)]
struct Inlet(Weak<Mutex<Option<Running>>>);

struct Running {
    node: PlainNode,
    inlet: Inlet,
    reconciler: Reconciler,
    links: Vec<Link>,
    bonds: Bonds,
    log: Log,
    tickets: Ticket,
    commands: HashMap<Ticket, Done>,
    alarm: Option<(Duration, Alarm)>,
    next_search: Duration,
}

impl Driver {
    /// Connects to the nodes of `config` and starts to follow them. `log` gets each line for the
    /// operator, and with it the chance to read the group's new health.
    pub fn start(
        node: &PlainNode,
        config: Config,
        log: impl FnMut(LogLevel, String, &Reconciler) + Send + 'static,
    ) -> Result<Self> {
        let driver = Self(Arc::default());
        let inlet = Inlet(Arc::downgrade(&driver.0));
        // Held so that a latched message that comes early waits instead of being lost.
        let mut running = driver.0.lock();
        let link = |index| Link::new(node, &config, index, &inlet);
        let links = (0..config.nodes.len()).map(link).collect::<Result<_>>()?;
        running
            .insert(Running {
                node: node.clone(),
                links,
                bonds: Bonds::new(node, &config, &inlet)?,
                inlet,
                reconciler: Reconciler::new(config, node.steady_now()),
                log: Box::new(log),
                tickets: 0,
                commands: HashMap::new(),
                alarm: None,
                next_search: Duration::ZERO,
            })
            .carry_out();
        drop(running);
        Ok(driver)
    }

    /// Runs a command, and calls `done` once with its outcome.
    pub fn command(
        &self,
        command: Command,
        done: impl FnOnce(Result<(), CommandError>) + Send + 'static,
    ) {
        Inlet(Arc::downgrade(&self.0)).enter(|running, now| {
            running.tickets += 1;
            running.commands.insert(running.tickets, Box::new(done));
            running
                .reconciler
                .handle_command(now, command, running.tickets);
        });
    }

    /// Describes the group and each node.
    pub fn health(&self) -> Health {
        self.0
            .lock()
            .as_ref()
            .expect("`start` filled it")
            .reconciler
            .health()
    }
}

/// Takes the node called `name` to the primary state `goal` as the manager would, and blocks until
/// it is there. Of `limits`, only `service_timeout` and `transition_timeout` matter. `meanwhile` is
/// called every few milliseconds, and ends the walk if it fails.
///
/// # Errors
/// A [`CommandError`] if the node does not get there, or a
/// [`ConfigError`](crate::config::ConfigError) for a bad name or limit.
pub fn walk(
    node: &PlainNode,
    name: &str,
    goal: State,
    limits: &Settings,
    mut meanwhile: impl FnMut() -> Result,
) -> Result {
    let Some(commands) = Command::to_reach(goal) else {
        bail!("{goal} is not a primary state");
    };
    let settings = Settings {
        node_names: vec![name.to_owned()],
        bond_timeout: 0.0,
        attempt_respawn_reconnection: false,
        service_timeout: limits.service_timeout,
        transition_timeout: limits.transition_timeout,
        ..Settings::default()
    };
    let driver = Driver::start(node, settings.check(node.namespace())?, |_, _, _| {})?;
    for &command in commands {
        let outcome = Arc::new(Mutex::new(None));
        let slot = Arc::clone(&outcome);
        driver.command(command, move |result| *slot.lock() = Some(result));
        // The reconciler puts a limit on every command.
        let mut going = Ok(());
        node.wait_until(Duration::MAX, || {
            outcome.lock().is_some() || {
                going = meanwhile();
                going.is_err()
            }
        });
        going?;
        outcome.lock().take().context("ROS was shut down")??;
    }
    Ok(())
}

impl Inlet {
    fn enter(&self, action: impl FnOnce(&mut Running, Duration)) {
        let Some(shared) = self.0.upgrade() else {
            return;
        };
        if let Some(running) = &mut *shared.lock() {
            action(running, running.node.steady_now());
            running.carry_out();
        };
    }

    fn observe(&self, node: usize, observation: Observation) {
        self.enter(|running, now| {
            running
                .reconciler
                .handle_observation(now, node, observation)
        });
    }
}

impl Running {
    fn carry_out(&mut self) {
        while let Some(output) = self.reconciler.poll_output() {
            match output {
                Output::GetState(node, id) if self.is_listed(node) => {
                    self.links[node].get_state(id)
                }
                Output::ChangeState(node, id, transition, from) if self.is_listed(node) => {
                    self.links[node].change_state(id, transition, from);
                }
                Output::GetState(..) | Output::ChangeState(..) => {}
                Output::Heartbeat(node) => {
                    if let Some(error) = self.bonds.beat(node, self.node.system_now()) {
                        (self.log)(LogLevel::Error, format!("{error:#}"), &self.reconciler);
                    }
                }
                Output::Finished(ticket, result) => {
                    if let Some(done) = self.commands.remove(&ticket) {
                        done(result);
                    }
                }
                Output::Log(level, text) => (self.log)(level, text, &self.reconciler),
            }
        }
        // An alarm that rings early is harmless, and cheaper than moving it with each message.
        let Some(deadline) = self.reconciler.next_deadline() else {
            return;
        };
        if self
            .alarm
            .as_ref()
            .is_none_or(|(set_for, _)| deadline < *set_for)
        {
            let inlet = self.inlet.clone();
            let ring = move || {
                inlet.enter(|running, now| {
                    running.alarm = None;
                    running.reconciler.handle_timeout(now);
                });
            };
            self.alarm = Some((deadline, self.node.post_at(deadline, ring)));
        }
    }

    /// A request for a node that is not there is dropped: sent later, it might no longer be wanted.
    fn is_listed(&mut self, node: usize) -> bool {
        let (listed, now) = (self.links[node].is_ready(), self.node.steady_now());
        if !listed && now >= self.next_search {
            self.next_search = now + SEARCH_PERIOD;
            // The names only improve a message, which is still right without them.
            self.reconciler
                .set_known_nodes(lifecycle_nodes(&self.node).unwrap_or_default());
        }
        self.reconciler
            .handle_observation(now, node, Observation::Listed(listed));
        listed
    }
}

fn lifecycle_nodes(node: &PlainNode) -> Result<Vec<String>> {
    let (mut names, topics) = (node.graph().nodes()?, node.graph().topics()?);
    names.retain(|name| topics.contains_key(&format!("{name}/transition_event")));
    Ok(names)
}
