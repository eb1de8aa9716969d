//! Random requests, hook outcomes, panics and shutdowns never break the rules for hooks, gates and scopes.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use rclrs_lifecycle::{prelude::*, ros_env::std_srvs::srv::Trigger};

use crate::{
    goals::{steps, Wait},
    ros::Ros,
    scripted::{text, texts, Script, Scripted, Text},
    services::{answer, refusing},
    support::ms,
};

const HOOKS: [&str; 6] = [
    "configure",
    "activate",
    "deactivate",
    "cleanup",
    "shutdown",
    "error",
];

/// Picks how a hook or callback ends, and writes that down.
fn end_randomly(
    script: &Script,
    dice: &Mutex<Rng>,
    ctx: &mut Context<Scripted>,
    odds: u8,
) -> Result {
    let roll = dice.lock().unwrap().u8(..odds);
    script.note(match roll {
        0..=2 => "=err",
        3 => "=refusal",
        _ => "=ok",
    });
    match roll {
        0 => bail!("error"),
        1 => return Err(fault("fault")),
        // Skips the panic hook, which would print thousands of lines.
        2 => std::panic::resume_unwind(Box::new("panic")),
        3 => return Err(refusal("refusal")),
        4 => ctx.raise_fault(anyhow!("raised")),
        5 => ctx.request_transition(Transition::ALL[dice.lock().unwrap().usize(..4)]),
        _ => {}
    }
    Ok(())
}

fn script(seed: u64, out: &Arc<Mutex<Option<Publisher<Text>>>>) -> Script {
    let (script, dice) = (
        Script::default(),
        Arc::new(Mutex::new(Rng::with_seed(!seed))),
    );
    for hook in HOOKS {
        let (dice, out) = (Arc::clone(&dice), Arc::clone(out));
        script.on(hook, move |script, ctx| {
            if matches!(hook, "configure" | "activate") {
                let [ticks, messages, requests, goals, values] =
                    [(); 5].map(|()| Arc::clone(&dice));
                let callback =
                    |node: &mut Scripted, ctx: &mut Context<Scripted>, dice: &Mutex<Rng>| {
                        node.script.note("callback");
                        end_randomly(&node.script, dice, ctx, 200)
                    };
                ctx.create_timer(ms(2), move |node, ctx| callback(node, ctx, &ticks))?;
                ctx.create_subscription(hook, move |node, ctx, _: Text| {
                    callback(node, ctx, &messages)
                })?;
                ctx.create_service::<Trigger>(hook, refusing(), move |node, ctx, _| {
                    callback(node, ctx, &requests).map(|()| answer(true, "done"))
                })?;
                ctx.create_action_server::<Wait>(hook, move |node, ctx, request| {
                    let (ticks, values) = (Arc::clone(&goals), Arc::clone(&values));
                    ctx.create_goal_timer(request.accept(), ms(3), move |node, ctx, _| {
                        callback(node, ctx, &ticks)
                    })?;
                    ctx.spawn_task_then(
                        "task",
                        |_| Ok(()),
                        move |node, ctx, ()| callback(node, ctx, &values),
                    )?;
                    callback(node, ctx, &goals)
                })?;
            }
            let mut out = out.lock().unwrap();
            match (hook, &*out) {
                ("configure", _) => *out = Some(ctx.create_publisher("out".keep_all())?),
                ("deactivate", Some(out)) => assert_eq!(out.publish(text("stop"))?, Delivery::Sent),
                _ => {}
            }
            drop(out);
            end_randomly(script, &dice, ctx, 24)
        });
    }
    script
}

/// Checks that hooks pair up in order and that callbacks run only between the two halves of an activation.
fn check_journal(journal: &[String]) {
    let (mut has_value, mut owes_cleanup, mut owes_deactivate, mut is_running) =
        (false, false, false, false);
    for (index, entry) in journal.iter().enumerate() {
        let ending = journal.get(index + 1).map_or("", String::as_str);
        // A refusal stands only if the same hook, or some sign of life, comes next.
        let next = journal.get(index + 2).map_or("", String::as_str);
        let is_allowed = match &**entry {
            "configure" => {
                let is_allowed = !has_value;
                (has_value, owes_cleanup) = (ending == "=ok", ending == "=ok");
                is_allowed
            }
            "activate" => {
                is_running = ending == "=ok";
                owes_cleanup && !std::mem::replace(&mut owes_deactivate, true)
            }
            "deactivate" => {
                is_running &= ending == "=refusal" && ["callback", "deactivate"].contains(&next);
                std::mem::replace(&mut owes_deactivate, is_running)
            }
            "cleanup" => {
                !owes_deactivate
                    && std::mem::replace(&mut owes_cleanup, ending == "=refusal" && next != "drop")
            }
            "drop" => !owes_cleanup && !owes_deactivate && std::mem::take(&mut has_value),
            "shutdown" | "error" => !owes_deactivate,
            "callback" => is_running,
            ending => ending.starts_with('='),
        };
        assert!(
            is_allowed,
            "{entry} is out of place at the end of {:?}",
            &journal[index.saturating_sub(20)..=index]
        );
    }
    assert!(
        !has_value && !owes_cleanup && !owes_deactivate,
        "the run ended with hooks owed: {journal:?}"
    );
}

