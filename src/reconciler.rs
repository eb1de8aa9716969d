//! Decides which request goes to which node, and when.
//!
//! Nothing here sends a message or reads a clock. After each `handle_*` call, drain
//! [`Reconciler::poll_output`], then set a timer for [`Reconciler::next_deadline`].

mod attempt;
mod bond;
mod clock;
mod command;
mod failure;
mod job;
mod recovery;
#[cfg(test)]
mod tests;
mod tracker;

use std::{collections::VecDeque, time::Duration};

use rclrs_lifecycle::{LogLevel, State, Transition};

use crate::config::{nearest_name, Config};
use bond::Bond;
use clock::Clock;
pub use command::Command;
use command::Goal;
pub use failure::{Cause, Failure};
use job::Job;
use recovery::Loss;
use tracker::{Progress, Setback, Tracker};

/// Pairs a request to a node with its reply.
pub type RequestId = u64;

/// Pairs a command with its [`Output::Finished`]. The caller picks it.
pub type Ticket = u64;

/// Something learned about one node.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// Whether its lifecycle services could be found when a request was due.
    Listed(bool),
    /// The reply to [`Output::GetState`].
    State(RequestId, State),
    /// The reply to [`Output::ChangeState`].
    Changed(RequestId, bool),
    /// A `transition_event`: its start state and goal state.
    Event(State, State),
    /// A `lifecycle_status`: the state, and the reason for the last failure.
    Status(State, Option<String>),
    /// A message on `bond` from the node: its instance id and `active` flag.
    Heartbeat(String, bool),
}

/// Something for the driver to do. Nodes are indices into [`Config::node_names`].
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    /// Call the node's `get_state`.
    GetState(usize, RequestId),
    /// Call the node's `change_state`, for a transition from this state.
    ChangeState(usize, RequestId, Transition, State),
    /// Send the manager's heartbeat for the node's bond.
    Heartbeat(usize),
    /// Answer a command.
    Finished(Ticket, Result<(), CommandError>),
    /// Tell the operator. [`Reconciler::health`] changes only along with one of these.
    Log(LogLevel, String),
}

/// Why a command's reply is false.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CommandError {
    /// These nodes did not get there.
    #[error("{}", failure::join(.0))]
    Failed(Vec<Failure>),
    /// A command that stops the group took over.
    #[error("interrupted by {0}")]
    Interrupted(Command),
    /// The queue of commands is full.
    #[error("too many commands are waiting")]
    Busy,
}

/// The group as the diagnostics show it.
#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    /// Whether every node is Active and watched.
    pub is_active: bool,
    /// How bad things are.
    pub level: LogLevel,
    /// One line on the group, naming whatever failed.
    pub summary: String,
    /// Each node's name, and a line on it.
    pub nodes: Vec<(String, String)>,
}

/// The time and the way out, which every part of the reconciler needs.
struct Io {
    clock: Clock,
    outputs: VecDeque<Output>,
}

impl Io {
    fn log(&mut self, level: LogLevel, text: String) {
        self.outputs.push_back(Output::Log(level, text));
    }
}

/// One managed node, and what the group has in mind for it.
struct Member {
    tracker: Tracker,
    bond: Bond,
    /// Since when it has been Active and watched.
    up_since: Option<Duration>,
    /// Whether it may be activated without a new command.
    wanted: bool,
    /// Whether it is to be deactivated out of turn, as soon as it can be reached.
    must_stop: bool,
    loss: Option<Loss>,
    /// Losses in a row, with no stable spell between them.
    crashes: u32,
    /// What is wrong with it, until a command or a recovery puts that right.
    failure: Option<Failure>,
}

/// Brings a group of lifecycle nodes to the state that was asked for, and keeps watch over it.
pub struct Reconciler {
    config: Config,
    members: Vec<Member>,
    job: Option<Job>,
    queue: VecDeque<(Command, Option<Ticket>)>,
    /// True until every node has answered once, or a command stops the group.
    calling_roll: bool,
    /// True until the whole group has been Active, or a command stops it.
    adopting: bool,
    known_nodes: Vec<String>,
    known_nodes_changed: bool,
    next_beat: Duration,
    io: Io,
}

