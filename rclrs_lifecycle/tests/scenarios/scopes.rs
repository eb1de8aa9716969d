//! What a hook creates leaves the graph by itself, and names resolve as in rcl.

use rclrs_lifecycle::prelude::*;

use crate::{
    gates::Lent,
    ros::Ros,
    scripted::{text, texts, Script, Scripted, Text},
    support::ms,
};

on_both![
    entities_leave_the_graph_with_their_scope,
    a_failed_configure_leaves_nothing_behind,
    a_quick_reconfigure_shows_neither_a_duplicate_nor_an_old_latched_sample,
    an_entity_can_destroy_itself,
    bad_input_fails_configure_and_names_the_cause,
    a_bad_node_name_or_setting_is_refused,
    names_namespaces_and_remaps_resolve_as_in_rcl,
    a_resource_outlives_cleanup,
];

/// Holds on to its publisher, so that only the end of the scope can remove it.
fn create_pair(ctx: &mut Context<Scripted>, topic: &str) -> Result {
    std::mem::forget(ctx.create_publisher::<Text>(topic)?);
    ctx.create_subscription(topic, Scripted::note_text)
        .map(drop)
}

fn entities_leave_the_graph_with_their_scope(ros: &mut Ros) -> Result {
    let script = Script::default();
    script
        .on("configure", |_, ctx| create_pair(ctx, "configured"))
        .on("activate", |_, ctx| create_pair(ctx, "activated"));
    let (node, remote) = script.start_in(ros, State::Unconfigured);
    let expect = |counts: [usize; 3]| {
        let seen = || ["configured", "activated", "running"].map(|topic| ros.endpoints(topic));
        ros.expect(&format!("the graph has {counts:?}"), || {
            seen() == counts.map(|count| (count, count))
        });
    };
    for _ in 0..2 {
        remote.walk_to(State::Active);
        node.call(|_, ctx| create_pair(ctx, "running")).wait()?;
        expect([1, 1, 1]);
        remote.walk_to(State::Inactive);
        expect([1, 0, 0]);
    }
    remote.walk_to(State::Unconfigured);
    expect([0, 0, 0]);
    Ok(())
}

fn a_failed_configure_leaves_nothing_behind(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |script, ctx| {
        create_pair(ctx, "half_built")?;
        ctx.create_timer(ms(1).ungated(), |node, ctx| {
            node.note_text(ctx, text("leftover"))
        })
        .and_then(|timer| {
            if script.has("fixed") {
                Ok(timer)
            } else {
                Err(anyhow!("bad parameter"))
            }
        })
        .map(|timer| ctx.destroy_timer(timer))
    });
    let (_, remote) = script.start_in(ros, State::Unconfigured);
    for _ in 0..20 {
        assert!(!remote.request(Transition::Configure));
    }
    ros.expect("all has left the graph", || {
        ros.endpoints("half_built") == (0, 0)
    });
    script.note("fixed");
    remote.walk_to(State::Active);
    ros.expect("the new endpoints are discovered", || {
        ros.endpoints("half_built") == (1, 1)
    });
    ros.settle();
    assert_eq!(
        (ros.endpoints("half_built"), script.has("leftover")),
        ((1, 1), false)
    );
    Ok(())
}

fn a_quick_reconfigure_shows_neither_a_duplicate_nor_an_old_latched_sample(
    ros: &mut Ros,
) -> Result {
    for (name, options) in [
        ("volatile", "volatile".keep_last(1)),
        ("latched", "latched".keep_last(1).transient_local()),
    ] {
        let script = Script::default();
        let out = Lent::by(&script, "configure", options);
        script.on("deactivate", move |_, _| out.say("old").map(drop));
        let (node, remote) = script.start_with(ros, script.options(name), State::Active);
        remote.walk_to(State::Unconfigured);
        remote.walk_to(State::Active);
        let topic = ros.peer.resolve_topic(name)?;
        assert_eq!(
            node.call(move |_, ctx| ctx.graph().publishers(&topic))
                .wait()?
                .len(),
            1
        );
        assert_eq!(ros.inbox::<Text>(options).take_settled(), []);
    }
    Ok(())
}

fn an_entity_can_destroy_itself(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |_, ctx| {
        let own = std::rc::Rc::new(std::cell::Cell::new(None));
        let known = std::rc::Rc::clone(&own);
        own.set(Some(ctx.create_subscription(
            "input",
            move |node, ctx, message| {
                ctx.destroy_subscription(known.get().unwrap());
                node.note_text(ctx, message)
            },
        )?));
        Ok(())
    });
    script.start_in(ros, State::Active);
    let input = ros.matched_publisher("input");
    ["first", "second"]
        .into_iter()
        .try_for_each(|words| input.publish(text(words)))?;
    ros.expect("the subscription has left", || {
        input.subscription_count() == 0
    });
    assert_eq!(script.journal(), ["first"]);
    Ok(())
}

