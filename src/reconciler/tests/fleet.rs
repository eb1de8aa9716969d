//! A reconciler, fake nodes and a network between them, stepped from one deadline to the next.

use std::{
    collections::BTreeMap,
    mem::{discriminant, Discriminant},
    time::Duration,
};

use rclrs_lifecycle::{State, Transition};

use super::fake_node::{Effects, FakeNode, Kind, Outcome, Request};
use crate::{
    config::{Config, Settings},
    reconciler::{Command, CommandError, Failure, Observation, Output, Reconciler, Ticket},
};

pub(super) const LATENCY: Duration = Duration::from_micros(100);
const LEASE: Duration = Duration::from_secs(20);

pub(super) fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// Settings for the nodes `/n0`, `/n1`... in which each pair's first needs its second.
pub(super) fn settings(count: usize, needs: &[(usize, usize)]) -> Settings {
    let mut settings = Settings::default();
    settings
        .node_names
        .extend((0..count).map(|node| format!("n{node}")));
    for (node, need) in needs {
        settings
            .dependencies
            .entry(format!("n{node}"))
            .or_default()
            .push(format!("n{need}"));
    }
    settings
}

#[derive(Clone, Debug)]
pub(super) enum Message {
    ToNode(Request),
    ToManager(Observation),
}

/// Given a node and a message to or from it, says how long each copy takes. No copy is a loss.
type Network = Box<dyn FnMut(usize, &Message) -> Vec<Duration>>;
type Channel = (
    usize,
    Option<Discriminant<Request>>,
    Option<Discriminant<Observation>>,
);

pub(super) struct Fleet {
    pub(super) now: Duration,
    pub(super) config: Config,
    pub(super) manager: Reconciler,
    pub(super) nodes: Vec<FakeNode>,
    pub(super) network: Network,
    /// Whether each topic and service keeps its own order, as on DDS.
    pub(super) in_order: bool,
    /// Every hook that succeeded, with its time and node.
    pub(super) hooks: Vec<(Duration, usize, Transition)>,
    /// Every output of the manager.
    pub(super) outputs: Vec<(Duration, Output)>,
    pub(super) replies: BTreeMap<Ticket, Result<(), CommandError>>,
    /// While the manager's process is paused, what is sent to it stays in the network.
    manager_wakes_at: Duration,
    in_flight: BTreeMap<(Duration, u64), (usize, Message)>,
    last_arrivals: Vec<(Channel, Duration)>,
    counter: u64,
}

impl Fleet {
    pub(super) fn new(settings: Settings, kinds: &[Kind]) -> Self {
        let config = settings.check("/").unwrap();
        let now = secs(1000.0);
        Self {
            now,
            manager: Reconciler::new(config.clone(), now),
            config,
            nodes: kinds.iter().copied().map(FakeNode::new).collect(),
            network: Box::new(|_, _| vec![LATENCY]),
            in_order: true,
            hooks: Vec::new(),
            outputs: Vec::new(),
            replies: BTreeMap::new(),
            manager_wakes_at: Duration::ZERO,
            in_flight: BTreeMap::new(),
            last_arrivals: Vec::new(),
            counter: 0,
        }
    }

    /// A fleet with default settings.
    pub(super) fn of(kinds: &[Kind]) -> Self {
        Self::new(settings(kinds.len(), &[]), kinds)
    }

    /// Starts up, lets the bonds form, and forgets what that took.
    pub(super) fn started(mut self) -> Self {
        self.command(Command::Startup).unwrap();
        self.run(1.0);
        self.hooks.clear();
        self.outputs.clear();
        self
    }

    /// Loses the first `count` messages that match.
    pub(super) fn lose(&mut self, mut count: usize, matches: fn(usize, &Message) -> bool) {
        self.network = Box::new(move |node, message| {
            let lost = count > 0 && matches(node, message);
            count -= usize::from(lost);
            Vec::from_iter((!lost).then_some(LATENCY))
        });
    }

    pub(super) fn submit(&mut self, command: Command) -> Ticket {
        self.counter += 1;
        self.manager.handle_command(self.now, command, self.counter);
        self.counter
    }

    pub(super) fn await_reply(&mut self, ticket: Ticket) -> Result<(), CommandError> {
        self.run_until(self.now + secs(1000.0), |fleet| {
            fleet.replies.contains_key(&ticket)
        });
        self.replies
            .get(&ticket)
            .expect("every command gets a reply")
            .clone()
    }

    pub(super) fn command(&mut self, command: Command) -> Result<(), CommandError> {
        let ticket = self.submit(command);
        self.await_reply(ticket)
    }

    /// Runs a command that must succeed, and returns the seconds that it took.
    pub(super) fn timed(&mut self, command: Command) -> f64 {
        let start = self.now;
        self.command(command).unwrap();
        (self.now - start).as_secs_f64()
    }

    /// Runs a command that one node must fail.
    pub(super) fn failure_of(&mut self, command: Command) -> Failure {
        match self.command(command) {
            Err(CommandError::Failed(mut failures)) if failures.len() == 1 => failures.remove(0),
            other => panic!("{command} gave {other:?}"),
        }
    }

    pub(super) fn script(&mut self, node: usize, transition: Transition, outcomes: &[Outcome]) {
        self.nodes[node]
            .outcomes
            .entry(transition)
            .or_default()
            .extend(outcomes);
    }

    pub(super) fn slow(&mut self, node: usize, transition: Transition, seconds: f64) {
        self.nodes[node]
            .hook_times
            .insert(transition, secs(seconds));
    }

    /// Requests a transition as a person at a terminal would.
    pub(super) fn by_hand(&mut self, node: usize, transition: Transition) {
        self.act(node, |fake, _| {
            fake.inbox.push_back(Request::Change(None, transition))
        });
    }

