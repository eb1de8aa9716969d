//! Parameters: files, types, changes, the standard services and QoS overrides.

mod changes;
mod files;
mod qos_overrides;
mod services;
mod types;

use rclrs_lifecycle::{
    plain::PlainNode,
    prelude::*,
    rclrs::ServiceIDL,
    ros_env::rcl_interfaces::{msg, srv},
    ParameterStruct,
};

use crate::{
    scripted::{Script, Scripted},
    support::PATIENCE,
};

parameter_enum! {
    enum Feedback {
        Open = "OPEN_LOOP",
        Closed = "CLOSED_LOOP",
    }
}

parameter_struct! {
    #[derive(Debug, PartialEq)]
    struct Limits {
        /// The lowest speed.
        min: f64 = 0.0,
        /// The highest speed,
        /// in m/s.
        #[parameter(range(0.0..=2.0))]
        max: f64 = 0.5,
        #[parameter(range(1..10), read_only)]
        wheels: u32 = 2,
        feedback: Feedback = Feedback::Open,
    }

    fn validate(&self) -> Result<(), String> {
        match self.min <= self.max {
            true => Ok(()),
            false => Err(format!("min {} is above max {}", self.min, self.max)),
        }
    }
}

/// A node that declares [`Limits`] under `limits`, and notes `min..max` when configured and when changed.
fn limited() -> Script {
    let script = Script::default();
    script.on("configure", |script, ctx| {
        let limits = ctx.declare_parameters::<Limits>("limits")?;
        let note =
            move |script: &Script, Limits { min, max, .. }| script.note(format!("{min}..{max}"));
        note(script, limits.get());
        ctx.on_parameter_change(&limits.clone(), move |node, _| {
            note(&node.script, limits.get());
            Ok(())
        })
    });
    script
}

/// What a node that is started with `options` gets when it declares `T`.
fn configured<T: ParameterStruct>(options: NodeOptions) -> Result<T> {
    struct Holder<T>(Parameter<T>);
    impl<T: ParameterStruct> LifecycleNode for Holder<T> {
        fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
            ctx.declare_parameters("").map(Self)
        }
    }
    let mut ros = MockExecutor::new();
    let node = ros.add_node::<Holder<T>>(options)?;
    ros.bring_up(&node)?;
    node.inspect(|node| node.0.get()).wait()
}

/// A file that gives the node `node` these lines, from line 3 on.
fn file(lines: &str) -> String {
    let lines: Vec<_> = lines.lines().collect();
    format!("node:\n  ros__parameters:\n    {}\n", lines.join("\n    "))
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(
    result: Result<T, impl Into<rclrs_lifecycle::Error>>,
    parts: &[&str],
) {
    let error = format!("{:#}", result.map_err(Into::into).unwrap_err());
    for part in parts {
        assert!(error.contains(part), "{part:?} is not in {error:?}");
    }
}

/// A node's parameters, through its services alone.
struct Services(PlainNode, String);

impl Services {
    fn of(node: &NodeHandle<Scripted>, peer: &PlainNode) -> Self {
        Self(peer.clone(), node.fully_qualified_name().into())
    }

    #[track_caller]
    fn call<S: ServiceIDL>(&self, service: &str, request: S::Request) -> S::Response {
        let client = self.0.create_client::<S>(&format!("{}/{service}", self.1));
        client.unwrap().call(request, PATIENCE).wait().unwrap()
    }

    fn get(&self, name: &str) -> ParameterValue {
        let request = srv::GetParameters_Request {
            names: vec![name.into()],
        };
        let mut response = self.call::<srv::GetParameters>("get_parameters", request);
        response.values.remove(0).try_into().unwrap()
    }

    fn set(&self, name: &str, value: impl Into<ParameterValue>) -> Result {
        self.set_each(vec![message(name, value)]).remove(0)
    }

    fn set_each(&self, parameters: Vec<msg::Parameter>) -> Vec<Result> {
        let request = srv::SetParameters_Request { parameters };
        let response = self.call::<srv::SetParameters>("set_parameters", request);
        response.results.into_iter().map(verdict).collect()
    }

    fn set_atomically(&self, parameters: Vec<msg::Parameter>) -> Result {
        let request = srv::SetParametersAtomically_Request { parameters };
        verdict(
            self.call::<srv::SetParametersAtomically>("set_parameters_atomically", request)
                .result,
        )
    }
}

fn message(name: &str, value: impl Into<ParameterValue>) -> msg::Parameter {
    msg::Parameter {
        name: name.into(),
        value: value.into().into(),
    }
}

fn verdict(result: msg::SetParametersResult) -> Result {
    ensure!(result.successful, result.reason);
    Ok(())
}
