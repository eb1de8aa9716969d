//! How a test calls a service and stands in for a server, and what it is told when a call goes unanswered.

use std::{rc::Rc, sync::Arc, time::Duration};

use anyhow::anyhow;
use parking_lot::Mutex;
use rclrs::IntoPrimitiveOptions;
use rosidl_runtime_rs::Service;

use super::{or_fail, topics::states, MockExecutor};
use crate::{
    plain::{PlainNode, Registration},
    service::deep,
    transport::memory::Scheduler,
    CallError, Result,
};

/// Stands in for the server of a service, until it is dropped.
#[must_use = "dropping the server takes it off the graph"]
pub struct MockServer<S: Service> {
    shared: Arc<Mutex<Behaviour<S>>>,
    scheduler: Rc<Scheduler>,
    _registration: Registration,
}

struct Behaviour<S: Service> {
    requests: Vec<S::Request>,
    delay: Option<Duration>,
}

impl<S: Service> MockServer<S> {
    /// Takes the requests that have arrived since the last call, oldest first.
    pub fn take(&self) -> Vec<S::Request> {
        self.scheduler.settle();
        std::mem::take(&mut self.shared.lock().requests)
    }

    /// Sends each later response this long after its request, or never for `None`. At first it is zero.
    pub fn set_delay(&self, delay: impl Into<Option<Duration>>) {
        self.shared.lock().delay = delay.into();
    }
}

/// What the graph has to say about a service that nothing serves with the caller's type.
fn alternatives(tester: &PlainNode, service: &str) -> String {
    let graph = tester.graph();
    let is_standard = |types: &[String]| {
        types
            .iter()
            .all(|name| name.starts_with("lifecycle_msgs/") || name.starts_with("rcl_interfaces/"))
    };
    let mut others = Vec::new();
    for node in graph.nodes().unwrap_or_default() {
        for (name, types) in graph.services_of(&node).unwrap_or_default() {
            if name == service {
                return format!(
                    "{node} serves {service} with another type, {}",
                    types.join(", ")
                );
            }
            others.extend((!is_standard(&types)).then_some(name));
        }
    }
    match others.is_empty() {
        true => format!("nothing serves {service}"),
        false => format!("nothing serves {service}; served: {}", others.join(", ")),
    }
}

impl MockExecutor {
    /// Calls a service and returns its response. Time passes only if the handler itself waits.
    ///
    /// # Errors
    /// If nothing serves it with this type, or no response comes. The error says which, and gives the
    /// states of the nodes.
    pub fn call<'a, S: Service>(
        &mut self,
        options: impl IntoPrimitiveOptions<'a>,
        request: S::Request,
    ) -> Result<S::Response> {
        self.run();
        let client = self.tester.create_client::<S>(options)?;
        let service = client.service();
        let outcome = client.is_ready().then(|| {
            let mut response = client.call(request, Duration::MAX);
            self.run();
            response.try_take()
        });
        let problem = match outcome {
            Some(Some(outcome)) => return outcome.map_err(CallError::into),
            Some(None) => format!("{service} got the request and sent no response"),
            None => alternatives(&self.tester, service),
        };
        Err(anyhow!("{problem}{}", states(&self.host)))
    }

    /// Answers a service with what `handler` returns, and records the requests.
    ///
    /// # Panics
    /// If the service name is not valid.
    #[track_caller]
    pub fn serve<'a, S: Service>(
        &mut self,
        options: impl IntoPrimitiveOptions<'a>,
        mut handler: impl FnMut(S::Request) -> S::Response + Send + 'static,
    ) -> MockServer<S> {
        let shared = Arc::new(Mutex::new(Behaviour::<S> {
            requests: Vec::new(),
            delay: Some(Duration::ZERO),
        }));
        let (behaviour, lane) = (Arc::clone(&shared), self.tester.lane.clone());
        let registration = self.tester.create_service::<S>(
            deep(options.into_primitive_options()),
            move |request, responder| {
                behaviour.lock().requests.push(request.clone());
                let (response, delay) = (handler(request), behaviour.lock().delay);
                if let Some(delay) = delay {
                    lane.post_at(lane.platform().deadline(delay), move || {
                        responder.respond(response)
                    })
                    .detach();
                }
            },
        );
        MockServer {
            shared,
            scheduler: Rc::clone(&self.scheduler),
            _registration: or_fail(registration),
        }
    }
}
