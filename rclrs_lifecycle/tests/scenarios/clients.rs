//! Service clients of a managed node.

use std::sync::Arc;

use rclrs_lifecycle::{
    plain::Registration,
    prelude::*,
    ros_env::std_srvs::srv::{Trigger, Trigger_Response},
    CallError,
};

use crate::{
    ros::Ros,
    scripted::{Script, Scripted},
    services::{answer, handle, refusing, server},
    support::{ms, Remote, PATIENCE},
};

on_both![
    every_hook_can_call_a_node_in_the_same_process,
    a_call_while_inactive_is_refused_unless_the_client_is_ungated,
    a_request_that_waits_for_its_server_is_withdrawn_at_deactivation,
    a_request_of_a_failed_activation_is_not_sent_in_the_next,
    a_call_ends_at_its_deadline_and_says_whether_it_was_sent,
    expired_calls_keep_nothing,
    a_response_callback_runs_on_the_node_while_it_is_active,
    a_response_callback_does_not_outlast_its_activation,
    a_call_with_a_callback_is_refused_at_once_while_inactive,
    a_node_can_call_its_own_service_but_not_block_on_it,
    a_client_ends_with_its_scope,
    a_task_can_block_on_a_service_of_its_own_node,
    a_stopped_task_sends_nothing_then_or_later,
    a_request_that_a_stopped_task_left_waiting_is_never_sent,
    a_request_of_a_teardown_hook_is_not_sent_in_the_next_activation,
];

/// Configures a node, and returns a client that it has made.
fn start_with_client(
    ros: &mut Ros,
    script: &Script,
    is_gated: bool,
) -> (NodeHandle<Scripted>, Remote, Client<Trigger>) {
    let (sender, made) = std::sync::mpsc::channel();
    script.on("configure", move |_, ctx| {
        let client = if is_gated {
            ctx.create_client("reset")
        } else {
            ctx.create_client("reset".ungated())
        };
        sender
            .send(client?)
            .map_err(|_| anyhow!("configured twice"))
    });
    let name = if is_gated { "gated" } else { "ungated" };
    let (node, remote) = script.start_with(ros, script.options(name), State::Inactive);
    (node, remote, made.recv().unwrap())
}

/// The peer's server, which notes each request.
fn serve(ros: &Ros, script: &Script) -> Result<Registration> {
    let script = script.clone();
    ros.peer
        .create_service::<Trigger>("reset", move |_, responder| {
            script.note("served");
            responder.respond(answer(true, "done"));
        })
}

fn call(client: &Client<Trigger>) -> Result<Trigger_Response, CallError> {
    client.call(Default::default(), PATIENCE).wait()
}

fn note_outcome(
    node: &mut Scripted,
    ctx: &mut Context<Scripted>,
    outcome: Result<Trigger_Response, CallError>,
) -> Result {
    node.script
        .note(format!("{} while {}", outcome?.message, ctx.state()));
    Ok(())
}

fn every_hook_can_call_a_node_in_the_same_process(ros: &mut Ros) -> Result {
    let (server, script) = (server(), Script::default());
    server.start_with(ros, server.options("server"), State::Active);
    for hook in [
        "configure",
        "activate",
        "deactivate",
        "error",
        "shutdown",
        "cleanup",
    ] {
        script.on(hook, |script, ctx| {
            Ok(call(&ctx.create_client("reset")?).map(|response| script.note(response.message))?)
        });
    }
    let (node, remote) = script.start_in(ros, State::Active);
    node.raise_fault(anyhow!("smoke"));
    remote.expect_state(State::Unconfigured);
    remote.walk_to(State::Finalized);
    assert_eq!(
        script.journal(),
        [
            "deactivate",
            "done",
            "error",
            "done",
            "cleanup",
            "done",
            "drop",
            "shutdown",
            "done"
        ]
    );
    assert_eq!(server.journal(), ["handled"; 6]);
    Ok(())
}

fn a_call_while_inactive_is_refused_unless_the_client_is_ungated(ros: &mut Ros) -> Result {
    let script = Script::default();
    let _server = serve(ros, &script)?;
    let (_, remote, client) = start_with_client(ros, &script, true);
    let refused = Err(CallError::Refused {
        service: client.service().into(),
    });
    assert_eq!(call(&client), refused);
    remote.walk_to(State::Active);
    assert!(call(&client)?.success);
    remote.walk_to(State::Inactive);
    assert_eq!(call(&client), refused);
    assert_eq!(script.journal(), ["activate", "served", "deactivate"]);

    let (_, _, ungated) = start_with_client(ros, &script, false);
    assert!(call(&ungated)?.success);
    Ok(())
}

fn a_request_that_waits_for_its_server_is_withdrawn_at_deactivation(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote, client) = start_with_client(ros, &script, true);
    remote.walk_to(State::Active);
    let early = client.call(Default::default(), PATIENCE);
    remote.walk_to(State::Inactive);
    remote.walk_to(State::Active);
    let _server = serve(ros, &script)?;
    assert!(matches!(early.wait(), Err(CallError::Refused { .. })));
    call(&client)?;
    assert_eq!(
        script.journal(),
        ["activate", "deactivate", "activate", "served"]
    );
    Ok(())
}

