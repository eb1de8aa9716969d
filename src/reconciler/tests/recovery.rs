//! What stops when a node is lost, and when it comes back.

use rclrs_lifecycle::{LogLevel, State::*, Transition::*};

use super::{
    fake_node::{Kind::*, Outcome, Request},
    fleet::{secs, settings, Fleet, Message::*, LATENCY},
};
use crate::{
    config::Settings,
    reconciler::{Command, Observation, Output},
};

#[test]
fn dependants_are_asked_to_stop_together_in_reverse_order_past_a_stuck_one() {
    let mut fleet = Fleet::of(&[Rust, Rust, Cpp, Cpp]).started();
    fleet.slow(3, Deactivate, 60.0);
    fleet.fault(1, "motor\u{1b}[2J hot", Outcome::Error);
    fleet.run(0.001);

    let request = |(time, output): &(_, Output)| match output {
        Output::ChangeState(node, _, Deactivate, _) => Some((*time, *node)),
        _ => None,
    };
    let (times, nodes): (Vec<_>, Vec<_>) = fleet.outputs.iter().filter_map(request).unzip();
    assert_eq!(nodes, [3, 2, 0]);
    assert!(fleet
        .log()
        .contains("/n1: it went through error processing"));
    assert_eq!(times[0], times[2]);
    assert_eq!(
        fleet.states(),
        [Inactive, Unconfigured, Inactive, Deactivating]
    );
    assert!(fleet
        .manager
        .health()
        .summary
        .ends_with(r#"it says: "motor\u{1b}[2J hot""#));
}

#[test]
fn only_what_depends_on_a_lost_node_stops_and_comes_back() {
    let mut fleet =
        Fleet::new(settings(5, &[(1, 0), (2, 1), (3, 2), (4, 0)]), &[Rust; 5]).started();
    fleet.fault(1, "unplugged", Outcome::Error);
    fleet.run(1.0);
    let expected = [
        (3, Deactivate),
        (2, Deactivate),
        (1, Configure),
        (1, Activate),
        (2, Activate),
        (3, Activate),
    ];
    assert_eq!(fleet.hook_order(), expected);
    assert_eq!(fleet.manager.health().level, LogLevel::Info);
}

#[test]
fn a_respawned_node_is_brought_back_after_its_dependants_have_stopped() {
    for kind in [Rust, Cpp, Python] {
        for downtime in [0.2, 6.0, 30.0] {
            let patient = Settings {
                bond_respawn_max_duration: 60.0,
                ..settings(2, &[])
            };
            let mut fleet = Fleet::new(patient, &[kind, Rust]).started();
            fleet.kill(0);
            fleet.run(downtime);
            fleet.respawn(0);
            fleet.run(1.5);
            let expected = [
                (1, Deactivate),
                (0, Configure),
                (0, Activate),
                (1, Activate),
            ];
            assert_eq!(fleet.hook_order(), expected, "{kind:?} after {downtime} s");
        }
    }
}

#[test]
fn a_frozen_node_that_thaws_is_brought_back() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    fleet.freeze(1, true);
    fleet.run(6.0);
    fleet.freeze(1, false);
    fleet.run(0.1);
    assert_eq!(
        fleet.hook_order(),
        [
            (0, Deactivate),
            (1, Deactivate),
            (0, Activate),
            (1, Activate)
        ]
    );
}

#[test]
fn a_node_that_returns_too_late_waits_for_a_command() {
    let mut fleet = Fleet::of(&[Rust, Rust]).started();
    fleet.kill(1);
    fleet.run(14.1);
    assert!(fleet
        .log()
        .contains("giving up, because it did not return within bond_respawn_max_duration (10s)"));
    fleet.respawn(1);
    fleet.run(60.0);
    assert_eq!(fleet.states(), [Inactive, Unconfigured]);
    assert_eq!(fleet.manager.health().level, LogLevel::Error);
    fleet.command(Command::Startup).unwrap();
}

#[test]
fn a_node_that_returns_at_the_last_moment_is_brought_back() {
    for (downtime, is_active) in [(9.95, true), (10.05, false)] {
        let mut fleet = Fleet::of(&[Rust, Rust]).started();
        let goodbye = Observation::Heartbeat(fleet.nodes[1].instance.to_string(), false);
        fleet.manager.handle_observation(fleet.now, 1, goodbye);
        fleet.kill(1);
        fleet.run(downtime);
        fleet.respawn(1);
        fleet.run(5.0);
        assert_eq!(fleet.manager.is_active(), is_active, "{}", fleet.log());
    }
}

#[test]
fn a_deactivation_that_outlasts_the_time_to_return_is_judged_by_its_end() {
    for (outcome, state, verdict) in [
        (Outcome::Success, Inactive, "on purpose"),
        (Outcome::Error, Unconfigured, "it did not return within"),
    ] {
        let mut fleet = Fleet::of(&[Rust, Rust]).started();
        fleet.slow(1, Deactivate, 15.0);
        fleet.script(1, Deactivate, &[outcome]);
        fleet.by_hand(1, Deactivate);
        fleet.run(60.0);
        assert_eq!(fleet.states(), [Inactive, state]);
        let summary = fleet.manager.health().summary;
        assert!(summary.contains(verdict), "{summary}");
    }
}

#[test]
fn recovery_can_be_turned_off() {
    let manual = Settings {
        attempt_respawn_reconnection: false,
        ..settings(2, &[])
    };
    let mut fleet = Fleet::new(manual, &[Rust, Rust]).started();
    fleet.fault(1, "unplugged", Outcome::Error);
    fleet.run(60.0);
    assert_eq!(fleet.states(), [Inactive, Unconfigured]);
    assert!(fleet
        .manager
        .health()
        .summary
        .ends_with("attempt_respawn_reconnection is off"));
}

#[test]
fn a_crash_loop_backs_off_and_then_gives_up() {
    let mut fleet = Fleet::of(&[Rust, Rust]).started();
    let mut waits = Vec::new();
    while fleet.manager.is_active() {
        let start = fleet.now;
        fleet.fault(1, "again", Outcome::Error);
        fleet.run(0.01);
        fleet.run_until(start + secs(60.0), |fleet| fleet.manager.is_active());
        waits.push((fleet.now - start).as_millis() / 10 * 10);
    }
    assert_eq!(waits, [250, 500, 1000, 2000, 4000, 60_000]);
    assert!(fleet
        .manager
        .health()
        .summary
        .ends_with("it has failed 6 times in a row"));
}

#[test]
fn faults_with_stable_spells_between_them_are_no_crash_loop() {
    let mut fleet = Fleet::of(&[Rust]).started();
    for _ in 0..20 {
        fleet.fault(0, "now and then", Outcome::Error);
        fleet.run(11.0);
        assert!(fleet.manager.is_active());
    }
}

#[test]
fn a_recovery_that_keeps_failing_gives_up_with_nothing_active() {
    let mut fleet = Fleet::of(&[Rust, Rust]).started();
    fleet.script(1, Activate, &[Outcome::Refusal; 9]);
    fleet.fault(1, "unplugged", Outcome::Error);
    fleet.run(60.0);
    assert_eq!(fleet.states(), [Inactive; 2]);
    assert_eq!(fleet.nodes[1].outcomes[&Activate].len(), 4);
    assert!(fleet
        .manager
        .health()
        .summary
        .contains("\"cannot activate\"; giving up"));
}

#[test]
fn a_node_that_finalizes_itself_is_not_retried_but_its_replacement_is_started() {
    let mut fleet = Fleet::of(&[Rust, Rust]).started();
    fleet.fault(1, "burnt out", Outcome::FatalError);
    fleet.run(5.0);
    assert_eq!(fleet.hook_order(), [(0, Deactivate)]);
    assert!(fleet.manager.health().summary.contains("it is finalized"));
    fleet.kill(1);
    fleet.respawn(1);
    fleet.run(0.1);
    assert!(fleet.manager.is_active());
}

#[test]
fn a_node_that_is_stopped_on_purpose_pauses_its_dependants_until_resume() {
    for (kind, lost_events) in [
        (Rust, 0),
        (Cpp, 0),
        (Python, 0),
        (Rust, 2),
        (Cpp, 2),
        (Python, 2),
    ] {
        let mut fleet = Fleet::of(&[Rust, kind]).started();
        fleet.lose(lost_events, |_, message| {
            matches!(message, ToManager(Observation::Event(..)))
        });
        fleet.slow(1, Deactivate, 0.5);
        fleet.by_hand(1, Deactivate);
        fleet.run(2.0);
        fleet.kill(1);
        fleet.respawn(1);
        fleet.run(60.0);
        assert_eq!(fleet.states(), [Inactive, Unconfigured], "{kind:?}");
        assert_eq!(fleet.manager.health().level, LogLevel::Warn);
        let is_error =
            |(_, output): &(_, Output)| matches!(output, Output::Log(LogLevel::Error, _));
        assert!(lost_events > 0 || !fleet.outputs.iter().any(is_error));
        fleet.command(Command::Resume).unwrap();
        assert!(fleet.manager.is_active());
    }
}

#[test]
fn a_node_that_is_deactivated_and_cleaned_up_at_once_was_stopped_on_purpose() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    fleet.by_hand(1, Deactivate);
    fleet.by_hand(1, Cleanup);
    fleet.run(60.0);
    assert_eq!(fleet.states(), [Inactive, Unconfigured]);
}

