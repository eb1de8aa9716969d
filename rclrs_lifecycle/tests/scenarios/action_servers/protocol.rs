//! The action protocol itself, through its five endpoints.

use rclrs_lifecycle::{
    plain::PlainClient,
    prelude::*,
    ros_env::{
        action_msgs::{
            msg::{GoalInfo, GoalStatus, GoalStatusArray},
            srv::{CancelGoal, CancelGoal_Request, CancelGoal_Response},
        },
        builtin_interfaces::msg::Time,
        nav2_msgs::action::{
            Wait_GetResult, Wait_GetResult_Request, Wait_SendGoal, Wait_SendGoal_Request,
        },
        unique_identifier_msgs::msg::UUID,
    },
    ActionOptions, WhenBusy,
};

use crate::{
    goals::{count_down_on_a_timer, ending, start, steps, ENDLESS},
    ros::Ros,
    scripted::Script,
    support::{ms, Domain, PATIENCE},
};

on_both![
    a_repeated_goal_id_is_rejected_and_harms_nothing,
    a_cancel_picks_goals_by_id_by_stamp_or_all,
    a_result_can_be_fetched_again_until_it_expires,
];

struct Endpoints {
    goals: PlainClient<Wait_SendGoal>,
    cancels: PlainClient<CancelGoal>,
    results: PlainClient<Wait_GetResult>,
}

fn uuid(id: u8) -> UUID {
    UUID { uuid: [id; 16] }
}

impl Endpoints {
    fn new(ros: &Ros) -> Result<Self> {
        Ok(Self {
            goals: ros.peer.create_client("wait/_action/send_goal")?,
            cancels: ros.peer.create_client("wait/_action/cancel_goal")?,
            results: ros.peer.create_client("wait/_action/get_result")?,
        })
    }

    /// The stamp, if the goal is accepted.
    fn send(&self, id: u8, count: i32) -> Option<Time> {
        let request = Wait_SendGoal_Request {
            goal_id: uuid(id),
            goal: steps(count),
        };
        let response = self.goals.call(request, PATIENCE).wait().unwrap();
        response.accepted.then_some(response.stamp)
    }

    fn cancel(&self, id: u8, stamp: Time) -> (i8, Vec<u8>) {
        let goal_info = GoalInfo {
            goal_id: uuid(id),
            stamp,
        };
        let response = self
            .cancels
            .call(CancelGoal_Request { goal_info }, PATIENCE)
            .wait()
            .unwrap();
        let ids = response
            .goals_canceling
            .iter()
            .map(|goal| goal.goal_id.uuid[0]);
        (response.return_code, ids.collect())
    }

    fn result(&self, id: u8) -> i8 {
        let request = Wait_GetResult_Request { goal_id: uuid(id) };
        self.results.call(request, PATIENCE).wait().unwrap().status
    }
}

fn listed(status: &GoalStatusArray) -> Vec<(u8, i8)> {
    let goals = status.status_list.iter();
    goals
        .map(|goal| (goal.goal_info.goal_id.uuid[0], goal.status))
        .collect()
}

fn a_repeated_goal_id_is_rejected_and_harms_nothing(ros: &mut Ros) -> Result {
    let script = Script::serving("wait", count_down_on_a_timer);
    let (node, _) = script.start_in(ros, State::Active);
    let wire = Endpoints::new(ros)?;
    assert!(wire.send(1, ENDLESS).is_some());
    assert_eq!(wire.send(1, 0), None);
    assert_eq!(wire.cancel(1, Time::default()).1, [1]);
    assert_eq!(wire.result(1), GoalStatus::STATUS_CANCELED);
    assert_eq!(wire.send(1, 0), None);
    assert_eq!(wire.result(1), GoalStatus::STATUS_CANCELED);
    assert!(!script.has("goal 0"));
    assert_eq!(node.state(), State::Active);
    Ok(())
}

