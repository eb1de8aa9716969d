//! `LifecycleClient` against our nodes, rclpy's and one that loses its replies.

use std::sync::{Arc, Mutex};

use rclrs_lifecycle::{
    prelude::*,
    ros_env::lifecycle_msgs::srv::{ChangeState, GetState, GetState_Response},
    CallError, FailureKind, Interruption, LifecycleClient, LifecycleError, TransitionError,
    TransitionEvents, WaitError,
};

use crate::{
    ros::Ros,
    scripted::{Script, Scripted},
    support::{ms, Domain, Process, PATIENCE},
};

on_both![
    a_client_reads_and_changes_the_state_and_follows_the_events,
    a_failure_comes_with_the_nodes_own_latest_reason,
    a_wait_for_a_state_can_begin_before_the_node_exists,
    a_wait_sees_a_state_that_the_node_only_passes_through,
    a_timeout_says_whether_the_node_answered,
    lost_replies_neither_hide_a_success_nor_repeat_a_request,
    a_hook_can_bring_up_another_node_but_an_inactive_node_cannot,
];

fn failure(result: Result<(), LifecycleError>) -> TransitionError {
    match result {
        Err(LifecycleError::Transition(error)) => error,
        other => panic!("the transition did not fail: {other:?}"),
    }
}

fn goals(events: &mut TransitionEvents, count: usize) -> Vec<State> {
    (0..count)
        .map(|_| events.next(PATIENCE).wait().unwrap().goal)
        .collect()
}

fn a_client_reads_and_changes_the_state_and_follows_the_events(ros: &mut Ros) -> Result {
    let node = ros.add_node::<Scripted>(Script::default().options("node"))?;
    let client = LifecycleClient::new(&ros.peer, "node")?;
    assert_eq!(client.fully_qualified_name(), node.fully_qualified_name());
    let mut events = client.events()?;
    assert_eq!(client.state(PATIENCE).wait()?, State::Unconfigured);
    assert!(matches!(
        events.next(ms(10)).wait(),
        Err(WaitError::TimedOut { .. })
    ));
    drop(events.next(PATIENCE));
    for transition in [
        Transition::Configure,
        Transition::Activate,
        Transition::Shutdown,
    ] {
        client.request_transition(transition, PATIENCE).wait()?;
        assert_eq!(node.state(), transition.goal());
        assert_eq!(goals(&mut events, 2), [transition.via(), transition.goal()]);
    }
    assert_eq!(events.take(), []);
    assert!(format!(
        "{:#}",
        LifecycleClient::new(&ros.peer, "no spaces").err().unwrap()
    )
    .contains("\"no spaces\""));
    Ok(())
}

fn a_failure_comes_with_the_nodes_own_latest_reason(ros: &mut Ros) -> Result {
    let script = Script::default();
    let node = ros.add_node::<Scripted>(script.options("node"))?;
    let client = LifecycleClient::new(&ros.peer, node.fully_qualified_name())?;
    let request = |transition| failure(client.request_transition(transition, PATIENCE).wait());
    for attempt in 0..10 {
        script.on("configure", move |_, _| bail!("no map {attempt}"));
        let error = request(Transition::Configure);
        assert_eq!(
            (error.state, error.failure.reason),
            (
                State::Unconfigured,
                format!("on_configure: no map {attempt}")
            )
        );
    }
    assert_eq!(
        request(Transition::Activate).failure.kind,
        FailureKind::NotAllowed
    );
    script
        .on("configure", |_, _| panic!("oops"))
        .make_faults_permanent();
    let error = request(Transition::Configure);
    assert_eq!(
        (error.state, error.failure.kind),
        (State::Finalized, FailureKind::Panic)
    );
    Ok(())
}

fn a_wait_for_a_state_can_begin_before_the_node_exists(ros: &mut Ros) -> Result {
    let client = LifecycleClient::new(&ros.peer, "node")?;
    let mut active = client.wait_for_state(State::Active, PATIENCE);
    assert_eq!(active.wait_timeout(ms(500)), None);
    ros.add_node::<Scripted>(
        Script::default()
            .options("node")
            .parameter("autostart_node", true),
    )?;
    active.wait()?;
    Ok(client.wait_for_state(State::Active, PATIENCE).wait()?)
}

fn a_wait_sees_a_state_that_the_node_only_passes_through(ros: &mut Ros) -> Result {
    let (node, _) = Script::default().start_in(ros, State::Active);
    let client = LifecycleClient::new(&ros.peer, "node")?;
    client.state(PATIENCE).wait()?;
    let passed = client.wait_for_state(State::ErrorProcessing, PATIENCE);
    node.raise_fault(anyhow!("smoke"));
    Ok(passed.wait()?)
}

