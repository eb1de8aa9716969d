//! Gated services.

use rclrs_lifecycle::{
    plain::PlainClient,
    prelude::*,
    ros_env::std_srvs::srv::{SetBool, Trigger, Trigger_Request, Trigger_Response},
    CallError, FailureKind, Pending,
};

use crate::{
    ros::Ros,
    scripted::{Script, Scripted},
    support::{ms, Domain, Process, PATIENCE, QUIET},
};

on_both![
    a_closed_service_refuses_and_its_handler_never_runs_then_or_later,
    a_silent_refusal_sends_nothing_then_or_later,
    a_refusal_does_not_wait_for_a_running_hook,
    an_ungated_service_answers_while_inactive,
    a_failing_handler_refuses_its_caller_and_goes_to_error_processing,
    a_handler_that_shuts_its_node_down_still_answers,
    a_burst_of_requests_is_answered_in_full,
    a_service_leaves_the_graph_with_its_scope_or_when_destroyed,
    a_service_made_while_active_serves_a_client_that_was_waiting,
];

pub(crate) fn answer(success: bool, message: impl Into<String>) -> Trigger_Response {
    Trigger_Response {
        success,
        message: message.into(),
    }
}

pub(crate) fn refusing() -> Refuse<Trigger_Response> {
    Refuse::with(|reason| answer(false, reason))
}

pub(crate) fn handle(
    node: &mut Scripted,
    _: &mut Context<Scripted>,
    _: Trigger_Request,
) -> Result<Trigger_Response> {
    node.script.note("handled");
    Ok(answer(true, "done"))
}

/// A node that serves `reset`.
pub(crate) fn server() -> Script {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        ctx.create_service::<Trigger>("reset", refusing(), handle)
            .map(drop)
    });
    script
}

fn start(client: &PlainClient<Trigger>) -> Pending<Result<Trigger_Response, CallError>> {
    client.call(Default::default(), PATIENCE)
}

fn a_closed_service_refuses_and_its_handler_never_runs_then_or_later(ros: &mut Ros) -> Result {
    let (script, client) = (server(), ros.peer.create_client("reset")?);
    let (_, remote) = script.start_in(ros, State::Inactive);
    let refusal = answer(false, format!("{}/node is not active", ros.namespace));
    for _ in 0..2 {
        assert_eq!(start(&client).wait()?, refusal);
        remote.walk_to(State::Active);
        assert_eq!(start(&client).wait()?, answer(true, "done"));
        remote.walk_to(State::Inactive);
        assert_eq!(script.take_journal(), ["activate", "handled", "deactivate"]);
    }
    Ok(())
}

