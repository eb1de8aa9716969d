//! Puts what the observer hears into words, for `lifecycle watch`. It is given the time.

use std::{collections::BTreeMap, time::Duration};

use anstyle::Style;
use rclrs_lifecycle::{State, Status, Transition, TransitionEvent};

use crate::{
    bonds::{Bonds, Change},
    map::{self, Map},
    observer::News,
    output::{rounded, style_of, BAD, FAINT, GOOD, NOTABLE, PLAIN},
};

/// How long an answer that shows a new state waits for the event that explains it.
const EVENT_DELAY: Duration = Duration::from_millis(500);

pub struct Entry {
    pub at: Duration,
    pub node: String,
    pub style: Style,
    pub text: String,
}

type Words = (Style, String);

/// What is known of one node.
#[derive(Default)]
struct Track {
    state: Option<State>,
    /// The last event, and when it came.
    event: Option<(TransitionEvent, Duration)>,
    answered_at: Duration,
    /// An answer that differs from what the events said, and when it came.
    surprise: Option<(State, Duration)>,
    is_silent: bool,
    status: Option<Status>,
    copies: usize,
}

#[derive(Default)]
pub struct Timeline {
    tracks: BTreeMap<String, Track>,
    bonds: Bonds,
    entries: Vec<Entry>,
}

impl Timeline {
    pub fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    /// The state that the node was last shown in.
    pub fn state_of(&self, node: &str) -> Option<State> {
        self.tracks.get(node)?.state
    }

    pub fn handle_news(&mut self, at: Duration, news: News, map: &Map) {
        let (node, words) = match news {
            News::GraphChanged => return,
            News::Answer {
                node,
                asked_at,
                state,
            } => {
                let words = self.track(&node).handle_answer(at, asked_at, state);
                (node, Vec::from_iter(words))
            }
            News::Event { node, event } => {
                let words = self.track(&node).handle_event(at, event);
                (node, vec![words])
            }
            News::Status { node, status } => {
                let words = self.track(&node).handle_status(status);
                (node, words)
            }
            News::Heartbeat { topic, heartbeat } => {
                let id = heartbeat.id.clone();
                let changes = self.bonds.handle_heartbeat(at, &topic, heartbeat);
                if changes.is_empty() {
                    return;
                }
                (
                    bonded_node(map, &topic, &id),
                    changes.into_iter().map(bond_words).collect(),
                )
            }
        };
        self.entries
            .extend(words.into_iter().map(|words| entry(at, &node, words)));
    }

    /// Notes what only the passing of time, or the map, can show.
    pub fn handle_tick(&mut self, now: Duration, map: &Map) {
        for ((topic, id), change) in self.bonds.handle_timeout(now) {
            self.entries.push(entry(
                now,
                &bonded_node(map, &topic, &id),
                bond_words(change),
            ));
        }
        self.tracks.retain(|node, track| {
            let mut note = |style, text: String| self.entries.push(entry(now, node, (style, text)));
            if let Some((state, _)) = track.surprise.take_if(|(_, at)| now >= *at + EVENT_DELAY) {
                track.state = Some(state);
                track.event = None;
                note(
                    style_of(state),
                    format!("is {state} now, though no event was heard"),
                );
            }
            let copies = map.copies_of(node);
            if copies > std::mem::replace(&mut track.copies, copies).max(1) {
                note(
                    BAD,
                    format!(
                        "{copies} nodes have this name: a duplicate, or a restart after a crash"
                    ),
                );
            }
            let is_there = map.lifecycle_nodes.contains(node);
            if !is_there {
                note(NOTABLE, "is gone".into());
            }
            is_there
        });
    }

    fn track(&mut self, node: &str) -> &mut Track {
        self.tracks.entry(node.into()).or_default()
    }
}

fn entry(at: Duration, node: &str, (style, text): Words) -> Entry {
    Entry {
        at,
        node: node.into(),
        style,
        text,
    }
}

