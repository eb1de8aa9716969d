//! Each topic and service keeps its own order, but any of them can overtake another.

use std::time::Duration;

use rclrs_lifecycle::{LogLevel, State::*, Transition::*};

use super::{
    fake_node::{Kind::*, Outcome, Request},
    fleet::{secs, settings, Fleet, Message::*, LATENCY},
};
use crate::{
    config::Settings,
    reconciler::{Cause, Command, Observation},
};

/// Runs `check` on fleets of two, in which each set of channels in turn lags behind the others.
fn in_every_order(settings: &Settings, check: impl Fn(&dyn Fn() -> Fleet)) {
    for kind in [Rust, Cpp, Python] {
        for lagging in 0..32 {
            for prompt_events in 0..3 {
                println!("{kind:?}, lagging {lagging:05b}, {prompt_events} prompt events");
                check(&|| {
                    let mut fleet = Fleet::new(settings.clone(), &[Rust, kind]).started();
                    let mut prompt = vec![LATENCY; prompt_events];
                    fleet.network = Box::new(move |node, message| {
                        let channel = match message {
                            ToManager(Observation::Event(..)) if node == 1 => 0,
                            ToManager(Observation::State(..)) => 1,
                            ToManager(Observation::Changed(..)) => 2,
                            ToManager(Observation::Status(..)) => 3,
                            ToManager(Observation::Heartbeat(..)) => 4,
                            _ => return vec![LATENCY],
                        };
                        let delay = [LATENCY, secs(0.03)][lagging >> channel & 1];
                        vec![prompt.pop_if(|_| channel == 0).unwrap_or(delay)]
                    });
                    fleet
                });
            }
        }
    }
}

fn without_recovery() -> Settings {
    Settings {
        attempt_respawn_reconnection: false,
        ..settings(2, &[])
    }
}

#[track_caller]
fn expect_health(fleet: &Fleet, level: LogLevel, text: &str) {
    let health = fleet.manager.health();
    assert!(
        health.level == level && health.summary.contains(text),
        "{health:?}"
    );
}

#[test]
fn an_error_in_configure_is_retried_and_a_refusal_is_not() {
    in_every_order(&settings(2, &[]), |started| {
        for (outcome, comes_up) in [(Outcome::Error, true), (Outcome::Refusal, false)] {
            let mut fleet = started();
            fleet.command(Command::Reset).unwrap();
            fleet.run(1.0);
            fleet.script(1, Configure, &[outcome]);
            assert_eq!(fleet.command(Command::Startup).is_ok(), comes_up);
        }
    });
}

#[test]
fn an_error_in_deactivate_is_reported() {
    in_every_order(&settings(2, &[]), |started| {
        for (outcome, cause) in [
            (Outcome::Error, Cause::Errored),
            (Outcome::FatalError, Cause::Finalized),
        ] {
            let mut fleet = started();
            fleet.script(1, Deactivate, &[outcome]);
            assert_eq!(fleet.failure_of(Command::Pause).cause, cause);

            let mut fleet = started();
            fleet.script(1, Deactivate, &[outcome]);
            fleet.fault(0, "for good", Outcome::FatalError);
            fleet.run(2.0);
            expect_health(&fleet, LogLevel::Error, "/n1 failed to deactivate");
        }
    });
}

#[test]
fn a_loss_is_put_down_to_its_cause() {
    for settings in [settings(2, &[]), without_recovery()] {
        in_every_order(&settings, |started| {
            let mut fleet = started();
            fleet.fault(1, "unplugged", Outcome::Error);
            fleet.run(0.2);
            expect_health(
                &fleet,
                LogLevel::Error,
                "/n1: it went through error processing",
            );

            let mut fleet = started();
            fleet.by_hand(1, Shutdown);
            fleet.run(2.0);
            expect_health(&fleet, LogLevel::Warn, "/n1: it was shut down");

            let mut fleet = started();
            fleet.script(1, Shutdown, &[Outcome::FatalError]);
            fleet.by_hand(1, Shutdown);
            fleet.run(2.0);
            expect_health(&fleet, LogLevel::Error, "/n1: ");
        });
    }
}

#[test]
fn a_slow_deactivation_and_a_cleanup_by_hand_are_not_undone() {
    for settings in [settings(2, &[]), without_recovery()] {
        in_every_order(&settings, |started| {
            let mut fleet = started();
            fleet.slow(1, Deactivate, 0.6);
            fleet.by_hand(1, Deactivate);
            fleet.run_until(Duration::MAX, |fleet| fleet.states()[1] == Inactive);
            fleet.by_hand(1, Cleanup);
            fleet.run(5.0);
            assert_eq!(fleet.states(), [Inactive, Unconfigured]);
            expect_health(&fleet, LogLevel::Warn, "on purpose");
        });
    }
}

#[test]
fn a_node_that_never_ends_its_deactivation_is_given_up() {
    for dies in [true, false] {
        let mut fleet = Fleet::new(without_recovery(), &[Rust; 2]).started();
        fleet.slow(1, Deactivate, 1e6);
        fleet.by_hand(1, Deactivate);
        fleet.run(1.0);
        if dies {
            fleet.kill(1);
        }
        fleet.run(if dies { 30.0 } else { 600.0 });
        expect_health(&fleet, LogLevel::Error, "giving up");
    }
}

