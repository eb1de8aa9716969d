//! Commands: their order and their failures.

use rclrs_lifecycle::{LogLevel, State::*, Transition::*};

use super::{
    fake_node::{Kind::*, Outcome, Request},
    fleet::{secs, settings, Fleet, Message::*, LATENCY},
};
use crate::{
    config::Settings,
    reconciler::{Cause, Command, CommandError, Observation, Output},
};

#[test]
fn nodes_go_up_in_list_order_and_down_in_reverse_a_pass_at_a_time() {
    let mut fleet = Fleet::of(&[Rust, Cpp, Python]);
    fleet.command(Command::Startup).unwrap();
    assert!(fleet.manager.is_active());
    fleet.command(Command::Shutdown).unwrap();

    let up = [Configure, Activate]
        .map(|hook| [0, 1, 2].map(|node| (node, hook)))
        .concat();
    let down = [Deactivate, Cleanup, Shutdown].map(|hook| [2, 1, 0].map(|node| (node, hook)));
    assert_eq!(fleet.hook_order(), [up, down.concat()].concat());
    assert_eq!(fleet.manager.health().level, LogLevel::Warn);
}

#[test]
fn every_command_converges_from_every_mix_of_states() {
    let found = [Active, Unconfigured, Inactive];
    let expected = [
        [Active; 3],
        [Inactive, Unconfigured, Inactive],
        [Active; 3],
        [Unconfigured; 3],
        [Finalized; 3],
        [Active, Inactive, Inactive],
        [Unconfigured; 3],
    ];
    for (command, expected) in Command::ALL.into_iter().zip(expected) {
        let mut fleet = Fleet::of(&[Python; 3]);
        fleet
            .nodes
            .iter_mut()
            .zip(found)
            .for_each(|(node, state)| node.state = state);
        fleet.command(command).unwrap();
        assert_eq!(fleet.states(), expected, "{command}");

        fleet.hooks.clear();
        fleet.command(command).unwrap();
        assert_eq!(fleet.hook_order(), [], "a second {command}");
    }
}

#[test]
fn one_node_is_walked_from_any_state_to_any_other() {
    for from in [Unconfigured, Inactive, Active] {
        for to in [Unconfigured, Inactive, Active, Finalized] {
            let mut fleet = Fleet::of(&[Python]);
            fleet.nodes[0].state = from;
            for command in Command::to_reach(to).unwrap() {
                fleet.command(*command).unwrap();
            }
            assert_eq!(fleet.states(), [to]);
        }
    }
}

#[test]
fn a_command_that_meets_no_trouble_waits_for_no_timer() {
    let mut fleet = Fleet::of(&[Rust, Cpp, Python].repeat(7));
    let round_trips = |count: u32| (LATENCY * 2 * count).as_secs_f64();
    assert!(fleet.timed(Command::Startup) <= round_trips(1 + 2 * 21));
    assert!(fleet.timed(Command::Reset) <= round_trips(1 + 2 * 21));
}

#[test]
fn a_silent_minute_in_configure_is_not_death() {
    for lost_events in [0, usize::MAX] {
        let mut fleet = Fleet::of(&[Cpp, Rust]);
        fleet.lose(lost_events, |_, message| {
            matches!(message, ToManager(Observation::Event(..)))
        });
        fleet.slow(0, Configure, 60.0);
        fleet.slow(1, Configure, 60.0);
        assert!(fleet.timed(Command::Startup) < 120.01);
        assert_eq!(fleet.hooks.len(), 4);
    }
}

#[test]
fn a_hook_that_never_returns_fails_at_the_transition_timeout() {
    let mut fleet = Fleet::new(
        Settings {
            transition_timeout: 8.0,
            ..settings(2, &[])
        },
        &[Rust, Cpp],
    );
    fleet.slow(1, Activate, 20.0);
    let start = fleet.now;
    let failure = fleet.failure_of(Command::Startup);
    assert_eq!((failure.cause, failure.state), (Cause::Stuck, Activating));
    assert_eq!((fleet.now - start).as_secs(), 8);

    fleet.run(13.0);
    assert_eq!(
        fleet.states(),
        [Inactive; 2],
        "an activation that ends late is undone too"
    );
}