fn a_silent_refusal_sends_nothing_then_or_later(ros: &mut Ros) -> Result {
    let (script, client) = (Script::default(), ros.peer.create_client("reset")?);
    script.on("configure", |_, ctx| {
        ctx.create_service::<Trigger>("reset", Refuse::silently(), handle)
            .map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    ros.expect("the service is there", || client.is_ready());
    let mut early = start(&client);
    assert_eq!(early.wait_timeout(QUIET * 4), None);
    remote.walk_to(State::Active);
    assert!(start(&client).wait()?.success);
    assert_eq!(early.wait_timeout(QUIET), None);
    assert_eq!(script.journal(), ["activate", "handled"]);
    Ok(())
}

fn a_refusal_does_not_wait_for_a_running_hook(ros: &mut Ros) -> Result {
    let (script, client) = (
        Script::default(),
        ros.peer.create_client::<Trigger>("reset")?,
    );
    for hook in ["configure", "activate", "deactivate", "cleanup"] {
        let client = client.clone();
        script.on(hook, move |script, ctx| {
            if hook == "configure" {
                ctx.create_service::<Trigger>("reset", refusing(), handle)?;
            }
            script.note(start(&client).wait()?.success.to_string());
            Ok(())
        });
    }
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    remote.walk_to(State::Active);
    remote.walk_to(State::Unconfigured);
    assert_eq!(
        script.journal(),
        [
            "configure",
            "false",
            "activate",
            "false",
            "deactivate",
            "false",
            "cleanup",
            "false",
            "drop"
        ]
    );
    Ok(())
}

fn an_ungated_service_answers_while_inactive(ros: &mut Ros) -> Result {
    let (script, client) = (Script::default(), ros.peer.create_client("reset")?);
    script.on("configure", |_, ctx| {
        ctx.create_service::<Trigger>("reset".ungated(), refusing(), handle)
            .map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    for state in [State::Inactive, State::Active, State::Inactive] {
        remote.walk_to(state);
        assert!(start(&client).wait()?.success);
    }
    Ok(())
}

fn a_failing_handler_refuses_its_caller_and_goes_to_error_processing(ros: &mut Ros) -> Result {
    type Handler = fn() -> Result<Trigger_Response>;
    let failures: [(_, _, Handler); 2] = [
        ("errs", FailureKind::Error, || bail!("the bus is down")),
        ("panics", FailureKind::Panic, || panic!("the bus is down")),
    ];
    for (name, kind, fail) in failures {
        let (script, client) = (Script::default(), ros.peer.create_client(name)?);
        script.on("configure", move |_, ctx| {
            ctx.create_service::<Trigger>(name, refusing(), move |_, _, _| fail())
                .map(drop)
        });
        let (node, remote) = script.start_with(ros, script.options(name), State::Active);
        let response = start(&client).wait()?;
        assert!(
            !response.success && response.message.ends_with("the bus is down"),
            "{response:?}"
        );
        remote.expect_state(State::Unconfigured);
        assert_eq!(script.journal(), ["deactivate", "error", "cleanup", "drop"]);
        let failure = node.status().failure.unwrap();
        assert!(
            failure.kind == kind
                && failure
                    .reason
                    .starts_with(&format!("service {}", client.service())),
            "{failure}"
        );
        ros.expect("the service is gone", || !client.is_ready());
    }
    Ok(())
}

fn a_handler_that_shuts_its_node_down_still_answers(ros: &mut Ros) -> Result {
    for index in 0..5 {
        let (script, name) = (Script::default(), format!("node{index}"));
        script.on("configure", |_, ctx| {
            let quit = |_: &mut _, ctx: &mut Context<_>, _| {
                ctx.request_transition(Transition::Shutdown);
                Ok(answer(true, "bye"))
            };
            ctx.create_service::<Trigger>("~/quit", refusing(), quit)
                .map(drop)
        });
        let (_, remote) = script.start_with(ros, script.options(&name), State::Active);
        assert!(
            start(&ros.peer.create_client(&format!("{name}/quit"))?)
                .wait()?
                .success
        );
        remote.expect_state(State::Finalized);
    }
    Ok(())
}

fn a_burst_of_requests_is_answered_in_full(ros: &mut Ros) -> Result {
    let (script, client) = (server(), ros.peer.create_client("reset".keep_last(100))?);
    let (_, remote) = script.start_in(ros, State::Inactive);
    for state in [State::Inactive, State::Active] {
        remote.walk_to(state);
        start(&client).wait()?;
        for call in Vec::from_iter((0..90).map(|_| start(&client))) {
            assert_eq!(call.wait()?.success, state == State::Active);
        }
    }
    Ok(())
}

fn a_service_leaves_the_graph_with_its_scope_or_when_destroyed(ros: &mut Ros) -> Result {
    let script = server();
    script.on("activate", |_, ctx| {
        ctx.create_service::<Trigger>("while_active", refusing(), handle)
            .map(drop)
    });
    let (node, remote) = script.start_in(ros, State::Active);
    let extra = node
        .call(|_, ctx| ctx.create_service::<Trigger>("extra", refusing(), handle))
        .wait()?;
    let clients = ["reset", "while_active", "extra"]
        .map(|name| ros.peer.create_client::<Trigger>(name).unwrap());
    for client in &clients {
        assert!(start(client).wait()?.success);
    }
    let expect_served = |served| {
        ros.expect("the graph follows", || {
            clients.each_ref().map(PlainClient::is_ready) == served
        })
    };
    node.call(move |_, ctx| {
        ctx.destroy_service(extra);
        Ok(())
    })
    .wait()?;
    expect_served([true, true, false]);
    remote.walk_to(State::Inactive);
    expect_served([true, false, false]);
    remote.walk_to(State::Unconfigured);
    expect_served([false; 3]);
    Ok(())
}

#[test]
fn every_request_is_handled_while_active_or_refused_however_it_races_with_transitions() -> Result {
    let mut ros = Ros::dds();
    let (script, client) = (Script::default(), ros.peer.create_client("reset")?);
    script.on("configure", |_, ctx| {
        ctx.create_service::<Trigger>("reset", refusing(), handle)
            .map(drop)
    });
    let (node, _) = script.start_in(&mut ros, State::Inactive);
    start(&client).wait()?;
    let outcomes = std::thread::scope(|scope| {
        let calls = scope
            .spawn(|| Vec::from_iter((0..2000).map(|_| start(&client).wait().unwrap().success)));
        while !calls.is_finished() {
            for transition in [Transition::Activate, Transition::Deactivate] {
                node.request_transition(transition).wait().unwrap();
                std::thread::sleep(ms(1) / 4);
            }
        }
        calls.join().unwrap()
    });
    let (journal, handled) = (
        script.journal(),
        outcomes.iter().filter(|&&success| success).count(),
    );
    assert!(0 < handled && handled < outcomes.len());
    assert_eq!(
        journal.iter().filter(|entry| *entry == "handled").count(),
        handled
    );
    assert!(journal
        .windows(2)
        .all(|pair| pair != ["deactivate", "handled"]));
    Ok(())
}

#[test]
fn clients_that_exit_mid_call_do_not_stop_a_service_or_its_node() -> Result {
    let domain = Domain::claim();
    let runtime = domain.runtime();
    let script = server();
    let node =
        runtime.add_node::<Scripted>(script.options("server").parameter("autostart_node", true))?;
    let peer = runtime.add_plain_node("caller")?;
    assert!(peer.wait_until(PATIENCE, || node.state() == State::Active));
    let mut python = domain.command("python3");
    python.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/scenarios/vanishing_clients.py"
    ));
    assert!(Process::spawn(&mut python).wait_for(PATIENCE * 4).success());
    assert!(start(&peer.create_client("reset")?).wait()?.success);
    assert_eq!((node.state(), node.status().failure), (State::Active, None));
    Ok(())
}

#[test]
fn the_mock_says_why_a_call_went_unanswered() -> Result {
    let (mut ros, script) = (MockExecutor::new(), server());
    script.on("activate", |_, ctx| {
        ctx.create_service::<Trigger>("mute", Refuse::silently(), |_, _, _| bail!("no"))
            .map(drop)
    });
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    let problem = |ros: &mut MockExecutor, name| {
        ros.call::<Trigger>(name, Default::default())
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        problem(&mut ros, "reset"),
        "nothing serves /reset; the node /node is unconfigured"
    );
    ros.bring_up(&node)?;
    assert_eq!(
        ros.call::<Trigger>("reset", Default::default())?,
        answer(true, "done")
    );
    assert_eq!(
        problem(&mut ros, "rest"),
        "nothing serves /rest; served: /mute, /reset; the node /node is active"
    );
    assert_eq!(
        ros.call::<SetBool>("reset", Default::default())
            .unwrap_err()
            .to_string(),
        "/node serves /reset with another type, std_srvs/srv/Trigger; the node /node is active"
    );
    assert_eq!(
        problem(&mut ros, "mute"),
        "/mute got the request and sent no response; the node /node is unconfigured"
    );
    assert!(ros.elapsed().is_zero());
    Ok(())
}

fn a_service_made_while_active_serves_a_client_that_was_waiting(ros: &mut Ros) -> Result {
    let (node, _remote) = Script::default().start_in(ros, State::Active);
    for round in 0..20 {
        let name = format!("reset{round}");
        let client = ros.peer.create_client(&name)?;
        let waiting = start(&client);
        node.call(move |_, ctx| ctx.create_service::<Trigger>(&name, refusing(), handle))
            .wait()?;
        assert_eq!(waiting.wait()?, answer(true, "done"));
    }
    Ok(())
}