/// Returns the journal. Only on the mock does a node stand still while it is looked at.
fn walk(mut ros: Ros, seed: u64, stands_still: bool) -> Vec<String> {
    let (mut dice, out) = (Rng::with_seed(seed), Arc::default());
    let script = script(seed, &out);
    let (node, remote) = ros.start::<Scripted>(script.options("node"));
    let heard = ros.inbox::<Text>("out");
    let inputs =
        ["configure", "activate"].map(|topic| ros.peer.create_publisher::<Text>(topic).unwrap());
    let clients = ["configure", "activate"].map(|name| {
        let service = ros.peer.create_client::<Trigger>(name).unwrap();
        (
            service,
            ros.peer.create_action_client::<Wait>(name).unwrap(),
        )
    });
    for _ in 0..60 {
        match dice.u8(..40) {
            0 => node.raise_fault(anyhow!("from outside")),
            1 => drop(remote.request(Transition::Shutdown)),
            2..=4 => drop(remote.send(dice.u8(..5), "")),
            5..=7 => drop(node.request_transition(Transition::ALL[dice.usize(..4)])),
            8..=22 => {
                let goal = [State::Active, State::Active, State::Unconfigured][dice.usize(..3)];
                node.state()
                    .step_toward(goal)
                    .map(|transition| remote.request(transition));
            }
            23..=25 => {
                for (service, action) in &clients {
                    drop(service.call(Default::default(), ms(20)));
                    drop(action.send_goal(steps(1), ms(20)));
                }
            }
            26..=30 => inputs
                .iter()
                .for_each(|input| input.publish(text("input")).unwrap()),
            _ => ros.sleep(ms(dice.u64(..10))),
        }
        if stands_still {
            // On the mock, any wait first lets every node finish what it is doing.
            remote.state();
            let state = remote.state();
            let subscriptions = ["configure", "activate"].map(|topic| ros.endpoints(topic).1);
            let has_value = matches!(state, State::Inactive | State::Active);
            assert_eq!(
                subscriptions,
                [usize::from(has_value), usize::from(state == State::Active)],
                "while {state}"
            );
            let publisher: Option<Publisher<Text>> = out.lock().unwrap().clone();
            let delivery = publisher.and_then(|out| out.publish(text("go")).ok());
            assert_eq!(
                delivery,
                has_value.then_some(if state == State::Active {
                    Delivery::Sent
                } else {
                    Delivery::Dropped
                })
            );
            remote.state();
            assert!(
                state == State::Active
                    || texts(heard.peek()).last().is_none_or(|last| last == "stop")
            );
        }
    }
    ros.expect("the node has shut down", || {
        remote.request(Transition::Shutdown);
        node.state() == State::Finalized
    });
    ros.expect("all has left the graph", || {
        ros.endpoints("configure").1 + ros.endpoints("activate").1 + ros.endpoints("out").0 == 0
    });
    check_journal(&script.journal());
    script.journal()
}

#[test]
fn random_walks_on_the_mock_keep_every_rule() {
    let journals: Vec<_> = (0..300)
        .flat_map(|seed| walk(Ros::mock(), seed, true))
        .collect();
    for entry in HOOKS.into_iter().chain(["callback", "=refusal", "=err"]) {
        assert!(
            journals.iter().filter(|noted| *noted == entry).count() > 100,
            "the walks hardly reach {entry}"
        );
    }
}

#[test]
fn random_walks_on_dds_keep_every_rule() {
    for seed in 0..8 {
        walk(Ros::dds(), seed, false);
    }
}

#[test]
fn the_mock_gives_the_same_trace_on_every_run() {
    let first = walk(Ros::mock(), 7, true);
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| (0..50).for_each(|_| assert_eq!(walk(Ros::mock(), 7, true), first)));
        }
    });
}
