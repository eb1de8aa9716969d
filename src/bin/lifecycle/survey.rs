//! One look at every lifecycle node, which takes as long as discovery does and no longer.
//!
//! DDS never says that discovery is over. It counts as over when the graph has been quiet for a moment
//! and nothing that the graph promises is still outstanding.

use std::{collections::BTreeMap, time::Duration};

use rclrs_lifecycle::{Result, State, Status};

use crate::{
    bonds::Bonds,
    map::{self, Map},
    observer::{News, Observer, Scope, LONGEST_DISCOVERY},
    session::Session,
};

const ASK_EVERY: Duration = Duration::from_millis(400);

/// What became of looking for a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    In(State),
    /// It is on the graph, and does not answer `get_state`.
    Silent,
    /// It was named, by the user or by a manager, and is not on the graph.
    Gone,
    /// It is on the graph without lifecycle services.
    Unmanaged,
}

impl Sight {
    pub fn label(self) -> &'static str {
        match self {
            Self::In(state) => state.label(),
            Self::Silent => "silent",
            Self::Gone => "gone",
            Self::Unmanaged => "unmanaged",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bond {
    /// The node and a manager both send heartbeats.
    Bonded,
    /// A manager of the node listens on its topic, but the two are not both beating.
    Broken,
    /// The node's managers listen for heartbeats, but only on other topics.
    Misplaced,
    /// No manager of the node listens for heartbeats.
    Unwatched,
    /// The node offers no bond.
    None,
}

impl Bond {
    pub fn label(self) -> &'static str {
        match self {
            Self::Bonded => "bonded",
            Self::Broken => "broken",
            Self::Misplaced => "misplaced",
            Self::Unwatched => "unwatched",
            Self::None => "none",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    pub name: String,
    pub sight: Sight,
    /// How many nodes bear this name.
    pub copies: usize,
    /// `None` where no bond is due, because the node is not Active.
    pub bond: Option<Bond>,
    pub status: Option<Status>,
    pub managers: Vec<String>,
}

impl Report {
    /// With two nodes of one name, an answer speaks for only one of them.
    pub fn is_active(&self) -> bool {
        self.sight == Sight::In(State::Active) && self.copies <= 1
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Doubt {
    #[error("nodes were still coming and going, so some may be left out")]
    Unsettled,
    #[error("nodes may be left out: discovery range LOCALHOST reaches 32 processes, and this domain has {0} more")]
    OutOfReach(usize),
}

pub struct Outcome {
    pub reports: Vec<Report>,
    /// Why the list may be incomplete.
    pub doubt: Option<Doubt>,
}

impl Outcome {
    pub fn is_all_active(&self) -> bool {
        self.doubt.is_none()
            && !self.reports.is_empty()
            && self.reports.iter().all(Report::is_active)
    }
}

#[derive(Default)]
struct Heard {
    /// The last answer, and when it came.
    state: Option<(State, Duration)>,
    status: Option<Status>,
}

pub struct Survey<'a> {
    observer: Observer<'a>,
    heard: BTreeMap<String, Heard>,
    bonds: Bonds,
    /// When a node last spoke for the first time.
    learned_at: Duration,
}

impl<'a> Survey<'a> {
    /// Looks for these fully qualified names, or for every node if there are none.
    pub fn new(session: &'a Session, nodes: Vec<String>, timeout: Duration) -> Result<Self> {
        let scope = Scope {
            nodes,
            follows: false,
            timeout,
            ask_every: ASK_EVERY,
        };
        Ok(Self {
            observer: Observer::new(session, scope)?,
            heard: BTreeMap::new(),
            bonds: Bonds::default(),
            learned_at: Duration::ZERO,
        })
    }

    pub fn map(&self) -> &Map {
        &self.observer.map
    }

    /// Observes until discovery has settled, and then for up to `patience` until `is_wanted` holds.
    pub fn run(
        &mut self,
        patience: Duration,
        is_wanted: impl Fn(&Outcome) -> bool,
    ) -> Result<Outcome> {
        let (started, timeout) = (self.observer.now(), self.observer.scope.timeout);
        loop {
            let now = self.observer.now();
            self.listen()?;
            let reports = self.reports();
            let progress_at = self.observer.map_changed_at.max(self.learned_at);
            let is_outstanding =
                reports.is_empty() || reports.iter().any(|report| self.is_outstanding(report));
            let is_settled = self.observer.is_graph_quiet(now)
                && (!is_outstanding || now >= progress_at + timeout);
            let doubt = match self.observer.session.out_of_reach {
                _ if !is_settled => Some(Doubt::Unsettled),
                count @ 1.. if self.observer.scope.nodes.is_empty() || is_outstanding => {
                    Some(Doubt::OutOfReach(count))
                }
                _ => None,
            };
            let outcome = Outcome { reports, doubt };
            let is_done = match is_settled {
                true => is_wanted(&outcome) || now >= started + patience,
                false => now >= started + patience + timeout + LONGEST_DISCOVERY,
            };
            if is_done {
                return Ok(outcome);
            }
        }
    }

    fn is_outstanding(&self, report: &Report) -> bool {
        !matches!(report.sight, Sight::In(_))
            || report.bond == Some(Bond::Broken)
            || (report.status.is_none() && self.map().with_status.contains(&report.name))
    }

    fn listen(&mut self) -> Result {
        let now = self.observer.now();
        for (at, news) in self.observer.poll()? {
            let is_new = match news {
                News::Answer {
                    node,
                    asked_at,
                    state,
                } => {
                    let is_first = !self.heard.contains_key(&node);
                    match state {
                        Some(state) => {
                            self.heard.entry(node).or_default().state = Some((state, at))
                        }
                        None => {
                            if let Some(heard) = self.heard.get_mut(&node) {
                                heard
                                    .state
                                    .take_if(|(_, answered_at)| *answered_at < asked_at);
                            }
                        }
                    }
                    is_first && state.is_some()
                }
                News::Status { node, status } => self
                    .heard
                    .entry(node)
                    .or_default()
                    .status
                    .replace(status)
                    .is_none(),
                News::Heartbeat { topic, heartbeat } => {
                    self.bonds.handle_heartbeat(at, &topic, heartbeat);
                    false
                }
                News::Event { .. } | News::GraphChanged => false,
            };
            if is_new {
                self.learned_at = at;
            }
        }
        self.bonds.handle_timeout(now);
        let map = &self.observer.map;
        self.heard
            .retain(|node, _| map.lifecycle_nodes.contains(node));
        Ok(())
    }

    fn reports(&self) -> Vec<Report> {
        let names = match &self.observer.scope.nodes[..] {
            [] => self.map().expected_nodes(),
            named => named.iter().cloned().collect(),
        };
        names.into_iter().map(|name| self.report(name)).collect()
    }

    fn report(&self, name: String) -> Report {
        let (map, heard) = (self.map(), self.heard.get(&name));
        let copies = map.copies_of(&name);
        let sight = match heard.and_then(|heard| heard.state) {
            Some((state, _)) => Sight::In(state),
            None if map.lifecycle_nodes.contains(&name) => Sight::Silent,
            None if copies > 0 => Sight::Unmanaged,
            None => Sight::Gone,
        };
        let is_due = |bond: &Bond| {
            sight == Sight::In(State::Active) || matches!(bond, Bond::Bonded | Bond::Misplaced)
        };
        Report {
            bond: Some(self.bond(&name)).filter(is_due),
            status: heard.and_then(|heard| heard.status.clone()),
            managers: map::of(&map.managers, &name).cloned().collect(),
            name,
            sight,
            copies,
        }
    }

    fn bond(&self, node: &str) -> Bond {
        let map = self.map();
        let mut own = map::of(&map.beats_on, node);
        let watched: Vec<_> = map::of(&map.managers, node)
            .flat_map(|manager| map::of(&map.listens_on, manager))
            .collect();
        if !map.beats_on.contains_key(node) {
            Bond::None
        } else if own
            .clone()
            .any(|topic| self.bonds.is_formed(topic, map::bare(node)))
        {
            Bond::Bonded
        } else if watched.is_empty() {
            Bond::Unwatched
        } else if own.any(|topic| watched.contains(&topic)) {
            Bond::Broken
        } else {
            Bond::Misplaced
        }
    }
}