fn a_call_ends_at_its_deadline_and_says_whether_it_was_sent(ros: &mut Ros) -> Result {
    let (_, _, client) = start_with_client(ros, &Script::default(), false);
    let (service, waited) = (client.service().to_owned(), ms(20));
    let outcome = || client.call(Default::default(), waited).wait();
    assert_eq!(
        outcome(),
        Err(CallError::NoServer {
            service: service.clone(),
            waited
        })
    );
    let _mute = ros.peer.create_service::<Trigger>("reset", |_, _| {})?;
    ros.expect("the server is there", || client.is_ready());
    assert_eq!(outcome(), Err(CallError::NoAnswer { service, waited }));
    Ok(())
}

fn expired_calls_keep_nothing(ros: &mut Ros) -> Result {
    let (node, remote, client) = start_with_client(ros, &Script::default(), true);
    let _mute = ros.peer.create_service::<Trigger>("reset", |_, _| {})?;
    remote.walk_to(State::Active);
    let token = Arc::new(());
    let tokens = vec![Arc::clone(&token); 500];
    node.call(move |_, ctx| {
        tokens.into_iter().try_for_each(|token| {
            ctx.call_then(
                &client,
                Default::default(),
                ms(10),
                move |node, _, outcome| {
                    node.script.note(
                        matches!(
                            outcome,
                            Err(CallError::NoAnswer { .. } | CallError::NoServer { .. })
                        )
                        .to_string(),
                    );
                    drop(token);
                    Ok(())
                },
            )
        })
    })
    .wait()?;
    ros.expect("every call has ended", || Arc::strong_count(&token) == 1);
    let journal = node.inspect(|node| node.script.journal()).wait()?;
    assert_eq!(journal[1..], ["true"; 500]);
    Ok(())
}

fn a_response_callback_runs_on_the_node_while_it_is_active(ros: &mut Ros) -> Result {
    let script = Script::default();
    let _server = serve(ros, &script)?;
    // The call alone keeps the client.
    script.on("configure", |_, ctx| {
        let client = ctx.create_client::<Trigger>("reset")?;
        ctx.call_then(&client, Default::default(), PATIENCE, note_outcome)
    });
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    remote.walk_to(State::Inactive);
    ros.expect("the request is sent", || script.has("served"));
    ros.settle();
    remote.walk_to(State::Active);
    ros.expect("the callback runs", || script.has("done while active"));
    assert_eq!(
        script.journal(),
        ["configure", "served", "activate", "done while active"]
    );
    Ok(())
}

fn a_response_callback_does_not_outlast_its_activation(ros: &mut Ros) -> Result {
    let (script, (sender, requests)) = (Script::default(), std::sync::mpsc::channel());
    let _server = ros
        .peer
        .create_service::<Trigger>("reset", move |_, responder| drop(sender.send(responder)))?;
    let (node, remote, client) = start_with_client(ros, &script, true);
    remote.walk_to(State::Active);
    let caller = client.clone();
    node.call(move |_, ctx| ctx.call_then(&caller, Default::default(), PATIENCE, note_outcome))
        .wait()?;
    let mut responder = None;
    ros.expect("the request arrives", || {
        requests
            .try_recv()
            .map(|request| responder = Some(request))
            .is_ok()
    });
    remote.walk_to(State::Inactive);
    remote.walk_to(State::Active);
    responder.unwrap().respond(answer(true, "late"));
    ros.settle();
    assert_eq!(script.journal(), ["activate", "deactivate", "activate"]);
    Ok(())
}

fn a_node_can_call_its_own_service_but_not_block_on_it(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("activate", |_, ctx| {
        ctx.create_service::<Trigger>("reset", refusing(), handle)
            .map(drop)
    });
    let (node, remote, client) = start_with_client(ros, &script, true);
    remote.walk_to(State::Active);
    let own = client.clone();
    let blocked = node.call(move |_, ctx| {
        ctx.call_then(&own, Default::default(), PATIENCE, note_outcome)
            .map(|()| call(&own))
    });
    assert_eq!(
        blocked.wait()?,
        Err(CallError::OwnService {
            service: client.service().into()
        })
    );
    ros.expect("the callback runs", || script.has("done while active"));
    assert!(call(&client)?.success, "another thread can block");
    assert_eq!(
        script.journal(),
        ["activate", "handled", "done while active", "handled"]
    );
    Ok(())
}