/// The node whose bond has this topic and id.
fn bonded_node(map: &Map, topic: &str, id: &str) -> String {
    let owner = map
        .beats_on
        .iter()
        .find(|(node, topics)| map::bare(node) == id && topics.contains(topic));
    let beside_the_topic = || {
        format!(
            "{}{id}",
            topic.trim_end_matches(|character| character != '/')
        )
    };
    owner.map_or_else(beside_the_topic, |(node, _)| node.clone())
}

fn bond_words(change: Change) -> Words {
    match change {
        Change::Formed => (GOOD, "bonded".into()),
        Change::Ended => (PLAIN, "bond ended".into()),
        Change::Broken(silence) => (
            BAD,
            format!("bond broken: one end silent for {}", rounded(silence)),
        ),
    }
}

impl Track {
    fn handle_answer(
        &mut self,
        at: Duration,
        asked_at: Duration,
        state: Option<State>,
    ) -> Option<Words> {
        let is_overtaken = self.event.is_some_and(|(_, event_at)| event_at >= asked_at);
        let Some(state) = state else {
            // A C++ or Python node answers nothing while a hook runs.
            let is_in_hook =
                self.status.is_none() && self.state.is_some_and(|state| !state.is_primary());
            let is_news =
                !(self.is_silent || is_overtaken || is_in_hook || self.answered_at > asked_at);
            self.is_silent |= is_news;
            return is_news.then(|| (BAD, "does not answer".into()));
        };
        self.answered_at = at;
        if is_overtaken {
            return None;
        }
        if std::mem::take(&mut self.is_silent) || self.state.is_none() {
            self.state = Some(state);
            return Some((style_of(state), format!("is {state}")));
        }
        self.surprise = (self.state != Some(state))
            .then(|| (state, self.surprise.map_or(at, |(_, since)| since)));
        None
    }

    fn handle_event(&mut self, at: Duration, event: TransitionEvent) -> Words {
        let TransitionEvent { start, goal, .. } = event;
        let began = self
            .event
            .replace((event, at))
            .filter(|(earlier, _)| earlier.goal == start);
        (self.state, self.surprise, self.is_silent) = (Some(goal), None, false);
        let edge = format!("{start} -> {goal}");
        if start.is_primary() {
            return (FAINT, edge);
        }
        let transition = Transition::ALL
            .into_iter()
            .find(|transition| transition.via() == start);
        let (style, outcome) = match transition {
            // Shutdown ends in Finalized even if its hook fails, which only the edge's id tells.
            Some(Transition::Shutdown) if event.id == SHUTDOWN_FAILURE => (BAD, "failed"),
            Some(transition) if transition.goal() == goal => (style_of(goal), "done"),
            Some(_) if goal == State::ErrorProcessing => (BAD, "error"),
            Some(_) => (BAD, "failed"),
            None => (BAD, "done"),
        };
        // The node's own stamps are exact. Before Lyrical, C++ and Python nodes send none.
        let took =
            began.map(
                |(earlier, earlier_at)| match event.stamp.checked_sub(earlier.stamp) {
                    Some(took) if !earlier.stamp.is_zero() => took,
                    _ => at.saturating_sub(earlier_at),
                },
            );
        let took = took.map_or(String::new(), |took| format!(" after {}", rounded(took)));
        (style, format!("{edge}: {outcome}{took}"))
    }

    fn handle_status(&mut self, status: Status) -> Vec<Words> {
        let earlier = self.status.take();
        let is_new_failure = earlier.as_ref().map_or(!status.recovered, |earlier| {
            (earlier.failure_count, &earlier.failure) != (status.failure_count, &status.failure)
        });
        let is_new_rejection = earlier.is_some_and(|earlier| earlier.rejection != status.rejection);
        let failure = status
            .failure
            .iter()
            .filter(|_| is_new_failure)
            .map(|failure| (BAD, format!("reason: {failure}")));
        let rejection = status
            .rejection
            .iter()
            .filter(|_| is_new_rejection)
            .map(|rejection| (FAINT, format!("ignored a request: {rejection}")));
        let words = failure.chain(rejection).collect();
        self.status = Some(status);
        words
    }
}