impl Reconciler {
    /// Starts by asking every node for its state.
    pub fn new(config: Config, now: Duration) -> Self {
        let member = |index| Member {
            tracker: Tracker::new(index, &config),
            bond: Bond::new(config.bond_timeout.unwrap_or_default()),
            up_since: None,
            wanted: false,
            must_stop: false,
            loss: None,
            crashes: 0,
            failure: None,
        };
        let mut reconciler = Self {
            members: (0..config.nodes.len()).map(member).collect(),
            job: None,
            queue: VecDeque::new(),
            calling_roll: true,
            adopting: true,
            known_nodes: Vec::new(),
            known_nodes_changed: false,
            next_beat: Duration::ZERO,
            io: Io {
                clock: Clock::new(now, config.bond_timeout),
                outputs: VecDeque::new(),
            },
            config,
        };
        reconciler.advance();
        reconciler
    }

    /// Takes a command. Each one ends in exactly one [`Output::Finished`] with this `ticket`.
    pub fn handle_command(&mut self, now: Duration, command: Command, ticket: Ticket) {
        self.io.clock.set(now);
        self.enqueue(command, ticket);
        self.advance();
    }

    /// Takes news of the node with this index.
    pub fn handle_observation(&mut self, now: Duration, node: usize, observation: Observation) {
        self.io.clock.set(now);
        let (tracker, io) = (&mut self.members[node].tracker, &mut self.io);
        match observation {
            Observation::Listed(listed) if listed && tracker.is_listed() => return,
            Observation::Listed(listed) => {
                // This comes while the driver drains the outputs. If each search for a missing
                // node cost a pass over the group, the next would be due before the last was done.
                if !tracker.handle_listed(io, listed) {
                    return;
                }
            }
            Observation::State(id, state) => tracker.handle_state(io, id, state),
            Observation::Changed(id, success) => tracker.handle_reply(io, id, success),
            Observation::Event(start, goal) => tracker.handle_event(io, start, goal),
            Observation::Status(state, reason) => self.handle_status(node, state, reason),
            Observation::Heartbeat(instance, active) => {
                // Nearly all that an idle manager hears, so it must not cost a pass over the group.
                if !self.handle_heartbeat(node, instance, active) {
                    return;
                }
            }
        }
        self.advance();
    }

    /// Acts on every deadline up to `now`. Calling early is harmless.
    pub fn handle_timeout(&mut self, now: Duration) {
        self.io.clock.set(now);
        self.advance();
    }

    /// Tells which lifecycle nodes exist, to suggest one when a managed name cannot be found.
    pub fn set_known_nodes(&mut self, mut names: Vec<String>) {
        names.retain(|name| self.config.node_names().all(|managed| managed != name));
        self.known_nodes_changed |= names != self.known_nodes;
        self.known_nodes = names;
    }