fn a_task_can_block_on_a_service_of_its_own_node(ros: &mut Ros) -> Result {
    let script = server();
    script.on("activate", |script, ctx| {
        let (script, client) = (script.clone(), ctx.create_client("reset")?);
        ctx.spawn_task("caller", move |_| {
            Ok(call(&client).map(|response| script.note(response.message))?)
        })
        .map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Inactive);
    remote.walk_to(State::Active);
    ros.expect("the task has its response", || script.has("done"));
    Ok(())
}

fn a_stopped_task_sends_nothing_then_or_later(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote, client) = start_with_client(ros, &script, true);
    remote.walk_to(State::Active);
    let (noted, caller) = (script.clone(), client.clone());
    node.call(move |_, ctx| {
        let task = ctx.spawn_task("caller", move |_| {
            noted.note(call(&caller).unwrap_err().to_string());
            noted.note(matches!(call(&caller), Err(CallError::Refused { .. })).to_string());
            Ok(())
        })?;
        let stop = move |_: &mut _, ctx: &mut Context<_>| {
            ctx.stop_task(task);
            Ok(())
        };
        ctx.create_timer(ms(500).once(), stop)
    })
    .wait()?;
    ros.expect("the task has ended", || script.has("true"));
    let _server = serve(ros, &script)?;
    call(&client)?;
    assert_eq!(
        script.journal(),
        [
            "activate",
            "the wait for the response was cut short",
            "true",
            "served"
        ]
    );
    Ok(())
}

fn a_client_ends_with_its_scope(ros: &mut Ros) -> Result {
    let (_, remote, client) = start_with_client(ros, &Script::default(), false);
    let waiting = client.call(Default::default(), PATIENCE);
    remote.walk_to(State::Unconfigured);
    assert_eq!(waiting.wait(), Err(CallError::Abandoned));
    assert!(call(&client)
        .unwrap_err()
        .to_string()
        .contains("the client has ended"));
    Ok(())
}

#[test]
fn a_mock_server_records_requests_and_can_be_slow_or_mute() -> Result {
    let (mut ros, script) = (MockExecutor::new(), Script::default());
    script.on("configure", |_, ctx| {
        Ok(ctx
            .create_client::<Trigger>("reset")?
            .call(Default::default(), ms(100))
            .wait()
            .map(drop)?)
    });
    let server = ros.serve::<Trigger>("reset", |_| answer(true, "done"));
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    for delay in [None, Some(ms(101))] {
        server.set_delay(delay);
        assert!(ros
            .bring_up(&node)
            .unwrap_err()
            .to_string()
            .ends_with("/reset did not answer within 100ms"));
    }
    server.set_delay(ms(99));
    ros.bring_up(&node)?;
    assert_eq!((server.take().len(), ros.elapsed()), (3, ms(299)));
    Ok(())
}

fn a_request_of_a_failed_activation_is_not_sent_in_the_next(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote, client) = start_with_client(ros, &script, true);
    let early = client.clone();
    script.on("activate", move |script, _| {
        script.succeed("activate");
        drop(early.call(Default::default(), PATIENCE));
        bail!("no power")
    });
    assert!(!remote.request(Transition::Activate));
    assert!(remote.request(Transition::Activate));
    script.take_journal();
    let _server = serve(ros, &script)?;
    call(&client)?;
    assert_eq!(script.journal(), ["served"]);
    Ok(())
}

fn a_request_that_a_stopped_task_left_waiting_is_never_sent(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, remote, client) = start_with_client(ros, &script, true);
    remote.walk_to(State::Active);
    let (noted, caller) = (script.clone(), client.clone());
    node.call(move |node, ctx| {
        let task = ctx.spawn_task("caller", move |_| {
            drop(caller.call(Default::default(), PATIENCE));
            noted.note("called");
            Ok(())
        })?;
        ctx.wait_until("the call", PATIENCE, || node.script.has("called"))?;
        ctx.stop_task(task);
        Ok(())
    })
    .wait()?;
    let _server = serve(ros, &script)?;
    call(&client)?;
    assert_eq!(script.journal(), ["activate", "called", "served"]);
    Ok(())
}

fn a_call_with_a_callback_is_refused_at_once_while_inactive(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let client = ctx.create_client::<Trigger>("reset")?;
        ctx.create_timer(ms(50).once().ungated(), move |node, ctx| {
            let made = ctx.call_then(&client, Default::default(), PATIENCE, note_outcome);
            let refusal = made.err().and_then(|error| error.downcast().ok());
            node.script
                .note(matches!(refusal, Some(CallError::Refused { .. })).to_string());
            Ok(())
        })
        .map(drop)
    });
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    remote.walk_to(State::Inactive);
    ros.expect("the timer fires", || script.journal().len() == 2);
    assert!(remote.request(Transition::Activate));
    ros.settle();
    assert_eq!(script.journal(), ["configure", "true", "activate"]);
    assert_eq!(node.state(), State::Active);
    Ok(())
}

fn a_request_of_a_teardown_hook_is_not_sent_in_the_next_activation(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (_, remote, client) = start_with_client(ros, &script, true);
    let (parking, (sender, calls)) = (client.clone(), std::sync::mpsc::channel());
    script.on("deactivate", move |_, _| {
        drop(sender.send(parking.call(Default::default(), PATIENCE)));
        Ok(())
    });
    for state in [State::Active, State::Inactive, State::Active] {
        remote.walk_to(state);
    }
    script.take_journal();
    let _server = serve(ros, &script)?;
    call(&client)?;
    assert!(matches!(
        calls.recv()?.wait(),
        Err(CallError::Refused { .. })
    ));
    assert_eq!(script.journal(), ["served"]);
    Ok(())
}