#[test]
fn a_paused_group_stays_paused_whatever_dies_and_returns() {
    for pause_first in [true, false] {
        let mut fleet = Fleet::of(&[Rust, Rust]).started();
        if pause_first {
            fleet.command(Command::Pause).unwrap();
        }
        fleet.kill(1);
        fleet.run(5.0);
        if !pause_first {
            fleet.submit(Command::Pause);
        }
        fleet.respawn(1);
        fleet.run(60.0);
        assert_eq!(fleet.states(), [Inactive, Unconfigured]);
    }
}

#[test]
fn a_node_that_faults_while_others_are_starting_fails_the_startup() {
    let mut fleet = Fleet::of(&[Rust, Rust, Cpp]);
    fleet.slow(2, Activate, 2.0);
    let ticket = fleet.submit(Command::Startup);
    fleet.run(1.0);
    fleet.fault(1, "unplugged", Outcome::Error);
    assert!(fleet
        .await_reply(ticket)
        .unwrap_err()
        .to_string()
        .starts_with("/n1: it left the active state"));
    assert_eq!(fleet.states(), [Inactive, Unconfigured, Inactive]);
    fleet.run(60.0);
    assert!(!fleet.states().contains(&Active));
}

#[test]
fn a_late_activation_is_undone_while_a_dependency_is_lost() {
    let mut fleet = Fleet::of(&[Rust, Rust]).started();
    fleet.network = Box::new(|node, message| match message {
        ToNode(Request::Change(_, Activate)) if node == 1 => vec![secs(3.0)],
        _ => vec![LATENCY],
    });
    fleet.fault(0, "once", Outcome::Error);
    fleet.run(0.3);
    fleet.fault(0, "for good", Outcome::FatalError);
    fleet.run(4.0);
    assert!(fleet.log().contains("/n1 was activated by a late request"));
    assert_eq!(fleet.states(), [Finalized, Inactive]);
}