#[test]
fn a_node_that_shuts_down_and_exits_as_it_is_paused_has_not_failed() {
    let (lost, prompt, late) = (None, Some(LATENCY), Some(secs(0.03)));
    for (events, answers) in [(late, prompt), (lost, prompt), (prompt, lost)] {
        let mut fleet = Fleet::of(&[Rust, Cpp]).started();
        fleet.network = Box::new(move |node, message| {
            Vec::from_iter(match message {
                ToManager(Observation::Event(..)) if node == 1 => events,
                ToManager(_) if node == 1 => answers,
                _ => prompt,
            })
        });
        let start = fleet.now;
        fleet.by_hand(1, Shutdown);
        let ticket = fleet.submit(Command::Pause);
        fleet.run(0.01);
        fleet.kill(1);
        let result = fleet.await_reply(ticket);
        assert_eq!(result, Ok(()), "events {events:?}, answers {answers:?}");
        assert_eq!(fleet.states()[0], Inactive);
        assert!(fleet.now - start < secs(0.2));
    }
}

#[test]
fn a_node_that_shuts_down_and_exits_as_it_is_started_is_reported_as_finalized() {
    let mut fleet = Fleet::of(&[Cpp]);
    fleet.lose(usize::MAX, |_, message| {
        matches!(message, ToNode(Request::Change(..)))
    });
    let ticket = fleet.submit(Command::Startup);
    fleet.run(0.01);
    fleet.by_hand(0, Shutdown);
    fleet.kill(0);
    let error = fleet.await_reply(ticket).unwrap_err().to_string();
    assert!(error.contains("it is finalized"), "{error}");
}

#[test]
fn a_node_that_exits_in_a_transition_holds_up_a_pause_no_longer_than_a_silent_one() {
    for transition in [Deactivate, Shutdown] {
        let mut fleet = Fleet::of(&[Rust, Cpp]).started();
        fleet.slow(1, transition, 60.0);
        fleet.by_hand(1, transition);
        fleet.submit(Command::Pause);
        fleet.run(0.01);
        fleet.nodes[1].kill(fleet.now);
        // The first request that it misses goes out after 0.2 s.
        fleet.run(1.2);
        assert_eq!(fleet.states()[0], Inactive, "{transition}");
    }
}

#[test]
fn with_recovery_off_a_fatal_fault_is_reported_as_finalized() {
    in_every_order(&without_recovery(), |started| {
        let mut fleet = started();
        fleet.fault(1, "burnt out", Outcome::FatalError);
        fleet.run(2.0);
        expect_health(&fleet, LogLevel::Error, "/n1: it is finalized");
    });
}

#[test]
fn a_refusal_whose_events_are_lost_is_reported_within_a_second() {
    let mut fleet = Fleet::of(&[Cpp]);
    fleet.script(0, Configure, &[Outcome::Refusal]);
    fleet.lose(usize::MAX, |_, message| {
        matches!(message, ToManager(Observation::Event(..)))
    });
    let start = fleet.now;
    assert_eq!(fleet.failure_of(Command::Startup).cause, Cause::Refused);
    assert!(fleet.now - start < secs(1.0));
}

#[test]
fn a_fault_keeps_a_reason_that_overtook_the_news_of_the_activation() {
    let mut reports = 0;
    for millis in 0..150 {
        let mut fleet = Fleet::of(&[Rust]);
        fleet.command(Command::Configure).unwrap();
        fleet.in_order = false;
        fleet.network = Box::new(|_, message| match message {
            ToManager(Observation::Status(..)) | ToNode(_) => vec![LATENCY],
            ToManager(_) => vec![secs(0.05)],
        });
        fleet.submit(Command::Startup);
        fleet.run_until(Duration::MAX, |fleet| fleet.states() == [Active]);
        fleet.run(f64::from(millis) / 1000.0);
        fleet.fault(0, "tripped", Outcome::Error);
        fleet.run(1.0);
        let log = fleet.log();
        for line in log.lines().filter(|line| line.contains("error processing")) {
            assert!(line.ends_with(r#"it says: "tripped""#), "{log}");
            reports += 1;
        }
    }
    assert_eq!(reports, 150);
}

#[test]
fn giving_up_keeps_the_reason_when_the_end_of_the_bond_overtakes_the_events() {
    for millis in 1..150 {
        let settings = Settings {
            respawn_max_attempts: 1,
            ..settings(1, &[])
        };
        let mut fleet = Fleet::new(settings, &[Rust]).started();
        fleet.fault(0, "first", Outcome::Error);
        fleet.run(0.01);
        fleet.network = Box::new(|_, message| match message {
            ToManager(Observation::Event(..)) => vec![secs(0.05)],
            ToManager(Observation::Heartbeat(..)) => vec![secs(0.02)],
            ToManager(Observation::State(..)) => vec![secs(0.01)],
            _ => vec![LATENCY],
        });
        fleet.run_until(Duration::MAX, |fleet| fleet.states() == [Active]);
        fleet.run(f64::from(millis) / 1000.0);
        fleet.fault(0, "second", Outcome::Error);
        fleet.run(5.0);
        let summary = fleet.manager.health().summary;
        assert!(
            summary.contains(r#"it says: "second"; giving up"#) && !summary.contains("seen active"),
            "after {millis} ms: {summary}"
        );
    }
}

#[test]
fn with_recovery_off_the_end_of_a_bond_is_judged_by_what_follows_it() {
    for (dies, ending) in [
        (false, "RESUME or STARTUP (last seen inactive)"),
        (true, "is off"),
    ] {
        let manual = Settings {
            attempt_respawn_reconnection: false,
            ..settings(2, &[])
        };
        let mut fleet = Fleet::new(manual, &[Rust, Cpp]).started();
        fleet.lose(2, |node, message| {
            node == 1 && matches!(message, ToManager(Observation::Event(..)))
        });
        fleet.by_hand(1, Deactivate);
        if dies {
            fleet.kill(1);
        }
        fleet.run(1.1);
        assert_eq!(fleet.states()[0], Inactive);
        let summary = fleet.manager.health().summary;
        assert!(summary.ends_with(ending), "{summary}");
    }
}