fn a_cancel_picks_goals_by_id_by_stamp_or_all(ros: &mut Ros) -> Result {
    const NONE: i8 = CancelGoal_Response::ERROR_NONE;
    let options = ActionOptions::new("wait").when_busy(WhenBusy::RunBoth);
    let script = Script::serving(options, |_, ctx, request| {
        ctx.create_goal_timer(request.accept(), PATIENCE, |_, _, _| Ok(()))
            .map(drop)
    });
    let (_, remote) = script.start_in(ros, State::Active);
    let (wire, status) = (
        Endpoints::new(ros)?,
        ros.inbox("wait/_action/status".transient_local()),
    );
    let stamps = [1, 2, 3, 4].map(|id| {
        ros.sleep(ms(2));
        wire.send(id, 0).unwrap()
    });
    assert_eq!(
        wire.cancel(9, Time::default()),
        (CancelGoal_Response::ERROR_UNKNOWN_GOAL_ID, vec![])
    );
    assert_eq!(wire.cancel(2, Time::default()), (NONE, vec![2]));
    status.until(|status| listed(status) == [(1, 2), (2, 3), (3, 2), (4, 2)]);
    assert_eq!(wire.cancel(0, stamps[1].clone()), (NONE, vec![1, 2]));
    assert_eq!(wire.cancel(4, stamps[0].clone()), (NONE, vec![1, 4]));
    assert_eq!(wire.cancel(0, Time::default()), (NONE, vec![1, 2, 3, 4]));

    assert!(remote.request(Transition::Deactivate));
    status.until(|status| listed(status) == [(1, 5), (2, 5), (3, 5), (4, 5)]);
    assert_eq!(
        wire.cancel(1, Time::default()),
        (CancelGoal_Response::ERROR_GOAL_TERMINATED, vec![])
    );
    assert_eq!(wire.result(3), GoalStatus::STATUS_CANCELED);
    Ok(())
}

fn a_result_can_be_fetched_again_until_it_expires(ros: &mut Ros) -> Result {
    let options = ActionOptions::new("wait").result_timeout(ms(3000));
    Script::serving(options, count_down_on_a_timer).start_in(ros, State::Active);
    let (wire, status) = (
        Endpoints::new(ros)?,
        ros.inbox("wait/_action/status".transient_local()),
    );
    assert_eq!(wire.result(1), GoalStatus::STATUS_UNKNOWN);
    assert!(wire.send(1, 0).is_some());
    assert_eq!(
        [wire.result(1), wire.result(1)],
        [GoalStatus::STATUS_SUCCEEDED; 2]
    );
    status.until(|status| listed(status) == [(1, GoalStatus::STATUS_SUCCEEDED)]);
    status.until(|status| listed(status).is_empty());
    assert_eq!(wire.result(1), GoalStatus::STATUS_UNKNOWN);
    assert!(wire.send(1, 0).is_some());
    Ok(())
}

#[test]
fn clients_that_vanish_in_the_middle_of_a_goal_harm_nothing() -> Result {
    let domain = Domain::claim();
    let runtime = domain.runtime();
    let script = Script::serving("wait", count_down_on_a_timer);
    let node = runtime.add_node::<crate::scripted::Scripted>(script.options("visited"))?;
    node.request_transition(Transition::Configure).wait()?;
    node.request_transition(Transition::Activate).wait()?;
    for round in 0..20 {
        let visitor = domain.runtime();
        let client = visitor
            .add_plain_node("visitor")?
            .create_action_client("wait")?;
        let goal = start(&client, if round % 2 == 0 { 5 } else { ENDLESS });
        drop(visitor);
        assert!(
            goal.has_ended(),
            "the end of its runtime must not leave a goal's client waiting"
        );
    }
    let client = runtime
        .add_plain_node("stayer")?
        .create_action_client("wait")?;
    assert_eq!(ending(&start(&client, 1)).1, 1);
    assert_eq!(node.state(), State::Active);
    Ok(())
}