#[test]
fn a_failed_startup_names_the_cause_and_deactivates_only_what_it_activated() {
    let mut fleet = Fleet::of(&[Python, Rust, Rust, Rust, Rust]);
    fleet.nodes[0].state = Active;
    fleet.script(3, Activate, &[Outcome::Refusal]);
    let text = "/n3 failed to activate: its hook refused (last seen inactive); it says: \"cannot activate\"";
    assert_eq!(fleet.failure_of(Command::Startup).to_string(), text);
    assert_eq!(
        fleet.states(),
        [Active, Inactive, Inactive, Inactive, Inactive]
    );
    assert!(fleet
        .hook_order()
        .ends_with(&[(2, Activate), (2, Deactivate), (1, Deactivate)]));
    assert!(fleet.log().contains(text));

    fleet.run(60.0);
    let health = fleet.manager.health();
    assert_eq!(
        (health.level, health.summary.as_str()),
        (LogLevel::Error, text)
    );
    fleet.command(Command::Startup).unwrap();
    assert_eq!(fleet.manager.health().level, LogLevel::Info);
}

#[test]
fn a_failure_waits_for_a_reason_that_comes_after_the_reply() {
    let mut fleet = Fleet::of(&[Rust]);
    fleet.script(0, Configure, &[Outcome::Refusal]);
    fleet.network = Box::new(|_, message| match message {
        ToManager(Observation::Status(..)) => vec![secs(0.05)],
        _ => vec![LATENCY],
    });
    assert_eq!(
        fleet.failure_of(Command::Startup).reason.unwrap(),
        "cannot configure"
    );
}

#[test]
fn an_error_in_a_hook_is_retried_from_configure_a_few_times() {
    let mut fleet = Fleet::of(&[Cpp, Cpp]);
    fleet.script(0, Configure, &[Outcome::Error; 3]);
    assert_eq!(fleet.failure_of(Command::Startup).cause, Cause::Errored);
    assert_eq!(fleet.hook_order(), []);

    fleet.script(1, Activate, &[Outcome::Error; 2]);
    assert!(fleet.timed(Command::Startup) > 0.75);
    assert_eq!(fleet.states(), [Active; 2]);
}

#[test]
fn a_finalized_node_is_reported_and_not_retried() {
    let mut fleet = Fleet::of(&[Rust]);
    fleet.script(0, Configure, &[Outcome::FatalError]);
    for command in [Command::Startup, Command::Startup, Command::Reset] {
        assert_eq!(fleet.failure_of(command).cause, Cause::Finalized);
    }
    assert_eq!(
        fleet
            .outputs
            .iter()
            .filter(|(_, o)| matches!(o, Output::ChangeState(..)))
            .count(),
        1
    );
}

#[test]
fn a_missing_node_is_named_with_the_nearest_and_autostart_waits_for_it() {
    let mut fleet = Fleet::new(
        Settings {
            autostart: true,
            ..settings(2, &[])
        },
        &[Rust, Rust],
    );
    fleet.nodes[1].kill(secs(0.0));
    fleet
        .manager
        .set_known_nodes(["/n0", "/amcl", "/m1"].map(String::from).to_vec());
    fleet.run(5.1);
    let text = "/n1: its lifecycle services cannot be found; the nearest name that exists is /m1";
    assert_eq!(fleet.manager.health().summary, text);
    assert_eq!(fleet.failure_of(Command::Startup).to_string(), text);

    fleet.run(1.0);
    let log = fleet.log();
    fleet.run(300.0);
    assert_eq!(fleet.log(), log, "the log does not repeat itself");
    fleet.respawn(1);
    fleet.run(0.1);
    assert!(fleet.manager.is_active());
}

#[test]
fn autostart_asks_once_and_a_pause_withdraws_it() {
    for wait in [0.0, 0.5, 5.0] {
        let mut fleet = Fleet::new(
            Settings {
                autostart: true,
                ..settings(1, &[])
            },
            &[Rust],
        );
        fleet.slow(0, Configure, 1.0);
        fleet.run(wait);
        fleet.command(Command::Pause).unwrap();
        fleet.run(60.0);
        assert_ne!(fleet.states(), [Active]);
    }
}

#[test]
fn a_restarted_manager_bounces_nothing_and_keeps_watch() {
    for autostart in [false, true] {
        let mut fleet = Fleet::new(
            Settings {
                autostart,
                ..settings(3, &[])
            },
            &[Rust, Cpp, Python],
        )
        .started();
        fleet.restart_manager();
        fleet.run(30.0);
        assert!(fleet.manager.is_active());
        assert_eq!(fleet.hook_order(), []);

        fleet.kill(1);
        fleet.run(4.1);
        assert_eq!(fleet.hook_order(), [(2, Deactivate), (0, Deactivate)]);
    }
}

#[test]
fn a_manager_that_starts_during_a_long_hook_waits_for_it() {
    let mut fleet = Fleet::of(&[Cpp]);
    fleet.slow(0, Configure, 60.0);
    fleet.by_hand(0, Configure);
    fleet.restart_manager();
    fleet.command(Command::Startup).unwrap();
    assert_eq!(fleet.hook_order(), [(0, Configure), (0, Activate)]);
}