fn bad_input_fails_configure_and_names_the_cause(ros: &mut Ros) -> Result {
    let script = Script::default();
    let (node, _) = script.start_in(ros, State::Unconfigured);
    let expect_failure = |cause: &str| {
        let error = node
            .request_transition(Transition::Configure)
            .wait()
            .unwrap_err();
        assert!(
            error.state == State::Unconfigured && error.failure.reason.contains(cause),
            "{error}"
        );
    };
    let long = "x".repeat(300);
    for (topic, cause) in [
        ("", "it is empty"),
        ("cmd vel", "it contains ' '"),
        ("cmd-vel", "it contains '-'"),
        ("a\0b", r"it contains '\0'"),
        ("größe", "it contains 'ö'"),
        ("2d_map", "starts with a digit"),
        ("a//b", "two slashes"),
        ("scan/", "ends with"),
        ("/", "ends with"),
        ("~scan", "must be followed by"),
        ("{unknown}", "it contains '{'"),
        (&long, "longer than 247"),
    ] {
        let (published, subscribed) = (topic.to_owned(), topic.to_owned());
        script.on("configure", move |_, ctx| {
            ctx.create_publisher::<Text>(&published).map(drop)
        });
        expect_failure(cause);
        script.on("configure", move |_, ctx| {
            ctx.create_subscription(&subscribed, Scripted::note_text)
                .map(drop)
        });
        expect_failure(&format!("{topic:?} is not a valid topic name"));
    }
    script.on("configure", |_, ctx| {
        ctx.create_timer(ms(0), |_, _| Ok(())).map(drop)
    });
    expect_failure("period must be longer than zero");
    script.on("configure", |_, ctx| {
        ctx.create_publisher::<Text>("out".keep_last(0)).map(drop)
    });
    expect_failure("queue depth of 0");
    #[cfg(not(ros_distro = "humble"))]
    {
        let undecided =
            "map".durability(rclrs_lifecycle::rclrs::QoSDurabilityPolicy::BestAvailable);
        script.on("configure", move |_, ctx| {
            ctx.create_subscription(undecided, Scripted::note_text)
                .map(drop)
        });
        expect_failure("must be volatile or transient local");
    }
    script.on("configure", |_, ctx| ctx.resource::<u32>().map(drop));
    expect_failure("the node was given no u32");
    Ok(())
}

fn a_bad_node_name_or_setting_is_refused(ros: &mut Ros) -> Result {
    let script = Script::default();
    ros.add_node::<Scripted>(script.options("twin"))?;
    for (options, cause) in [
        (
            script.options("my node"),
            "\"my node\" is not a valid node name",
        ),
        (script.options("twin"), "already has a node named"),
        (
            script.options("node").remap("__ns", "/1st"),
            "\"/1st\" is not a valid namespace",
        ),
        (
            script
                .options("node")
                .arguments(["--ros-args", "-r", "nonsense"]),
            "has no \":=\"",
        ),
        (
            script.options("node").parameter("stall_timeout", -1.0),
            "stall_timeout",
        ),
        (
            script.options("node").parameter("autostart_node", 3),
            "autostart_node",
        ),
    ] {
        let error = format!("{:#}", ros.add_node::<Scripted>(options).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
    // Until the peer has discovered this one, it could not have seen a ghost either.
    ros.start::<Scripted>(script.options("witness"));
    ros.settle();
    let ghost = format!("{}/node", ros.namespace);
    ros.expect("no node that failed to start is in the graph", || {
        !ros.peer.graph().nodes().unwrap().contains(&ghost)
    });
    Ok(())
}

/// On DDS rcl does the resolving, so this also checks the mock's rules against rcl's.
fn names_namespaces_and_remaps_resolve_as_in_rcl(ros: &mut Ros) -> Result {
    const TOPICS: [(&str, &str); 8] = [
        ("plain", "/robot/plain"),
        ("/absolute", "/absolute"),
        ("~/private", "/robot/renamed/private"),
        ("{node}/substituted", "/robot/renamed/substituted"),
        ("cmd_vel", "/robot/wheels/cmd_vel"),
        ("/robot/scan", "/robot/renamed/scan"),
        ("only_services", "/robot/only_services"),
        ("other_node", "/robot/other_node"),
    ];
    let rules = [
        "__node:=renamed",
        "renamed:__ns:=/robot",
        "cmd_vel:=wheels/cmd_vel",
        "cmd_vel:=second_rule",
        "renamed:rostopic://scan:=~/scan",
        "rosservice://only_services:=wrong",
        "original:other_node:=wrong",
    ];
    let script = Script::default();
    script.on("activate", |script, ctx| {
        for (given, _) in TOPICS {
            let publisher = ctx.create_publisher::<Text>(given.transient_local())?;
            publisher.publish(text(given))?;
            script.note(publisher.topic());
            std::mem::forget(publisher);
        }
        Ok(())
    });
    let arguments = rules
        .into_iter()
        .flat_map(|rule| ["--ros-args", "-r", rule]);
    let (node, remote) = script.start_with(
        ros,
        script.options("original").arguments(arguments),
        State::Inactive,
    );
    assert_eq!(node.fully_qualified_name(), "/robot/renamed");
    remote.walk_to(State::Active);
    for (given, resolved) in TOPICS {
        assert!(
            script.has(resolved),
            "{given} is not {resolved}: {:?}",
            script.journal()
        );
        assert_eq!(
            texts(ros.inbox(resolved.transient_local()).next(1)),
            [given]
        );
    }
    Ok(())
}

fn a_resource_outlives_cleanup(ros: &mut Ros) -> Result {
    let script = Script::default();
    script.on("configure", |script, ctx| {
        let opened = ctx.resource::<u32>()?;
        *opened += 1;
        script.note(opened.to_string());
        Ok(())
    });
    let (_, remote) = script.start_with(
        ros,
        script.options("node").resource(40_u32),
        State::Inactive,
    );
    remote.walk_to(State::Unconfigured);
    remote.walk_to(State::Inactive);
    assert!(script.has("42"));
    Ok(())
}
