//! Follows the graph, and turns what the lifecycle nodes on it say into one stream of news.
//!
//! It only listens and asks for states. It never requests a transition or sends a heartbeat.

use std::{
    collections::BTreeMap,
    sync::mpsc::{channel, Receiver, Sender},
    time::Duration,
};

use rclrs_lifecycle::{
    plain::{PlainClient, Registration},
    rclrs::IntoPrimitiveOptions,
    ros_env::{bond, lifecycle_msgs},
    Result, State, Status, TransitionEvent,
};

use crate::{
    map::{self, Map},
    session::Session,
};

/// The longest that [`Observer::poll`] blocks.
const TICK: Duration = Duration::from_millis(20);

/// Fast DDS announces a new participant every 100 ms at first, so this survives two lost announcements.
const SHORTEST_QUIET: Duration = Duration::from_millis(250);
const LONGEST_QUIET: Duration = Duration::from_secs(1);
/// A peer offers discovery data that was not acknowledged again after 1 s.
const RESEND_TIME: Duration = Duration::from_millis(1250);
/// A node that gets a request before it has discovered the client blocks, and then loses the reply.
const INTRODUCTION_TIME: Duration = Duration::from_millis(100);
/// How long discovery may go on finding things, beyond the timeout.
pub const LONGEST_DISCOVERY: Duration = Duration::from_secs(10);

pub enum News {
    GraphChanged,
    /// The end of a `get_state` call: the state, or `None` if no answer came.
    Answer {
        node: String,
        asked_at: Duration,
        state: Option<State>,
    },
    Status {
        node: String,
        status: Status,
    },
    Event {
        node: String,
        event: TransitionEvent,
    },
    Heartbeat {
        topic: String,
        heartbeat: bond::msg::Status,
    },
}

/// What to observe, and how.
pub struct Scope {
    /// Fully qualified names. If there are none, every node is observed.
    pub nodes: Vec<String>,
    /// Whether to hear every transition and heartbeat, rather than only enough to tell the present state.
    pub follows: bool,
    /// How long a node has to answer.
    pub timeout: Duration,
    /// The pause between two questions to one node.
    pub ask_every: Duration,
}

impl Scope {
    pub fn covers(&self, node: &str) -> bool {
        self.nodes.is_empty() || self.nodes.iter().any(|name| name == node)
    }
}

struct Probe {
    get_state: PlainClient<lifecycle_msgs::srv::GetState>,
    next_question: Duration,
    status: Option<Registration>,
    _events: Option<Registration>,
}

pub struct Observer<'a> {
    pub session: &'a Session,
    pub scope: Scope,
    pub map: Map,
    /// When the map last became different.
    pub map_changed_at: Duration,
    probes: BTreeMap<String, Probe>,
    bond_topics: BTreeMap<String, Registration>,
    graph_changed_at: Duration,
    drops: u64,
    /// When whatever our sockets dropped will have been sent again.
    resent_by: Duration,
    is_map_stale: bool,
    next_reading: Duration,
    sender: Sender<(Duration, News)>,
    receiver: Receiver<(Duration, News)>,
    _graph: Registration,
}

impl<'a> Observer<'a> {
    pub fn new(session: &'a Session, scope: Scope) -> Result<Self> {
        let (sender, receiver) = channel();
        let (node, changes) = (session.node.clone(), sender.clone());
        let announce = move || drop(changes.send((node.steady_now(), News::GraphChanged)));
        Ok(Self {
            _graph: session.node.on_graph_change(announce)?,
            session,
            scope,
            map: Map::default(),
            map_changed_at: session.node.steady_now(),
            probes: BTreeMap::new(),
            bond_topics: BTreeMap::new(),
            graph_changed_at: Duration::ZERO,
            drops: 0,
            resent_by: Duration::ZERO,
            is_map_stale: true,
            next_reading: Duration::ZERO,
            sender,
            receiver,
        })
    }

    pub fn now(&self) -> Duration {
        self.session.node.steady_now()
    }

    /// Whether discovery has stopped finding things. Take `now` before the last [`poll`](Self::poll), so
    /// that a pause of this process does not pass for quiet.
    pub fn is_graph_quiet(&self, now: Duration) -> bool {
        if now < self.resent_by {
            return false;
        }
        // Discovery that has been slow so far will have long gaps too.
        let quiet = (self.map_changed_at / 2).clamp(SHORTEST_QUIET, LONGEST_QUIET);
        let is_whole = self.map.loose_ends == 0 && !self.is_map_stale;
        // Some loose ends last, and some graphs never rest. Then it is enough that the map does.
        (is_whole && now >= self.graph_changed_at.max(self.map_changed_at) + quiet)
            || now >= self.map_changed_at + 4 * quiet
    }