    pub(super) fn kill(&mut self, node: usize) {
        self.nodes[node].kill(self.now + LEASE);
        self.in_flight
            .retain(|_, (to, message)| *to != node || matches!(message, Message::ToManager(_)));
    }

    pub(super) fn respawn(&mut self, node: usize) {
        self.act(node, FakeNode::respawn);
    }

    pub(super) fn freeze(&mut self, node: usize, frozen: bool) {
        self.act(node, |fake, _| fake.frozen = frozen);
    }

    pub(super) fn fault(&mut self, node: usize, reason: &str, outcome: Outcome) {
        self.act(node, |fake, out| fake.fault(reason, outcome, out));
    }

    pub(super) fn restart_manager(&mut self) {
        self.manager = Reconciler::new(self.config.clone(), self.now);
        // Replies and topics are not delivered to a new process, but requests still arrive.
        self.in_flight.retain(|_, (_, message)| match message {
            Message::ToNode(Request::Change(id, _)) => id.take().is_some(),
            _ => false,
        });
        for node in &mut self.nodes {
            node.forget_client();
        }
    }

    /// On waking, the manager sees its timers before the messages that piled up.
    pub(super) fn pause_manager(&mut self, seconds: f64) {
        self.manager_wakes_at = self.now + secs(seconds);
    }

    pub(super) fn states(&self) -> Vec<State> {
        self.nodes.iter().map(|node| node.state).collect()
    }

    pub(super) fn hook_order(&self) -> Vec<(usize, Transition)> {
        self.hooks
            .iter()
            .map(|(_, node, transition)| (*node, *transition))
            .collect()
    }

    pub(super) fn log(&self) -> String {
        let line = |(time, output): &(Duration, Output)| match output {
            Output::Log(_, text) => Some(format!("{time:?} {text}\n")),
            _ => None,
        };
        self.outputs.iter().filter_map(line).collect()
    }

    pub(super) fn run(&mut self, seconds: f64) {
        self.run_until(self.now + secs(seconds), |_| false);
    }

    pub(super) fn run_until(&mut self, end: Duration, done: impl Fn(&Self) -> bool) {
        loop {
            self.carry_out_outputs();
            if done(self) {
                return;
            }
            let timer = self
                .manager
                .next_deadline()
                .map(|time| time.max(self.manager_wakes_at));
            let arrival = self.in_flight.first_key_value().map(|((time, _), _)| *time);
            let nodes = self.nodes.iter().enumerate();
            let node = nodes
                .filter_map(|(index, node)| Some((node.next_deadline()?, index)))
                .min();
            let times = [timer, arrival, node.map(|(time, _)| time)];
            let Some(next) = times
                .into_iter()
                .flatten()
                .min()
                .filter(|next| *next <= end)
            else {
                self.now = end;
                return;
            };
            self.now = self.now.max(next);
            if timer == Some(next) {
                self.manager.handle_timeout(self.now);
                assert!(
                    self.manager
                        .next_deadline()
                        .is_none_or(|time| time > self.now),
                    "busy loop"
                );
            } else if let Some((_, node)) = node.filter(|(time, _)| *time == next) {
                self.act(node, |_, _| {});
            } else if let Some((_, (node, message))) = self.in_flight.pop_first() {
                match message {
                    Message::ToManager(news) => {
                        self.manager.handle_observation(self.now, node, news)
                    }
                    Message::ToNode(request) => self.act(node, |fake, _| {
                        fake.inbox.extend(fake.alive.then_some(request))
                    }),
                }
            }
        }
    }

    fn carry_out_outputs(&mut self) {
        while let Some(output) = self.manager.poll_output() {
            match &output {
                &Output::GetState(node, id) => self.request(node, Request::Get(id)),
                &Output::ChangeState(node, id, to, _) => {
                    self.request(node, Request::Change(Some(id), to))
                }
                Output::Finished(ticket, result) => {
                    assert!(
                        self.replies.insert(*ticket, result.clone()).is_none(),
                        "answered twice"
                    );
                }
                Output::Heartbeat(_) | Output::Log(..) => {}
            }
            self.outputs.push((self.now, output));
        }
    }

    fn request(&mut self, node: usize, request: Request) {
        let listed = self.now < self.nodes[node].listed_until;
        self.manager
            .handle_observation(self.now, node, Observation::Listed(listed));
        if self.nodes[node].alive {
            self.send(node, Message::ToNode(request));
        }
    }

    fn act(&mut self, node: usize, action: impl FnOnce(&mut FakeNode, &mut Effects)) {
        let mut effects = Effects::default();
        action(&mut self.nodes[node], &mut effects);
        self.nodes[node].run(self.now, &mut effects);
        self.hooks.extend(
            effects
                .succeeded
                .into_iter()
                .map(|hook| (self.now, node, hook)),
        );
        for observation in effects.sent {
            self.send(node, Message::ToManager(observation));
        }
    }

    fn send(&mut self, node: usize, message: Message) {
        let (channel, earliest) = match &message {
            Message::ToNode(request) => ((node, Some(discriminant(request)), None), self.now),
            Message::ToManager(news) => (
                (node, None, Some(discriminant(news))),
                self.manager_wakes_at,
            ),
        };
        for delay in (self.network)(node, &message) {
            let mut arrival = self.now.max(earliest) + delay;
            match self
                .last_arrivals
                .iter_mut()
                .find(|(known, _)| *known == channel)
            {
                Some((_, last)) if self.in_order => {
                    arrival = arrival.max(*last);
                    *last = arrival;
                }
                Some(_) => {}
                None => self.last_arrivals.push((channel, arrival)),
            }
            self.counter += 1;
            self.in_flight
                .insert((arrival, self.counter), (node, message.clone()));
        }
    }
}
