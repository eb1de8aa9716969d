//! What tools see: lists, descriptions and events.

use rclrs_lifecycle::{
    prelude::*,
    ros_env::rcl_interfaces::{msg, srv},
};

use super::{assert_says, limited, message, Services};
use crate::{
    ros::Ros,
    scripted::Script,
    support::{ms, PATIENCE},
};

on_both![
    a_list_follows_prefixes_and_depth_as_in_rclcpp,
    a_description_gives_type_text_and_constraints,
    events_tell_of_declarations_changes_and_cleanup,
    a_plain_node_serves_its_parameters_when_asked_to,
    thousands_of_parameters_are_listed_and_set_in_one_request,
];

fn list(services: &Services, prefixes: &[&str], depth: u64) -> msg::ListParametersResult {
    let prefixes = prefixes.iter().map(ToString::to_string).collect();
    let request = srv::ListParameters_Request { prefixes, depth };
    services
        .call::<srv::ListParameters>("list_parameters", request)
        .result
}

fn a_list_follows_prefixes_and_depth_as_in_rclcpp(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let names = ["a", "a.x", "a.b.x", "a.b.y", "ab.x"];
        names
            .into_iter()
            .try_for_each(|name| ctx.declare_parameter(name, 0).map(drop))
    });
    let (node, _) = script.start_in(ros, State::Inactive);
    let services = Services::of(&node, &ros.peer);
    let all = list(&services, &["a"], 0);
    assert_eq!(all.names, ["a", "a.b.x", "a.b.y", "a.x"]);
    assert_eq!(all.prefixes, ["a.b", "a"]);
    assert_eq!(list(&services, &["a", "ab"], 1).names, ["a", "a.x", "ab.x"]);
    assert_eq!(list(&services, &[], 1).names[..2], ["a", "autostart_node"]);
    Ok(())
}

fn a_description_gives_type_text_and_constraints(ros: &mut Ros) -> Result {
    let (node, _) = limited().start_in(ros, State::Inactive);
    let services = Services::of(&node, &ros.peer);
    let names = ["limits.max", "limits.wheels", "limits.feedback", "nothing"];
    let names = names.map(String::from).to_vec();
    let request = srv::GetParameterTypes_Request {
        names: names.clone(),
    };
    let types = services.call::<srv::GetParameterTypes>("get_parameter_types", request);
    assert_eq!(types.types, [3, 2, 4, 0]);

    let request = srv::DescribeParameters_Request { names };
    let described = services.call::<srv::DescribeParameters>("describe_parameters", request);
    let [max, wheels, feedback, nothing] = &described.descriptors[..] else {
        bail!("{described:?}");
    };
    assert_eq!(max.description, "The highest speed, in m/s.");
    let (speeds, counts) = (&max.floating_point_range[0], &wheels.integer_range[0]);
    assert_eq!(
        (speeds.from_value, speeds.to_value, max.read_only),
        (0.0, 2.0, false)
    );
    assert_eq!(
        (counts.from_value, counts.to_value, wheels.read_only),
        (1, 9, true)
    );
    assert!(feedback.additional_constraints.contains("CLOSED_LOOP"));
    assert_eq!((nothing.name.as_str(), nothing.type_), ("nothing", 0));
    Ok(())
}

fn events_tell_of_declarations_changes_and_cleanup(ros: &mut Ros) -> Result {
    let events = ros.inbox::<msg::ParameterEvent>("/parameter_events");
    let (node, remote) = limited().start_in(ros, State::Unconfigured);
    // Events are volatile, so repeat one until the two ends have met.
    ros.expect("events arrive", || {
        node.set_parameter("stall_timeout", 5.0).wait().unwrap();
        !events.peek().is_empty()
    });
    node.set_parameter("limits.min", 0.25).wait()?;
    events.until(|event| event.new_parameters == [message("limits.min", 0.25)]);

    remote.walk_to(State::Inactive);
    assert!(node.set_parameter("limits.max", 7.0).wait().is_err());
    node.set_parameter("limits.max", 1).wait()?;
    remote.walk_to(State::Unconfigured);
    let [declared, changed, deleted] = &events.next(3)[..] else {
        unreachable!()
    };
    assert_eq!(declared.new_parameters.len(), 4);
    assert_eq!(declared.new_parameters[0], message("limits.min", 0.25));
    assert_eq!(changed.changed_parameters, [message("limits.max", 1.0)]);
    assert_eq!(changed.node, node.fully_qualified_name());
    assert!(changed.stamp.sec > 0);
    assert_eq!(deleted.deleted_parameters.len(), 4);
    Ok(())
}

fn a_plain_node_serves_its_parameters_when_asked_to(ros: &mut Ros) -> Result {
    let rate = ros.peer.declare_parameter("rate".positive(), 1.0)?;
    let _served = ros.peer.serve_parameters()?;
    let services = Services(ros.peer.clone(), "peer".into());
    services.set("rate", 2)?;
    assert_says(services.set("rate", 0), &["above 0"]);
    assert_says(services.set("rat", 1), &["not declared"]);
    assert_eq!((rate.get(), services.get("rate")), (2.0, 2.0.into()));
    Ok(())
}

fn thousands_of_parameters_are_listed_and_set_in_one_request(ros: &mut Ros) -> Result {
    let names = || (0..2000).map(|n| format!("many.p{n}"));
    let script = Script::default();
    script.on("configure", move |_, ctx| {
        names().try_for_each(|name| ctx.declare_parameter(&name, 0).map(drop))
    });
    let (node, _) = script.start_in(ros, State::Active);
    let services = Services::of(&node, &ros.peer);
    assert_eq!(list(&services, &["many"], 0).names.len(), 2000);
    let results = services.set_each(names().map(|name| message(&name, 1)).collect());
    assert_eq!(results.iter().flatten().count(), 2000);
    assert!(names().all(|name| node.get_parameter(&name) == 1.into()));
    Ok(())
}

#[test]
fn a_flood_of_changes_to_a_busy_node_is_refused_past_a_limit() -> Result {
    let (mut ros, script) = (Ros::mock(), limited());
    let (_, remote) = script.start_in(&mut ros, State::Inactive);
    let client = ros
        .peer
        .create_client::<srv::SetParameters>("node/set_parameters")?;
    script.on("activate", move |_, ctx| {
        let parameters = vec![message("limits.max", 1.0)];
        let call = || {
            client.call(
                srv::SetParameters_Request {
                    parameters: parameters.clone(),
                },
                PATIENCE,
            )
        };
        for _ in 0..1000 {
            drop(call());
            ctx.sleep_steady(ms(1))?;
        }
        assert!(call().wait()?.results[0]
            .reason
            .contains("1000 requests are waiting"));
        Ok(())
    });
    remote.walk_to(State::Active);
    Ok(())
}
