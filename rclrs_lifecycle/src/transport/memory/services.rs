//! Services in memory.

use std::{
    any::TypeId,
    collections::VecDeque,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use rosidl_runtime_rs::{RmwMessage, RmwServiceRequest, Service};

use super::{read, MemoryNode, Sample, World};
use crate::{
    qos,
    transport::{Address, Caller, Respond, Server, Wake},
    Result,
};

/// Numbered requests or responses that wait to be taken.
struct Queue<T> {
    items: Mutex<VecDeque<T>>,
    depth: usize,
    wake: Wake,
}

impl<T> Queue<T> {
    fn new(at: &Address, wake: Wake) -> Self {
        Self {
            items: Mutex::default(),
            depth: qos::depth(&at.qos),
            wake,
        }
    }

    fn push(&self, item: T) {
        qos::push_within(&mut self.items.lock(), self.depth, item);
        (self.wake)();
    }
}

type Responses = Queue<(i64, Arc<dyn Sample>)>;

struct Request {
    sequence: i64,
    body: Arc<dyn Sample>,
    client: Weak<Responses>,
}

pub(super) struct ServerQueue {
    pub(super) node: Arc<str>,
    pub(super) type_name: &'static str,
    rmw_type: TypeId,
    requests: Queue<Request>,
}

/// A client, as the graph lists it.
pub(super) struct ClientEntry {
    pub(super) node: Arc<str>,
    pub(super) service: String,
    pub(super) type_name: &'static str,
}

fn type_name<S: Service>() -> &'static str {
    RmwServiceRequest::<S>::TYPE_NAME
        .trim_end_matches("Request")
        .trim_end_matches('_')
}

struct MemoryServer {
    world: Arc<World>,
    name: String,
    queue: Arc<ServerQueue>,
}

struct MemoryCaller {
    id: u64,
    world: Arc<World>,
    name: String,
    rmw_type: TypeId,
    sent: i64,
    responses: Arc<Responses>,
}

impl MemoryNode {
    pub(in crate::transport) fn server<S: Service>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Box<dyn Server<S>> {
        let queue = Arc::new(ServerQueue {
            node: Arc::clone(&self.name),
            type_name: type_name::<S>(),
            rmw_type: TypeId::of::<RmwServiceRequest<S>>(),
            requests: Queue::new(at, wake),
        });
        self.world
            .services
            .lock()
            .entry(at.resolved.clone())
            .or_default()
            .push(Arc::clone(&queue));
        self.world.graph_changes.announce();
        Box::new(MemoryServer {
            world: Arc::clone(&self.world),
            name: at.resolved.clone(),
            queue,
        })
    }

    pub(in crate::transport) fn caller<S: Service>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Box<dyn Caller<S>> {
        let id = self.world.next_id();
        let entry = ClientEntry {
            node: Arc::clone(&self.name),
            service: at.resolved.clone(),
            type_name: type_name::<S>(),
        };
        self.world.clients.lock().insert(id, entry);
        self.world.graph_changes.announce();
        Box::new(MemoryCaller {
            id,
            world: Arc::clone(&self.world),
            name: at.resolved.clone(),
            rmw_type: TypeId::of::<RmwServiceRequest<S>>(),
            sent: 0,
            responses: Arc::new(Queue::new(at, wake)),
        })
    }
}

impl Drop for MemoryServer {
    fn drop(&mut self) {
        if let Some(servers) = self.world.services.lock().get_mut(&self.name) {
            servers.retain(|server| !Arc::ptr_eq(server, &self.queue));
        }
        self.world.graph_changes.announce();
    }
}

impl<S: Service> Server<S> for MemoryServer {
    fn take(&mut self) -> Option<(S::Request, Respond<S>)> {
        let Request {
            sequence,
            body,
            client,
        } = self.queue.requests.items.lock().pop_front()?;
        let server = Arc::downgrade(&self.queue);
        let respond = move |response: S::Response| {
            if let (Some(_), Some(client)) = (server.upgrade(), client.upgrade()) {
                client.push((sequence, Arc::new(response)));
            }
        };
        Some((read(&*body)?, Box::new(respond)))
    }
}

impl Drop for MemoryCaller {
    fn drop(&mut self) {
        self.world.clients.lock().remove(&self.id);
        self.world.graph_changes.announce();
    }
}

impl MemoryCaller {
    fn servers(&self) -> Vec<Arc<ServerQueue>> {
        let services = self.world.services.lock();
        let servers = services.get(&self.name).into_iter().flatten();
        servers
            .filter(|server| server.rmw_type == self.rmw_type)
            .cloned()
            .collect()
    }
}

impl<S: Service> Caller<S> for MemoryCaller {
    fn is_ready(&self) -> bool {
        !self.servers().is_empty()
    }

    fn send(&mut self, request: S::Request) -> Result<i64> {
        self.sent += 1;
        let body: Arc<dyn Sample> = Arc::new(request);
        for server in self.servers() {
            let client = Arc::downgrade(&self.responses);
            server.requests.push(Request {
                sequence: self.sent,
                body: Arc::clone(&body),
                client,
            });
        }
        Ok(self.sent)
    }

    fn take(&mut self) -> Option<(i64, S::Response)> {
        let (sequence, body) = self.responses.items.lock().pop_front()?;
        Some((sequence, read(&*body)?))
    }
}