    /// Waits a moment, and returns the news so far, each with its time of arrival.
    pub fn poll(&mut self) -> Result<Vec<(Duration, News)>> {
        self.session.check_signals()?;
        let first = self.receiver.recv_timeout(TICK).ok();
        let news: Vec<_> = first.into_iter().chain(self.receiver.try_iter()).collect();
        if let Some((at, _)) = news
            .iter()
            .rfind(|(_, news)| matches!(news, News::GraphChanged))
        {
            (self.graph_changed_at, self.is_map_stale) = (*at, true);
        }
        let drops = self.session.sockets.drops();
        if drops != std::mem::replace(&mut self.drops, drops) {
            self.resent_by = self.now() + RESEND_TIME;
        }
        if self.is_map_stale && self.now() >= self.next_reading {
            self.read_map()?;
        }
        self.ask();
        Ok(news)
    }

    fn read_map(&mut self) -> Result {
        let started = self.now();
        let map = Map::read(self.session.node.graph())?;
        self.is_map_stale = false;
        // Reading holds the lock that discovery needs, so it gets a small share of the time.
        self.next_reading = self.now() + (4 * (self.now() - started)).min(10 * TICK);
        if map != self.map {
            self.map = map;
            self.follow_nodes()?;
            self.follow_bonds()?;
            self.map_changed_at = self.now();
        }
        Ok(())
    }

    /// A way for a callback to report.
    fn reporter(&self) -> impl Fn(News) + Send + 'static {
        let (node, sender) = (self.session.node.clone(), self.sender.clone());
        move |news| drop(sender.send((node.steady_now(), news)))
    }

    fn follow_nodes(&mut self) -> Result {
        let mut known = std::mem::take(&mut self.probes);
        for name in self
            .map
            .lifecycle_nodes
            .iter()
            .filter(|name| self.scope.covers(name))
        {
            let mut probe = known.remove(name).map_or_else(|| self.probe(name), Ok)?;
            if probe.status.is_none() && self.map.with_status.contains(name) {
                let (node, report) = (name.clone(), self.reporter());
                let topic = format!("{name}/{}", Status::TOPIC);
                let on_status = move |message| {
                    if let Some(status) = Status::from_message(&message) {
                        report(News::Status {
                            node: node.clone(),
                            status,
                        });
                    }
                };
                probe.status = Some(
                    self.session
                        .node
                        .create_subscription(topic.transient_local(), on_status)?,
                );
            }
            self.probes.insert(name.clone(), probe);
        }
        Ok(())
    }

    fn probe(&self, name: &str) -> Result<Probe> {
        let (node, report) = (name.to_owned(), self.reporter());
        let on_event = move |event: lifecycle_msgs::msg::TransitionEvent| {
            report(News::Event {
                node: node.clone(),
                event: (&event).into(),
            });
        };
        let topic = format!("{name}/transition_event");
        let subscribe = || {
            self.session
                .node
                .create_subscription(topic.keep_last(100), on_event)
        };
        Ok(Probe {
            _events: self.scope.follows.then(subscribe).transpose()?,
            get_state: self
                .session
                .node
                .create_client(&format!("{name}/get_state"))?,
            next_question: self.now() + INTRODUCTION_TIME,
            status: None,
        })
    }

    fn follow_bonds(&mut self) -> Result {
        for node in self.probes.keys() {
            for topic in map::of(&self.map.beats_on, node) {
                let has_other_end = || {
                    self.map
                        .listens_on
                        .values()
                        .any(|topics| topics.contains(topic))
                };
                if self.bond_topics.contains_key(topic) || !(self.scope.follows || has_other_end())
                {
                    continue;
                }
                let (name, report) = (topic.clone(), self.reporter());
                let on_heartbeat = move |heartbeat| {
                    report(News::Heartbeat {
                        topic: name.clone(),
                        heartbeat,
                    })
                };
                let subscription = self
                    .session
                    .node
                    .create_subscription(topic.keep_last(1000), on_heartbeat)?;
                self.bond_topics.insert(topic.clone(), subscription);
            }
        }
        Ok(())
    }

    /// Asks again without waiting for the last answer, which may be lost or may only be slow.
    fn ask(&mut self) {
        let asked_at = self.now();
        let mut probes = std::mem::take(&mut self.probes);
        for (name, probe) in probes
            .iter_mut()
            .filter(|(_, probe)| probe.next_question <= asked_at)
        {
            probe.next_question = asked_at + self.scope.ask_every;
            let (node, report) = (name.clone(), self.reporter());
            probe
                .get_state
                .call_then(Default::default(), self.scope.timeout, move |reply| {
                    let state = reply.ok().map(|reply| (&reply.current_state).into());
                    report(News::Answer {
                        node,
                        asked_at,
                        state,
                    });
                });
        }
        self.probes = probes;
    }
}
