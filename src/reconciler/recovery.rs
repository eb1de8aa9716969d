//! Watches Active nodes, stops what depends on a lost one, and decides whether it comes back.

use std::time::Duration;

use rclrs_lifecycle::{LogLevel, State};

use super::{
    bond::News,
    command::Goal,
    tracker::{Progress, Setback},
    Cause, Failure, Member, Output, Reconciler,
};
use crate::config::Config;

/// How often a node is asked for its state when nothing else would tell of a change.
const POLL_PERIOD: Duration = Duration::from_secs(1);

/// The pause before trying again after `failures` failures: 0.25 s, doubling up to 8 s.
pub(super) fn back_off(failures: u32) -> Duration {
    Duration::from_millis(125 << failures.min(6))
}

/// A node that should be Active and is not.
pub(super) struct Loss {
    since: Duration,
    /// Whether no more news of how it was lost is to be expected.
    understood: bool,
    /// Whether it has been found in a state that it can be started from.
    returned: bool,
    /// Whether `bond_respawn_max_duration` ran out before that.
    too_late: bool,
}

impl Member {
    pub(super) fn start_watching(&mut self, now: Duration) {
        (self.up_since, self.failure) = (Some(now), None);
        self.tracker.mark_healthy();
        self.bond.start_watching(now);
    }

    pub(super) fn stop(&mut self, now: Duration) {
        self.up_since = None;
        if !self.must_stop {
            self.must_stop = true;
            self.tracker.start_over(now);
        }
    }
}

impl Reconciler {
    /// Returns whether the message changes anything but the bond's deadline.
    pub(super) fn handle_heartbeat(&mut self, node: usize, instance: String, active: bool) -> bool {
        let now = self.io.clock.now();
        let member = &mut self.members[node];
        let news = member.bond.handle_message(now, instance, active);
        if active && news != News::None {
            self.io.outputs.push_back(Output::Heartbeat(node));
        }
        match news {
            News::None => return false,
            News::Broken(cause) if member.up_since.is_some() => self.lose_active(node, cause),
            News::Doubtful if member.up_since.is_some() => member.tracker.ask(now),
            _ if member.loss.is_some() || member.must_stop => member.tracker.ask(now),
            _ => {}
        }
        true
    }

    /// Answers every live bond, whatever the group's state: bondcpp gives up on a silent manager.
    pub(super) fn send_heartbeats(&mut self) {
        let alive = (0..self.members.len()).filter(|&node| self.members[node].bond.is_alive());
        if alive.clone().next().is_some() && self.io.clock.reached(self.next_beat) {
            self.io.outputs.extend(alive.map(Output::Heartbeat));
            self.next_beat = self.io.clock.now() + self.config.heartbeat_period;
            self.io.clock.reached(self.next_beat);
        }
    }

    pub(super) fn poll_period(&mut self, node: usize) -> Option<Duration> {
        let member = &self.members[node];
        if member.up_since.is_some() {
            let timeout = self.config.bond_timeout?;
            return member
                .bond
                .is_late(&mut self.io.clock)
                .then_some(POLL_PERIOD.min(timeout / 4));
        }
        let awaited = member.loss.as_ref().is_some_and(|loss| !loss.returned);
        (awaited || member.tracker.may_get_stray_activation(self.io.clock.now()))
            .then_some(POLL_PERIOD)
    }

    /// Watches the nodes that an earlier manager started, or that started themselves. They are
    /// recovered only once all are Active: a part of a group may have been stopped on purpose.
    pub(super) fn adopt_members(&mut self) {
        if !self.adopting || self.job.is_some() {
            return;
        }
        let now = self.io.clock.now();
        for (member, name) in self.members.iter_mut().zip(self.config.node_names()) {
            let is_ours = member.wanted
                || member.up_since.is_some()
                || member.must_stop
                || member.failure.is_some()
                || member.tracker.may_get_stray_activation(now);
            if !is_ours && member.tracker.settled_state() == Some(State::Active) {
                member.start_watching(now);
                self.io.log(
                    LogLevel::Info,
                    format!("{name} is active already; watching it"),
                );
            }
        }
        if self.is_active() {
            self.adopting = false;
            for member in &mut self.members {
                member.wanted = true;
            }
        }
    }

    pub(super) fn watch_members(&mut self) {
        for node in 0..self.members.len() {
            if let Some(cause) = self.sign_of_loss(node) {
                self.lose_active(node, cause);
            }
            self.follow_loss(node);
        }
    }