fn a_timeout_says_whether_the_node_answered(ros: &mut Ros) -> Result {
    let client = LifecycleClient::new(&ros.peer, "node")?;
    let (node, waited) = (client.fully_qualified_name().to_owned(), ms(700));
    let error = CallError::NoServer {
        service: format!("{node}/get_state"),
        waited,
    };
    assert_eq!(
        client.state(waited).wait(),
        Err(LifecycleError::Call {
            node: node.clone(),
            error
        })
    );
    Script::default().start_in(ros, State::Inactive);
    client.state(PATIENCE).wait()?;
    assert_eq!(
        client.wait_for_state(State::Active, waited).wait(),
        Err(LifecycleError::NotReached {
            node,
            state: State::Inactive,
            wanted: State::Active,
            waited
        })
    );
    Ok(())
}

fn lost_replies_neither_hide_a_success_nor_repeat_a_request(ros: &mut Ros) -> Result {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let (noted, seen, mut reads) = (Arc::clone(&requests), Arc::clone(&requests), 0);
    let _change =
        ros.peer
            .create_service::<ChangeState>("lossy/change_state", move |request, _| {
                noted.lock().unwrap().push(request.transition.id);
            })?;
    let _get = ros
        .peer
        .create_service::<GetState>("lossy/get_state", move |_, responder| {
            reads += 1;
            let state = if seen.lock().unwrap().is_empty() {
                State::Unconfigured
            } else {
                State::Inactive
            };
            if reads % 2 == 0 {
                responder.respond(GetState_Response {
                    current_state: state.into(),
                });
            }
        })?;
    let client = LifecycleClient::new(&ros.peer, "lossy")?;
    client
        .request_transition(Transition::Configure, PATIENCE)
        .wait()?;
    let unanswered = client
        .request_transition(Transition::Activate, ms(2000))
        .wait();
    assert!(
        matches!(
            unanswered,
            Err(LifecycleError::Call {
                error: CallError::NoAnswer { .. },
                ..
            })
        ),
        "{unanswered:?}"
    );
    assert_eq!(*requests.lock().unwrap(), [1, 3]);
    Ok(())
}

fn a_hook_can_bring_up_another_node_but_an_inactive_node_cannot(ros: &mut Ros) -> Result {
    let child = ros.add_node::<Scripted>(Script::default().options("child"))?;
    let (script, (sender, made)) = (Script::default(), std::sync::mpsc::channel());
    for transition in [
        Transition::Configure,
        Transition::Activate,
        Transition::Deactivate,
    ] {
        let sender = sender.clone();
        script.on(transition.label(), move |_, ctx| {
            let child = ctx.create_lifecycle_client("child")?;
            child.request_transition(transition, PATIENCE).wait()?;
            sender.send(child).map_err(|_| anyhow!("the test is over"))
        });
    }
    let (node, remote) = script.start_in(ros, State::Active);
    assert_eq!(child.state(), State::Active);
    let own = node.call(|_, ctx| {
        Ok(ctx
            .create_lifecycle_client("node")?
            .request_transition(Transition::Cleanup, PATIENCE)
            .wait())
    });
    assert!(matches!(
        own.wait()?,
        Err(LifecycleError::Call {
            error: CallError::Interrupted(Interruption::OwnThread),
            ..
        })
    ));
    remote.walk_to(State::Inactive);
    assert_eq!(child.state(), State::Inactive);
    let refused = made
        .recv()?
        .request_transition(Transition::Cleanup, PATIENCE)
        .wait();
    assert!(matches!(
        refused,
        Err(LifecycleError::Call {
            error: CallError::Refused { .. },
            ..
        })
    ));
    Ok(())
}

#[test]
fn a_client_drives_an_rclpy_node() -> Result {
    let domain = Domain::claim();
    let runtime = domain.runtime();
    let client = LifecycleClient::new(&runtime.add_plain_node("driver")?, "python")?;
    let _python = Process::spawn(domain.command("python3").arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/scenarios/managed_peer.py"
    )));
    let request = |transition| client.request_transition(transition, PATIENCE);
    client
        .wait_for_state(State::Unconfigured, PATIENCE)
        .wait()?;
    let (mut events, active) = (
        client.events()?,
        client.wait_for_state(State::Active, PATIENCE),
    );
    assert_eq!(
        failure(request(Transition::Activate).wait()).failure.kind,
        FailureKind::NotAllowed
    );

    let configured = request(Transition::Configure);
    assert_eq!(goals(&mut events, 1), [State::Configuring]);
    // rclpy answers nothing while its hook runs.
    assert_eq!(client.state(PATIENCE).wait()?, State::Inactive);
    configured.wait()?;
    let error = failure(request(Transition::Activate).wait());
    assert_eq!(
        error.to_string(),
        "/python is inactive: activate failed; the node's log may say why"
    );
    request(Transition::Activate).wait()?;
    active.wait()?;
    request(Transition::Shutdown).wait()?;
    use State::{Activating, Active, Finalized, Inactive, ShuttingDown};
    assert_eq!(
        goals(&mut events, 7),
        [
            Inactive,
            Activating,
            Inactive,
            Activating,
            Active,
            ShuttingDown,
            Finalized
        ]
    );
    Ok(())
}