#[test]
fn a_pause_overrides_a_slow_startup_at_once() {
    let mut fleet = Fleet::of(&[Rust, Cpp]);
    fleet.slow(1, Configure, 60.0);
    let tickets = [
        fleet.submit(Command::Startup),
        fleet.submit(Command::Resume),
    ];
    fleet.run(1.0);
    assert!(fleet.timed(Command::Pause) < 0.001);
    for ticket in tickets {
        assert_eq!(
            fleet.await_reply(ticket),
            Err(CommandError::Interrupted(Command::Pause))
        );
    }
    fleet.run(100.0);
    assert_eq!(fleet.states(), [Inactive; 2]);
}

#[test]
fn commands_queue_up_to_a_limit() {
    let mut fleet = Fleet::of(&[Rust]);
    let tickets = Vec::from_iter((0..66).map(|_| fleet.submit(Command::Startup)));
    assert_eq!(fleet.await_reply(tickets[65]), Err(CommandError::Busy));
    assert_eq!(fleet.await_reply(tickets[64]), Ok(()));
}

#[test]
fn a_frozen_node_fails_a_pause_but_barely_delays_it_and_is_stopped_when_it_thaws() {
    let mut fleet = Fleet::of(&[Rust, Rust, Rust]).started();
    fleet.freeze(1, true);
    fleet.lose(1, |node, message| {
        node == 1 && matches!(message, ToNode(Request::Change(..)))
    });
    let ticket = fleet.submit(Command::Pause);
    fleet.run(1.01);
    assert_eq!(fleet.states(), [Inactive, Active, Inactive]);
    let error = fleet.await_reply(ticket).unwrap_err().to_string();
    assert_eq!(
        error,
        "/n1 failed to deactivate: it does not answer (last seen active)"
    );

    fleet.run(600.0);
    fleet.freeze(1, false);
    fleet.run(1.0);
    assert_eq!(fleet.states(), [Inactive; 3]);
}

#[test]
fn a_node_that_will_not_deactivate_fails_the_command_but_holds_up_no_other() {
    let mut fleet = Fleet::of(&[Rust, Rust]).started();
    fleet.script(1, Deactivate, &[Outcome::Refusal, Outcome::Error]);
    assert_eq!(fleet.failure_of(Command::Reset).cause, Cause::Refused);
    assert_eq!(fleet.states(), [Unconfigured, Active]);
    fleet.command(Command::Shutdown).unwrap();
    assert_eq!(fleet.states(), [Finalized; 2]);
}

#[test]
fn independent_nodes_start_in_parallel() {
    let mut fleet = Fleet::new(settings(4, &[(3, 0), (3, 1)]), &[Cpp; 4]);
    (0..4).for_each(|node| fleet.slow(node, Configure, 1.0));
    assert_eq!(fleet.timed(Command::Startup).round(), 2.0);
    assert_eq!(fleet.hook_order().last(), Some(&(3, Activate)));
}

#[test]
fn a_person_may_activate_a_node_of_a_paused_group() {
    let mut fleet = Fleet::of(&[Rust, Rust]).started();
    fleet.command(Command::Pause).unwrap();
    fleet.by_hand(1, Activate);
    fleet.run(60.0);
    assert_eq!(fleet.states(), [Inactive, Active]);
}

#[test]
fn autostart_outlasts_a_silence_that_fails_a_command() {
    for autostart in [true, false] {
        let settings = Settings {
            autostart,
            ..settings(2, &[])
        };
        let mut fleet = Fleet::new(settings, &[Rust, Rust]);
        if !autostart {
            fleet.submit(Command::Startup);
        }
        // The reply to `activate` gets through, and then nothing for ten seconds.
        fleet.lose(20, |node, message| {
            let is_news = matches!(
                message,
                ToManager(
                    Observation::State(_, Active)
                        | Observation::Event(Activating, _)
                        | Observation::Event(_, Activating)
                )
            );
            node == 1 && is_news
        });
        fleet.run(30.0);
        assert_eq!(fleet.manager.is_active(), autostart, "{}", fleet.log());
        assert_eq!(fleet.log().contains("it does not answer"), !autostart);
    }
}

#[test]
fn autostart_repeats_a_request_for_longer_than_a_command_does() {
    let settings = Settings {
        autostart: true,
        ..settings(1, &[])
    };
    let mut fleet = Fleet::new(settings, &[Rust]);
    fleet.lose(30, |_, message| {
        matches!(message, ToNode(Request::Change(..)))
    });
    fleet.run(30.0);
    assert_eq!(fleet.hook_order(), [(0, Configure), (0, Activate)]);
    assert!(fleet.manager.is_active(), "{}", fleet.log());
}