const SHUTDOWN_FAILURE: u8 =
    rclrs_lifecycle::ros_env::lifecycle_msgs::msg::Transition::TRANSITION_ON_SHUTDOWN_FAILURE;

#[cfg(test)]
mod tests {
    use super::*;
    use State::{Active, Configuring, Inactive, Unconfigured};

    /// A timeline of the one node `/n`, with times in milliseconds.
    #[derive(Default)]
    struct Watch(Timeline);

    impl Watch {
        fn hear(&mut self, at: u64, news: News) -> Vec<String> {
            let map = Map {
                lifecycle_nodes: ["/n".into()].into(),
                ..Map::default()
            };
            self.0.handle_news(Duration::from_millis(at), news, &map);
            self.0.handle_tick(Duration::from_millis(at), &map);
            self.0
                .take_entries()
                .into_iter()
                .map(|entry| entry.text)
                .collect()
        }

        fn event(&mut self, at: u64, start: State, goal: State, stamp: u64) -> Vec<String> {
            let event = TransitionEvent {
                id: 0,
                start,
                goal,
                stamp: Duration::from_millis(stamp),
            };
            self.hear(
                at,
                News::Event {
                    node: "/n".into(),
                    event,
                },
            )
        }

        fn answer(&mut self, asked_at: u64, at: u64, state: Option<State>) -> Vec<String> {
            self.hear(
                at,
                News::Answer {
                    node: "/n".into(),
                    asked_at: Duration::from_millis(asked_at),
                    state,
                },
            )
        }
    }

    #[test]
    fn a_hook_is_timed_by_the_stamps_or_else_by_arrival() {
        let mut watch = Watch::default();
        watch.event(100, Unconfigured, Configuring, 0);
        assert_eq!(
            watch.event(350, Configuring, Unconfigured, 0),
            ["configuring -> unconfigured: failed after 250 ms"]
        );
        watch.event(400, Unconfigured, Configuring, 5000);
        assert_eq!(
            watch.event(900, Configuring, Inactive, 5020),
            ["configuring -> inactive: done after 20 ms"]
        );
    }

    #[test]
    fn a_hook_whose_start_was_missed_is_given_no_time() {
        assert_eq!(
            Watch::default().event(5, Configuring, Inactive, 5000),
            ["configuring -> inactive: done"]
        );
    }

    #[test]
    fn an_answer_and_an_event_that_cross_are_one_change() {
        let mut watch = Watch::default();
        assert_eq!(watch.answer(0, 1, Some(Unconfigured)), ["is unconfigured"]);
        assert!(watch.answer(10, 11, Some(Configuring)).is_empty());
        watch.event(12, Unconfigured, Configuring, 0);
        watch.event(21, Configuring, Inactive, 0);
        assert!(watch.answer(20, 22, Some(Configuring)).is_empty());
        assert!(watch.hear(5000, News::GraphChanged).is_empty());
    }

    #[test]
    fn a_change_whose_event_was_lost_is_still_shown() {
        let mut watch = Watch::default();
        watch.answer(0, 1, Some(Unconfigured));
        watch.answer(1000, 1001, Some(Active));
        assert_eq!(
            watch.hear(1501, News::GraphChanged),
            ["is active now, though no event was heard"]
        );
    }

    #[test]
    fn silence_is_told_once_and_not_during_a_hook() {
        let mut watch = Watch::default();
        watch.event(0, Unconfigured, Configuring, 0);
        assert!(watch.answer(1000, 3000, None).is_empty());
        watch.event(3500, Configuring, Inactive, 0);
        assert!(watch.answer(2000, 4000, None).is_empty());
        assert_eq!(watch.answer(4000, 6000, None), ["does not answer"]);
        assert!(watch.answer(5000, 7000, None).is_empty());
        assert_eq!(watch.answer(7000, 7001, Some(Inactive)), ["is inactive"]);
    }
}