    /// Takes the next thing to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.io.outputs.pop_front()
    }

    /// Says when to call [`Self::handle_timeout`], or `None` if only news can change anything.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.io.clock.next_deadline()
    }

    /// Whether every node is Active and watched.
    pub fn is_active(&self) -> bool {
        self.members.iter().all(|member| member.up_since.is_some())
    }

    /// Describes the group and each node.
    pub fn health(&self) -> Health {
        let failures = Vec::from_iter(self.members.iter().filter_map(|m| m.failure.clone()));
        let first = self.members[0].tracker.state();
        let uniform = self
            .members
            .iter()
            .all(|member| member.tracker.state() == first);
        let (level, summary) = if let Some(level) = failures.iter().map(Failure::level).max() {
            (level, failure::join(&failures))
        } else if let Some(job) = &self.job {
            (LogLevel::Info, format!("{job} is running"))
        } else if self.is_active() {
            (LogLevel::Info, "Managed nodes are active".to_owned())
        } else if self.calling_roll {
            (LogLevel::Info, "Waiting for the managed nodes".to_owned())
        } else if uniform && matches!(first, State::Unconfigured | State::Inactive) {
            (LogLevel::Info, format!("Managed nodes are {first}"))
        } else if uniform && first == State::Finalized {
            (
                LogLevel::Warn,
                "Managed nodes have been shut down".to_owned(),
            )
        } else {
            (
                LogLevel::Warn,
                "Managed nodes have not been started as a group".to_owned(),
            )
        };
        let describe = |(name, member): (&str, &Member)| {
            let state = member.tracker.state();
            let line = match (&member.failure, member.up_since) {
                (Some(failure), _) => failure.to_string(),
                (None, Some(_)) if member.bond.is_alive() => format!("{state}, bonded"),
                (None, Some(_)) => format!("{state}, no bond"),
                (None, None) => state.to_string(),
            };
            (name.to_owned(), line)
        };
        let nodes = self
            .config
            .node_names()
            .zip(&self.members)
            .map(describe)
            .collect();
        Health {
            is_active: self.is_active(),
            level,
            summary,
            nodes,
        }
    }

    fn advance(&mut self) {
        self.io.clock.forget_deadline();
        for member in &mut self.members {
            member.tracker.handle_time(&mut self.io);
        }
        self.call_roll();
        loop {
            self.adopt_members();
            self.watch_members();
            self.stop_members();
            if !self.advance_job() {
                break;
            }
        }
        for node in 0..self.members.len() {
            let poll_every = self.poll_period(node);
            self.members[node].tracker.probe(&mut self.io, poll_every);
        }
        self.send_heartbeats();
    }

    /// Waits for all nodes with no limit, as launch may take any time to start them, but names
    /// those that are late.
    fn call_roll(&mut self) {
        if !self.calling_roll {
            return;
        }
        let mut complete = true;
        let new_names = std::mem::take(&mut self.known_nodes_changed);
        for node in 0..self.members.len() {
            let member = &mut self.members[node];
            let progress = member.tracker.progress(&mut self.io, Goal::Seen);
            complete &= progress == Progress::Done;
            let reported = member.failure.as_ref().map(|failure| failure.cause);
            match progress {
                // It has been here, and how it was lost says more.
                _ if member.crashes > 0 => {}
                // The search for the nearest name is too slow to repeat on every pass.
                Progress::Failed(setback) if reported == Some(setback.cause) && !new_names => {}
                Progress::Failed(setback) => {
                    let failure = self.name_failure(node, setback);
                    if self.members[node].failure.as_ref() != Some(&failure) {
                        self.io
                            .log(LogLevel::Warn, format!("Still waiting: {failure}"));
                        self.members[node].failure = Some(failure);
                    }
                }
                Progress::Done if member.failure.take().is_some() => {
                    let name = &self.config.nodes[node].name;
                    self.io.log(LogLevel::Info, format!("{name} has appeared"));
                }
                Progress::Done | Progress::Working => {}
            }
        }
        if !complete {
            return;
        }
        self.calling_roll = false;
        if self.config.autostart && !self.job.as_ref().is_some_and(|job| job.brings_up(0)) {
            self.queue.push_back((Command::Startup, None));
        } else if self.job.is_none()
            && self
                .members
                .iter()
                .any(|m| m.tracker.state() != State::Active)
        {
            self.io.log(
                LogLevel::Info,
                "Found all managed nodes; waiting for a command".to_owned(),
            );
        }
    }

    fn handle_status(&mut self, node: usize, state: State, reason: Option<String>) {
        let member = &mut self.members[node];
        let Some(reason) = member.tracker.handle_status(&self.io, state, reason) else {
            return;
        };
        // The loss of a node is acted on before its explanation arrives.
        if let Some(failure) = &mut member.failure {
            self.io
                .log(LogLevel::Warn, format!("{} says: {reason:?}", failure.node));
            failure.reason = Some(reason.to_owned());
        }
    }

    fn name_failure(&self, node: usize, Setback { transition, cause }: Setback) -> Failure {
        let (name, tracker) = (&self.config.nodes[node].name, &self.members[node].tracker);
        let nearest = match cause {
            Cause::Missing => nearest_name(name, &self.known_nodes).map(str::to_owned),
            _ => None,
        };
        let (state, reason) = (
            tracker.state(),
            tracker.reason_for(cause).map(str::to_owned),
        );
        Failure {
            node: name.clone(),
            transition,
            state,
            cause,
            reason,
            nearest,
            gave_up: None,
        }
    }
}
