//! Logs each peer endpoint that cannot match one of a managed node's.
//!
//! The graph is read some time after it has changed, one topic at a time, and never while it is at rest.

use std::{
    collections::BTreeMap,
    ops::Bound,
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc, Weak,
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::Side;
use crate::{
    graph::Endpoint,
    plain::{Identity, PlainNode},
    transport::{Lane, Wake},
};

/// The changes that come within this time share one sweep.
const SETTLING_TIME: Duration = Duration::from_millis(500);
/// The rest after a sweep, as a multiple of the time it took: a graph that never settles costs 2 % of a core.
const REST_FACTOR: u32 = 49;
/// What rmw calls the node of an endpoint until that node has announced it.
const UNKNOWN_NODE: &str = "_NODE_NAME_UNKNOWN_";

pub(crate) struct MismatchWatch {
    io: Lane,
    topics: Mutex<BTreeMap<String, Vec<User>>>,
    /// Whether the graph has changed since the last sweep began.
    is_due: Arc<AtomicBool>,
    pace: Mutex<Pace>,
    on_graph_change: Wake,
}

#[derive(Default)]
struct Pace {
    is_listening: bool,
    is_sweeping: bool,
    not_before: Duration,
}

/// A node that has made an endpoint on a topic.
struct User {
    node: Weak<Identity>,
    since: Duration,
    /// The conflicts that have been logged and are still there.
    logged: Vec<String>,
}

impl MismatchWatch {
    pub(crate) fn new(io: &Lane) -> Arc<Self> {
        Arc::new_cyclic(|watch: &Weak<Self>| {
            let is_due = Arc::new(AtomicBool::new(false));
            let (watch, due, lane) = (watch.clone(), Arc::clone(&is_due), io.clone());
            let on_graph_change = Arc::new(move || {
                if !due.swap(true, Ordering::AcqRel) {
                    begin_at(
                        &lane,
                        watch.clone(),
                        lane.platform().deadline(SETTLING_TIME),
                    );
                }
            });
            Self {
                io: io.clone(),
                topics: Mutex::default(),
                is_due,
                pace: Mutex::default(),
                on_graph_change,
            }
        })
    }

    /// Watches `topic` for as long as the node has an endpoint on it.
    pub(crate) fn add(&self, node: &PlainNode, topic: &str) {
        if !std::mem::replace(&mut self.pace.lock().is_listening, true) {
            self.io
                .platform()
                .graph_changes()
                .listen(&self.on_graph_change);
        }
        let (node, since) = (Arc::downgrade(&node.identity), node.steady_now());
        let mut topics = self.topics.lock();
        let users = topics.entry(topic.into()).or_default();
        match users.iter_mut().find(|user| user.node.ptr_eq(&node)) {
            Some(user) => user.since = since,
            None => users.push(User {
                node,
                since,
                logged: Vec::new(),
            }),
        }
    }

    fn begin(self: Arc<Self>) {
        let (mut pace, now) = (self.pace.lock(), self.io.platform().steady_now());
        if pace.is_sweeping || now < pace.not_before {
            return begin_at(
                &self.io,
                Arc::downgrade(&self),
                pace.not_before.max(now + SETTLING_TIME),
            );
        }
        pace.is_sweeping = true;
        drop(pace);
        self.is_due.store(false, Ordering::Release);
        self.sweep(Bound::Unbounded, Duration::ZERO);
    }

    /// Checks the next topic, and then lets the thread's other work go first.
    fn sweep(self: Arc<Self>, after: Bound<String>, spent: Duration) {
        let platform = self.io.platform();
        let started = platform.steady_now();
        let next = self
            .topics
            .lock()
            .range((after, Bound::Unbounded))
            .next()
            .map(|(topic, _)| topic.clone());
        let Some(topic) = next else {
            let mut pace = self.pace.lock();
            (pace.is_sweeping, pace.not_before) = (false, started + spent * REST_FACTOR);
            return;
        };
        self.check(&topic, started);
        let spent = spent + platform.steady_now().saturating_sub(started);
        self.io
            .clone()
            .post(move || self.sweep(Bound::Excluded(topic), spent));
    }

    fn check(&self, topic: &str, now: Duration) {
        // A process has one graph, so any of its nodes can read it.
        let reader = self
            .topics
            .lock()
            .get(topic)
            .into_iter()
            .flatten()
            .find_map(|user| user.node.upgrade());
        let found = |side: Side| {
            reader
                .as_ref()
                .map_or_else(Vec::new, |node| side.of(node.wire.graph(), topic))
        };
        let (publishers, subscriptions) = (found(Side::Publishers), found(Side::Subscriptions));
        let (mut topics, mut news) = (self.topics.lock(), Vec::new());
        let Some(users) = topics.get_mut(topic) else {
            return;
        };
        users.retain_mut(|user| {
            let Some(node) = user.node.upgrade() else {
                return false;
            };
            let name = &node.names.fully_qualified;
            let present = conflicts(topic, name, &publishers, &subscriptions);
            let unlogged = present.iter().filter(|line| !user.logged.contains(line));
            news.extend(unlogged.map(|line| (node.logger.clone(), line.clone())));
            user.logged = present;
            // An endpoint that is being made is not in the graph yet.
            publishers
                .iter()
                .chain(&subscriptions)
                .any(|endpoint| endpoint.node == *name)
                || now.saturating_sub(user.since) < SETTLING_TIME * 20
        });
        if users.is_empty() {
            topics.remove(topic);
        }
        drop(topics);
        for (logger, line) in news {
            logger.warn(line);
        }
    }
}

fn begin_at(io: &Lane, watch: Weak<MismatchWatch>, time: Duration) {
    io.post_at(time, move || {
        watch.upgrade().map_or((), MismatchWatch::begin)
    })
    .detach();
}

/// A line for each peer that an endpoint of `node` cannot match.
fn conflicts(
    topic: &str,
    node: &str,
    publishers: &[Endpoint],
    subscriptions: &[Endpoint],
) -> Vec<String> {
    let ends = [
        (
            "will not receive",
            subscriptions,
            Side::Publishers,
            publishers,
        ),
        (
            "will not be heard",
            publishers,
            Side::Subscriptions,
            subscriptions,
        ),
    ];
    let mut lines = Vec::new();
    for (effect, endpoints, side, peers) in ends {
        for ours in endpoints.iter().filter(|endpoint| endpoint.node == node) {
            let named = peers
                .iter()
                .filter(|peer| !peer.node.ends_with(UNKNOWN_NODE));
            let reasons =
                named.filter_map(|peer| side.conflict(topic, peer, &ours.type_name, &ours.qos));
            lines.extend(reasons.map(|reason| format!("this node {effect}: {reason}")));
        }
    }
    lines.sort();
    lines.dedup();
    lines
}