#[test]
fn a_new_manager_watches_a_partly_active_group_but_does_not_recover_it() {
    for (third_is_gone, autostart) in [(false, false), (true, false), (true, true)] {
        let settings = Settings {
            autostart,
            ..settings(3, &[])
        };
        let mut fleet = Fleet::new(settings, &[Rust, Cpp, Rust]).started();
        fleet.kill(2);
        if !third_is_gone {
            fleet.respawn(2);
        }
        fleet.restart_manager();
        fleet.run(30.0);
        assert_eq!(fleet.hook_order(), []);
        assert!(!fleet.manager.is_active());

        fleet.kill(0);
        fleet.run(4.1);
        assert_eq!(fleet.hook_order(), [(1, Deactivate)]);
        fleet.respawn(0);
        fleet.run(30.0);
        assert_eq!(fleet.hook_order(), [(1, Deactivate)]);
        let summary = fleet.manager.health().summary;
        assert!(summary.starts_with("/n0: no heartbeat"), "{summary}");

        fleet.respawn(2);
        fleet.command(Command::Startup).unwrap();
    }
}

#[test]
fn nodes_that_were_active_before_a_failed_startup_stay_watched_and_are_not_recovered() {
    for wait in [0.0, 1.0] {
        let mut fleet = Fleet::new(settings(3, &[(1, 0), (2, 1)]), &[Python; 3]);
        (fleet.nodes[1].state, fleet.nodes[2].state) = (Active, Active);
        fleet.script(0, Configure, &[Outcome::Refusal]);
        fleet.run(wait);
        fleet.failure_of(Command::Startup);
        fleet.fault(1, "unplugged", Outcome::Error);
        fleet.run(60.0);
        assert_eq!(fleet.hook_order(), [(2, Deactivate)]);
    }
}

#[test]
fn a_group_that_starts_itself_is_watched_and_recovered() {
    let mut fleet = Fleet::of(&[Rust, Cpp]);
    for node in [0, 1] {
        fleet.run(1.0);
        fleet.by_hand(node, Configure);
        fleet.by_hand(node, Activate);
    }
    fleet.run(1.0);
    assert!(fleet.manager.is_active());
    fleet.fault(0, "once", Outcome::Error);
    fleet.run(1.0);
    assert_eq!(fleet.states(), [Active; 2]);
}

#[test]
fn nodes_that_shut_down_together_as_on_ctrl_c_are_no_error() {
    for attempt_respawn_reconnection in [true, false] {
        let settings = Settings {
            attempt_respawn_reconnection,
            ..settings(3, &[])
        };
        let mut fleet = Fleet::new(settings, &[Rust; 3]).started();
        for node in 0..3 {
            fleet.slow(node, Shutdown, 0.01);
            fleet.by_hand(node, Shutdown);
        }
        fleet.run(2.0);
        let is_error =
            |(_, output): &(_, Output)| matches!(output, Output::Log(LogLevel::Error, _));
        assert!(!fleet.outputs.iter().any(is_error), "{}", fleet.log());
        let health = fleet.manager.health();
        assert_eq!((health.is_active, health.level), (false, LogLevel::Warn));
        assert!(health.summary.starts_with("/n0: it was shut down"));
    }
}

#[test]
fn an_error_during_a_shutdown_is_an_error() {
    let mut fleet = Fleet::of(&[Rust, Cpp]).started();
    fleet.script(1, Shutdown, &[Outcome::FatalError]);
    fleet.by_hand(1, Shutdown);
    fleet.run(1.0);
    assert_eq!(fleet.states(), [Inactive, Finalized]);
    assert_eq!(fleet.manager.health().level, LogLevel::Error);
}
