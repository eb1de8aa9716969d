//! The six standard parameter services, and `/parameter_events`.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rclrs::IntoPrimitiveOptions;
use ros_env::rcl_interfaces::{msg, srv};
use rosidl_runtime_rs::Service;

use super::{change::Values, context::Verdict, wire, ParameterError, ParameterStore};
use crate::{
    plain::{PlainNode, Registration},
    time::to_stamp,
    Clock, LifecycleNode, NodeHandle, Result,
};

/// The depth that rmw gives the services and the topic. Also how many requests may wait for a busy node.
const DEPTH: u32 = 1000;

pub(super) type Reply = Box<dyn FnOnce(Verdict) + Send>;

/// Keeps a [`PlainNode`]'s parameter services in the graph.
#[must_use = "dropping it ends the services"]
pub struct ParameterServices {
    _registrations: Vec<Registration>,
}

impl ParameterServices {
    /// Reads are answered on the io thread alone. A change visits the node's thread on its way.
    pub(crate) fn of_managed<N: LifecycleNode>(node: NodeHandle<N>, clock: Clock) -> Result<Self> {
        let io = node.control.lanes.io.clone();
        serve(
            &io,
            move || clock.now(),
            move |values, reply| node.post_change(values, reply),
        )
    }
}

/// `now` stamps the events. `change` makes one atomic change, and may reply later from any thread.
pub(super) fn serve(
    node: &PlainNode,
    now: impl Fn() -> Duration + Send + 'static,
    change: impl Fn(Values, Reply) + Send + Sync + 'static,
) -> Result<ParameterServices> {
    let change = Arc::new(change);
    let registrations = vec![
        publish_events(node, now)?,
        serve_reads::<srv::GetParameters>(node, "~/get_parameters", |store, request| {
            let values = request.names.iter().map(|name| store.get(name).into());
            srv::GetParameters_Response {
                values: values.collect(),
            }
        })?,
        serve_reads::<srv::GetParameterTypes>(node, "~/get_parameter_types", |store, request| {
            let types = request.names.iter().map(|name| store.kind(name) as u8);
            srv::GetParameterTypes_Response {
                types: types.collect(),
            }
        })?,
        serve_reads::<srv::DescribeParameters>(node, "~/describe_parameters", |store, request| {
            let descriptors = request
                .names
                .into_iter()
                .map(|name| wire::describe(store, name));
            srv::DescribeParameters_Response {
                descriptors: descriptors.collect(),
            }
        })?,
        serve_reads::<srv::ListParameters>(node, "~/list_parameters", |store, request| {
            let result = listing(&store.list(&request.prefixes, request.depth));
            srv::ListParameters_Response { result }
        })?,
        serve_changes::<srv::SetParameters>(
            node,
            "~/set_parameters",
            change.clone(),
            |request| {
                request
                    .parameters
                    .into_iter()
                    .map(|one| vec![one])
                    .collect()
            },
            |results| srv::SetParameters_Response { results },
        )?,
        serve_changes::<srv::SetParametersAtomically>(
            node,
            "~/set_parameters_atomically",
            change,
            |request| vec![request.parameters],
            |mut results| srv::SetParametersAtomically_Response {
                result: results.pop().unwrap_or_default(),
            },
        )?,
    ];
    Ok(ParameterServices {
        _registrations: registrations,
    })
}

fn listing(names: &[&str]) -> msg::ListParametersResult {
    let mut seen = HashSet::new();
    let prefixes = names
        .iter()
        .filter_map(|name| Some(name.rsplit_once('.')?.0));
    msg::ListParametersResult {
        names: names.iter().copied().map(str::to_owned).collect(),
        prefixes: prefixes
            .filter(|&prefix| seen.insert(prefix))
            .map(str::to_owned)
            .collect(),
    }
}

fn serve_reads<S: Service>(
    node: &PlainNode,
    name: &str,
    answer: fn(&ParameterStore, S::Request) -> S::Response,
) -> Result<Registration> {
    let own = node.clone();
    node.create_service::<S>(name.keep_last(DEPTH), move |request, responder| {
        let response = answer(&own.parameters().lock(), request);
        responder.respond(response);
    })
}

/// Serves requests that `split` into atomic changes, and answers each when its last change is decided.
fn serve_changes<S: Service>(
    node: &PlainNode,
    name: &str,
    change: Arc<dyn Fn(Values, Reply) + Send + Sync>,
    split: fn(S::Request) -> Vec<Vec<msg::Parameter>>,
    join: fn(Vec<msg::SetParametersResult>) -> S::Response,
) -> Result<Registration> {
    let (lane, waiting) = (node.lane.clone(), Arc::new(()));
    node.create_service::<S>(name.keep_last(DEPTH), move |request, responder| {
        let changes = split(request);
        let is_flooded = Arc::strong_count(&waiting) > DEPTH as usize;
        let (lane, place) = (lane.clone(), Arc::clone(&waiting));
        let answer = Arc::new(Answer {
            results: Mutex::new(vec![
                wire::result(Err(ParameterError::refused(
                    "the node has ended"
                )));
                changes.len()
            ]),
            // Not from the node's thread, which a vanished client could hold up.
            send: Mutex::new(Some(Box::new(move |results| {
                lane.post(move || responder.respond(join(results)));
                drop(place);
            }))),
        });
        for (index, parameters) in changes.into_iter().enumerate() {
            let answer = Arc::clone(&answer);
            let reply = move |verdict| answer.results.lock()[index] = wire::result(verdict);
            match parameters.into_iter().map(wire::named_value).collect() {
                _ if is_flooded => reply(Err(ParameterError::refused(format_args!(
                    "{DEPTH} requests are waiting for the node already"
                )))),
                Ok(values) => change(values, Box::new(reply)),
                Err(malformed) => reply(Err(malformed)),
            }
        }
    })
}

type SendResults = Box<dyn FnOnce(Vec<msg::SetParametersResult>) + Send>;

/// The results of one request, which are sent when no change holds them any more.
struct Answer {
    results: Mutex<Vec<msg::SetParametersResult>>,
    send: Mutex<Option<SendResults>>,
}

impl Drop for Answer {
    fn drop(&mut self) {
        if let Some(send) = self.send.get_mut().take() {
            send(std::mem::take(self.results.get_mut()));
        }
    }
}

fn publish_events(
    node: &PlainNode,
    now: impl Fn() -> Duration + Send + 'static,
) -> Result<Registration> {
    let publisher =
        node.create_publisher::<msg::ParameterEvent>("/parameter_events".keep_last(DEPTH))?;
    let own = node.clone();
    node.lane.register(|wake| {
        node.parameters().lock().record_events(wake);
        Ok(move || {
            let events = own.parameters().lock().take_events();
            for event in events
                .into_iter()
                .filter(|_| publisher.subscription_count() > 0)
            {
                let message = wire::event(event, own.fully_qualified_name(), to_stamp(now()));
                if let Err(error) = publisher.publish(message) {
                    own.logger().error(format_args!("{error:#}"));
                }
            }
            false
        })
    })
}