    fn sign_of_loss(&mut self, node: usize) -> Option<Cause> {
        let (member, io) = (&mut self.members[node], &mut self.io);
        let bond_expired = member.bond.expire(&mut io.clock);
        let up_since = member.up_since?;
        match member.tracker.state() {
            State::Active => {}
            State::ShuttingDown => return Some(Cause::ShutDown),
            _ => return Some(Cause::LeftActive),
        }
        if bond_expired {
            return Some(Cause::BondTimedOut);
        }
        let timeout = self
            .config
            .bond_timeout
            .filter(|_| !member.bond.is_alive())?;
        // It last answered one poll before the first that it missed.
        if member
            .tracker
            .is_silent_for(io, timeout - POLL_PERIOD.min(timeout / 4))
        {
            return Some(if member.tracker.is_listed() {
                Cause::Silent
            } else {
                Cause::Missing
            });
        }
        let config = &mut self.config.nodes[node];
        if config.expects_bond && io.clock.reached(up_since + timeout) {
            config.expects_bond = false;
            let text = format!(
                "{} is active but sends no heartbeats, so get_state is polled instead; \
                 list it in nodes_without_bond if it has no bond",
                config.name
            );
            io.log(LogLevel::Warn, text);
        }
        None
    }

    fn lose_active(&mut self, node: usize, cause: Cause) {
        let now = self.io.clock.now();
        let member = &mut self.members[node];
        let stable = self
            .config
            .respawn
            .map_or(Duration::ZERO, |respawn| respawn.stable_duration);
        if member.up_since.is_some_and(|since| now >= since + stable) {
            member.crashes = 0;
        }
        match cause {
            Cause::LeftActive | Cause::ShutDown => {}
            Cause::BondEnded => member.tracker.await_goodbye(now),
            _ => member.tracker.lose_sight(now),
        }
        let failure = self.name_failure(
            node,
            Setback {
                transition: None,
                cause,
            },
        );
        self.io.log(
            failure.level(),
            format!("Lost {failure}; stopping the nodes that depend on it"),
        );
        if let Some(job) = &mut self.job {
            let affected = dependants(&self.config, node);
            if (0..affected.len()).any(|other| affected[other] && job.brings_up(other)) {
                job.fail(node, failure.clone());
            }
        }
        self.lose(node, failure);
    }

    /// Stops the node and its dependants, and starts the wait for its return.
    pub(super) fn lose(&mut self, node: usize, failure: Failure) {
        let now = self.io.clock.now();
        for (member, affected) in self.members.iter_mut().zip(dependants(&self.config, node)) {
            if affected && (member.wanted || member.up_since.is_some()) {
                member.stop(now);
            }
        }
        let member = &mut self.members[node];
        member.crashes = member.crashes.saturating_add(1);
        member.loss = Some(Loss {
            since: now,
            understood: false,
            returned: false,
            too_late: false,
        });
        member.failure = Some(failure);
    }

