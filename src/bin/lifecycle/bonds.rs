//! Tells from overheard heartbeats which bonds have both ends. It is given the time.
//!
//! A heartbeat does not say who sent it. Two instances under one id are the node and its manager.

use std::{collections::BTreeMap, time::Duration};

use rclrs_lifecycle::ros_env::bond::msg::Status;

/// For a peer that announces no usable timeout. It is bondcpp's default.
const USUAL_TIMEOUT: Duration = Duration::from_secs(4);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);

/// A bond's topic and id.
pub type BondName = (String, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Formed,
    /// One end said goodbye.
    Ended,
    /// One end has been silent for this long.
    Broken(Duration),
}

struct End {
    heard_at: Duration,
    timeout: Duration,
    /// The silence after which this end has clearly missed heartbeats.
    overdue_after: Duration,
}

#[derive(Default)]
pub struct Bonds {
    ends: BTreeMap<BondName, BTreeMap<String, End>>,
}

impl Bonds {
    pub fn is_formed(&self, topic: &str, id: &str) -> bool {
        self.ends
            .get(&(topic.into(), id.into()))
            .is_some_and(|ends| ends.len() > 1)
    }

    pub fn handle_heartbeat(
        &mut self,
        now: Duration,
        topic: &str,
        heartbeat: Status,
    ) -> Vec<Change> {
        let ends = self.ends.entry((topic.into(), heartbeat.id)).or_default();
        let mut changes = Vec::new();
        // A newcomer or a goodbye beside an overdue end is the answer to that end's death.
        if !heartbeat.active || !ends.contains_key(&heartbeat.instance_id) {
            changes.extend(drop_silent(ends, now, |instance, end| {
                match *instance == heartbeat.instance_id {
                    true => Duration::MAX,
                    false => end.overdue_after,
                }
            }));
        }
        let was_formed = ends.len() > 1;
        if heartbeat.active {
            let seconds = |seconds| {
                Duration::try_from_secs_f32(seconds)
                    .ok()
                    .filter(|time| !time.is_zero())
            };
            let timeout = seconds(heartbeat.heartbeat_timeout)
                .filter(|&time| time <= LONGEST_TIMEOUT)
                .unwrap_or(USUAL_TIMEOUT);
            let overdue_after = seconds(heartbeat.heartbeat_period)
                .map_or(timeout, |period| period.saturating_mul(4));
            ends.insert(
                heartbeat.instance_id,
                End {
                    heard_at: now,
                    timeout,
                    overdue_after,
                },
            );
        } else {
            ends.remove(&heartbeat.instance_id);
        }
        match (was_formed, ends.len() > 1) {
            (false, true) => changes.push(Change::Formed),
            (true, false) => changes.push(Change::Ended),
            _ => {}
        }
        changes
    }

    pub fn handle_timeout(&mut self, now: Duration) -> Vec<(BondName, Change)> {
        let mut changes = Vec::new();
        self.ends.retain(|name, ends| {
            changes.extend(
                drop_silent(ends, now, |_, end| end.timeout).map(|change| (name.clone(), change)),
            );
            !ends.is_empty()
        });
        changes
    }
}

/// Forgets the ends that have been silent for their `limit`, and says so if that breaks the bond.
fn drop_silent(
    ends: &mut BTreeMap<String, End>,
    now: Duration,
    limit: impl Fn(&String, &End) -> Duration,
) -> Option<Change> {
    let was_formed = ends.len() > 1;
    let silence = |end: &End| now.saturating_sub(end.heard_at);
    let longest = ends.values().map(silence).max()?;
    ends.retain(|instance, end| silence(end) < limit(instance, end));
    (was_formed && ends.len() < 2).then_some(Change::Broken(longest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hear(bonds: &mut Bonds, milliseconds: u64, instance: &str, active: bool) -> Vec<Change> {
        let heartbeat = Status {
            id: "planner".into(),
            instance_id: instance.into(),
            active,
            heartbeat_timeout: 4.0,
            heartbeat_period: 0.25,
            ..Status::default()
        };
        bonds.handle_heartbeat(Duration::from_millis(milliseconds), "/bond", heartbeat)
    }

    fn formed() -> Bonds {
        let mut bonds = Bonds::default();
        assert_eq!(hear(&mut bonds, 0, "node", true), []);
        assert!(!bonds.is_formed("/bond", "planner"));
        assert_eq!(hear(&mut bonds, 0, "manager", true), [Change::Formed]);
        assert!(!bonds.is_formed("/robot1/bond", "planner"));
        bonds
    }

    #[test]
    fn a_goodbye_ends_a_bond_once() {
        let mut bonds = formed();
        assert_eq!(hear(&mut bonds, 100, "node", false), [Change::Ended]);
        assert_eq!(hear(&mut bonds, 101, "manager", false), []);
    }

    #[test]
    fn a_bond_breaks_at_the_timeout_and_no_sooner() {
        let mut bonds = formed();
        hear(&mut bonds, 3900, "manager", true);
        assert_eq!(bonds.handle_timeout(Duration::from_millis(3999)), []);
        assert_eq!(
            bonds.handle_timeout(USUAL_TIMEOUT)[0].1,
            Change::Broken(USUAL_TIMEOUT)
        );
        assert!(!bonds.is_formed("/bond", "planner"));
    }

    #[test]
    fn a_goodbye_to_a_silent_end_is_a_break() {
        let mut bonds = formed();
        hear(&mut bonds, 1900, "manager", true);
        assert_eq!(
            hear(&mut bonds, 2000, "manager", false),
            [Change::Broken(Duration::from_secs(2))]
        );
    }

    #[test]
    fn a_restart_within_the_timeout_is_a_break_and_a_new_bond() {
        let mut bonds = formed();
        hear(&mut bonds, 1900, "manager", true);
        assert_eq!(
            hear(&mut bonds, 2000, "restarted", true),
            [Change::Broken(Duration::from_secs(2)), Change::Formed]
        );
    }

    #[test]
    fn a_timeout_that_is_no_time_counts_as_the_usual_one() {
        for heartbeat_timeout in [f32::NAN, -1.0, 0.0, 4e9, f32::INFINITY] {
            let mut bonds = Bonds::default();
            for instance in ["node", "manager"] {
                let heartbeat = Status {
                    instance_id: instance.into(),
                    active: true,
                    heartbeat_timeout,
                    heartbeat_period: f32::MAX,
                    ..Status::default()
                };
                bonds.handle_heartbeat(Duration::ZERO, "/bond", heartbeat);
            }
            assert_eq!(bonds.handle_timeout(USUAL_TIMEOUT / 2), []);
            assert_eq!(bonds.handle_timeout(USUAL_TIMEOUT).len(), 1);
        }
    }
}