    fn follow_loss(&mut self, node: usize) {
        let member = &mut self.members[node];
        let (Some(loss), Some(failure)) = (&mut member.loss, &mut member.failure) else {
            return;
        };
        let unexplained = matches!(failure.cause, Cause::LeftActive | Cause::BondEnded);
        // A shutdown can still end in an error.
        let may_change = unexplained || failure.cause == Cause::ShutDown;
        let way_out = member.tracker.way_out().filter(|_| may_change);
        loss.understood |= !may_change
            || way_out == Some(Cause::Faulted)
            || member.tracker.has_come_to_rest(&mut self.io);
        let state = member.tracker.settled_state();
        let is_back = !member.must_stop && state.is_some_and(|state| state != State::Finalized);
        if let Some(respawn) = self.config.respawn.filter(|_| !is_back && !loss.returned) {
            loss.too_late |= self.io.clock.reached(loss.since + respawn.max_duration);
        }
        loss.returned |= is_back && loss.understood && !loss.too_late;
        let explanation = match (way_out, state.filter(|_| loss.understood)) {
            (None | Some(Cause::Faulted), Some(State::Finalized)) => Some(Cause::Finalized),
            _ => way_out,
        };
        if unexplained || failure.cause == Cause::Faulted || explanation.is_some() {
            failure.state = member.tracker.state();
        }
        if let Some(cause) = explanation.filter(|cause| *cause != failure.cause) {
            failure.cause = cause;
            // A status can overtake the events that lead up to it.
            if failure.reason.is_none() {
                failure.reason = member.tracker.reason_for(cause).map(str::to_owned);
            }
            self.io.log(failure.level(), failure.to_string());
        }

        // How it comes to rest decides what the operator is told.
        let is_leaving = (!loss.understood || (failure.cause == Cause::Faulted && state.is_none()))
            && !member.tracker.will_not_come_to_rest(&mut self.io);
        if member.tracker.was_stopped_by_other() {
            (failure.cause, failure.state) = (Cause::StoppedOnPurpose, member.tracker.state());
        } else if is_leaving {
            return;
        } else if let Some(respawn) = self.config.respawn.filter(|_| member.wanted) {
            failure.gave_up = Some(if member.crashes > respawn.max_attempts {
                format!("it has failed {} times in a row", member.crashes)
            } else if loss.too_late {
                format!(
                    "it did not return within bond_respawn_max_duration ({:?})",
                    respawn.max_duration
                )
            } else {
                return;
            });
        } else if !member.wanted {
            failure.gave_up = Some("the group was only partly active".to_owned());
        } else {
            failure.gave_up = Some("attempt_respawn_reconnection is off".to_owned());
        }
        self.io.log(failure.level(), failure.to_string());
        self.give_up_on(node);
    }

    /// Leaves it to a command to activate the node and its dependants.
    pub(super) fn give_up_on(&mut self, node: usize) {
        for (member, affected) in self.members.iter_mut().zip(dependants(&self.config, node)) {
            if affected {
                (member.wanted, member.loss) = (false, None);
            }
        }
    }

    /// Deactivates out of turn: in reverse order, but without waiting for any reply.
    pub(super) fn stop_members(&mut self) {
        let now = self.io.clock.now();
        for node in (0..self.members.len()).rev() {
            let member = &mut self.members[node];
            let stray = member.up_since.is_none()
                && !member.must_stop
                && !self.job.as_ref().is_some_and(|job| job.includes(node))
                && member.tracker.settled_state() == Some(State::Active)
                && member.tracker.may_get_stray_activation(now);
            if stray {
                let name = &self.config.nodes[node].name;
                self.io.log(
                    LogLevel::Warn,
                    format!("{name} was activated by a late request; undoing that"),
                );
                member.stop(now);
            }
            if !member.must_stop {
                continue;
            }
            member.tracker.step(&mut self.io, Goal::Stopped);
            match member.tracker.progress(&mut self.io, Goal::Stopped) {
                Progress::Done => member.must_stop = false,
                Progress::Working => {}
                Progress::Failed(setback) => {
                    // Only an answer ends the matter: a frozen node is stopped when it thaws.
                    member.must_stop =
                        matches!(setback.cause, Cause::Missing | Cause::Silent | Cause::Stuck);
                    if !member.must_stop {
                        member.tracker.forget_stray_activation();
                    }
                    if member.failure.is_none() || !member.must_stop {
                        let failure = self.name_failure(node, setback);
                        self.io.log(LogLevel::Error, failure.to_string());
                        self.members[node].failure = Some(failure);
                    }
                }
            }
        }
    }

    /// The nodes to bring back now: those that wait for no lost node. `None` if there are none.
    pub(super) fn recoverable_members(&mut self) -> Option<Vec<bool>> {
        let down = |member: &Member| member.wanted && member.up_since.is_none();
        self.members.iter().any(down).then_some(())?;
        let mut included = Vec::from_iter(self.members.iter().map(down));
        for (node, member) in self.members.iter().enumerate() {
            let Some(loss) = &member.loss else { continue };
            if !(loss.returned && self.io.clock.reached(loss.since + back_off(member.crashes))) {
                for (included, affected) in included.iter_mut().zip(dependants(&self.config, node))
                {
                    *included &= !affected;
                }
            }
        }
        included.contains(&true).then_some(included)
    }
}

/// Marks `node` and every node that cannot run without it.
fn dependants(config: &Config, node: usize) -> Vec<bool> {
    let mut affected = vec![config.all_or_nothing; config.nodes.len()];
    affected[node] = true;
    for (index, other) in config.nodes.iter().enumerate().skip(node + 1) {
        affected[index] |= other.needs.iter().any(|&need| affected[need]);
    }
    affected
}
