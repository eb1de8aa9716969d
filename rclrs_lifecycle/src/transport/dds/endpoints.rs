//! Publishers, subscriptions, services and clients on rcl.

use std::{
    borrow::Cow,
    ffi::c_void,
    ptr,
    sync::{
        atomic::{AtomicUsize, Ordering},
        Arc,
    },
};

use rclrs::{IntoPrimitiveOptions, RclrsError};
use rosidl_runtime_rs::{Message, RmwServiceResponse, Service};

use super::{adopt::adopt, rcl, Dds, DdsNode};
use crate::{
    logger::Logger,
    transport::{Address, Caller, PublisherId, Reader, Respond, Server, Wake, Writer},
    Result,
};

/// Each try waits up to 100 ms for the client to be discovered.
const REPLY_TRIES: u32 = 20;
/// More replies than this, all waiting for another try, mean clients that come and go for good.
const MOST_WAITING_REPLIES: usize = 8;

struct Arrivals {
    /// Samples that the middleware has announced and we have not yet tried to take.
    announced: AtomicUsize,
    wake: Wake,
}

unsafe extern "C" fn on_arrival(arrivals: *const c_void, count: usize) {
    // SAFETY: this is the pointer that `Listening::new` registered, and `Listening` replaces the
    // listener, under the lock that the middleware holds for each call, before it frees the `Arrivals`.
    let arrivals = unsafe { &*arrivals.cast::<Arrivals>() };
    arrivals.announced.fetch_add(count, Ordering::AcqRel);
    (arrivals.wake)();
}

/// Takes the place of a listener that has ended. With none at all, a request that is just arriving
/// would call a null pointer: see `ServiceListener::on_data_available` in rmw_fastrtps.
extern "C" fn ignore_arrival(_: *const c_void, _: usize) {}

/// An rclrs entity `E`, its rcl handle and our listener on it.
struct Listening<E> {
    entity: E,
    handle: *const c_void,
    set_listener: rcl::SetListener,
    arrivals: Arc<Arrivals>,
    name: String,
    logger: Logger,
}

// SAFETY: the handle points into a heap block that `entity` keeps alive, and rcl handles are not tied to a thread.
unsafe impl<E: Send> Send for Listening<E> {}
// SAFETY: the only call made from several threads is `rcl_send_response`, which rcl allows beside
// itself. Beside a take, of which each entity has one at a time, both only read the handle, and what
// they share in the middleware is locked.
unsafe impl<E: Sync> Sync for Listening<E> {}

impl<E> Listening<E> {
    fn new(
        node: &DdsNode,
        at: &Address,
        wake: Wake,
        set_listener: rcl::SetListener,
        create: impl FnOnce() -> Result<E, RclrsError>,
    ) -> Result<Self> {
        let (entity, handle) = adopt(&node.node, create)?;
        let arrivals = Arc::new(Arrivals {
            announced: AtomicUsize::new(0),
            wake,
        });
        let logger = Logger::new(node.log_sink(), &node.dds.platform);
        let listening = Self {
            entity,
            handle,
            set_listener,
            arrivals,
            name: at.resolved.clone(),
            logger,
        };
        // SAFETY: `set_listener` is the function for this kind of handle, and `drop` replaces the listener.
        rcl::check(unsafe {
            set_listener(
                handle,
                Some(on_arrival),
                Arc::as_ptr(&listening.arrivals).cast(),
            )
        })?;
        Ok(listening)
    }

    /// Takes the next sample with `take`, which is given an initialized message to fill.
    ///
    /// One miss does not show that the queue is empty: a client also receives, and discards one at a
    /// time, the replies meant for other clients.
    fn take<T: Message>(&self, mut take: impl FnMut(*mut c_void) -> i32) -> Option<T> {
        let mut message = T::RmwMsg::default();
        loop {
            let announced =
                self.arrivals
                    .announced
                    .fetch_update(Ordering::AcqRel, Ordering::Acquire, |n| n.checked_sub(1));
            let code = take(ptr::from_mut(&mut message).cast());
            if !rcl::NOTHING_TO_TAKE.contains(&code) {
                match rcl::check(code) {
                    Ok(()) => return Some(T::from_rmw_message(message)),
                    Err(error) => self
                        .logger
                        .error(format_args!("cannot read from {}: {error}", self.name)),
                }
            }
            announced.ok().filter(|&count| count > 1)?;
        }
    }
}

impl<E> Drop for Listening<E> {
    fn drop(&mut self) {
        // SAFETY: `entity` is still alive, so the handle is valid, and the new listener reads nothing.
        unsafe { (self.set_listener)(self.handle, Some(ignore_arrival), ptr::null()) };
    }
}

impl DdsNode {
    pub(in crate::transport) fn writer<T: Message>(
        &self,
        at: &Address,
    ) -> Result<Box<dyn Writer<T>>> {
        Ok(Box::new(
            self.node.create_publisher::<T>(at.given.qos(at.qos))?,
        ))
    }

    pub(in crate::transport) fn reader<T: Message>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Result<Box<dyn Reader<T>>> {
        let create = || {
            self.node
                .create_subscription::<T, _>(at.given.qos(at.qos), |_: T| {})
        };
        Ok(Box::new(Listening::new(
            self,
            at,
            wake,
            rcl::rcl_subscription_set_on_new_message_callback,
            create,
        )?))
    }

    pub(in crate::transport) fn server<S: Service>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Result<Box<dyn Server<S>>> {
        let create = || {
            self.node
                .create_service::<S, _>(at.given.qos(at.qos), |_: S::Request| {
                    S::Response::default()
                })
        };
        let service = Listening::new(
            self,
            at,
            wake,
            rcl::rcl_service_set_on_new_request_callback,
            create,
        )?;
        Ok(Box::new(Arc::new(DdsServer {
            service,
            dds: Arc::clone(&self.dds),
            waiting_replies: AtomicUsize::new(0),
        })))
    }

    pub(in crate::transport) fn caller<S: Service>(
        &self,
        at: &Address,
        wake: Wake,
    ) -> Result<Box<dyn Caller<S>>> {
        let create = || self.node.create_client::<S>(at.given.qos(at.qos));
        Ok(Box::new(Listening::new(
            self,
            at,
            wake,
            rcl::rcl_client_set_on_new_response_callback,
            create,
        )?))
    }
}

impl<T: Message> Writer<T> for rclrs::Publisher<T> {
    fn write(&self, message: Cow<'_, T>) -> Result {
        Ok(match message {
            Cow::Borrowed(message) => self.publish(message),
            Cow::Owned(message) => self.publish(message),
        }?)
    }

    fn matched(&self) -> usize {
        self.get_subscription_count().unwrap_or(0)
    }
}

impl<T: Message> Reader<T> for Listening<rclrs::Subscription<T>> {
    fn take(&mut self) -> Option<(T, PublisherId)> {
        // A subscription's miss does mean "empty", whatever was announced and then overwritten.
        self.arrivals.announced.store(0, Ordering::Relaxed);
        let mut info = rcl::MessageInfo::default();
        // SAFETY: the subscription was created for `T`, and `info` is at least as large as rmw's struct.
        let message = Listening::take(self, |message| unsafe {
            rcl::rcl_take(self.handle, message, &mut info, ptr::null_mut())
        })?;
        Some((message, info.publisher))
    }
}

struct DdsServer<S: Service> {
    service: Listening<rclrs::Service<S>>,
    dds: Arc<Dds>,
    waiting_replies: AtomicUsize,
}

impl<S: Service> DdsServer<S> {
    /// A new client's request can overtake the discovery of its reply reader. Fast DDS then gives up on
    /// the reply, and a client such as Nav2's manager waits for ever; so another thread tries again.
    fn reply(
        self: Arc<Self>,
        mut id: rcl::RequestId,
        response: RmwServiceResponse<S>,
        tries_left: u32,
    ) {
        // SAFETY: the service was created for `S`, and `self` keeps it alive.
        let code = unsafe {
            rcl::rcl_send_response(
                self.service.handle,
                &mut id,
                ptr::from_ref(&response).cast(),
            )
        };
        let Err(error) = rcl::check(code) else { return };
        let worth_retrying = code == rcl::TIMEOUT
            && tries_left > 1
            && self.waiting_replies.load(Ordering::Relaxed) < MOST_WAITING_REPLIES;
        match worth_retrying.then(|| self.dds.resend_lane()) {
            Some(Ok(lane)) => {
                self.waiting_replies.fetch_add(1, Ordering::Relaxed);
                lane.post(move || {
                    self.waiting_replies.fetch_sub(1, Ordering::Relaxed);
                    self.reply(id, response, tries_left - 1);
                });
            }
            _ => self.service.logger.warn(format_args!(
                "a reply of {} was lost: {error}",
                self.service.name
            )),
        }
    }
}

impl<S: Service> Server<S> for Arc<DdsServer<S>> {
    fn take(&mut self) -> Option<(S::Request, Respond<S>)> {
        let mut id = rcl::RequestId::default();
        // SAFETY: the service was created for `S`.
        let request = self.service.take(|request| unsafe {
            rcl::rcl_take_request(self.service.handle, &mut id, request)
        })?;
        // Weak, so that an unanswered request does not keep the service in the graph.
        let server = Arc::downgrade(self);
        let respond = move |response| {
            if let Some(server) = server.upgrade() {
                server.reply(
                    id,
                    S::Response::into_rmw_message(Cow::Owned(response)).into_owned(),
                    REPLY_TRIES,
                );
            }
        };
        Some((request, Box::new(respond)))
    }
}

impl<S: Service> Caller<S> for Listening<rclrs::Client<S>> {
    fn is_ready(&self) -> bool {
        self.entity.service_is_ready().unwrap_or(false)
    }

    fn send(&mut self, request: S::Request) -> Result<i64> {
        let request = S::Request::into_rmw_message(Cow::Owned(request));
        let mut sequence = 0;
        // SAFETY: the client was created for `S`.
        rcl::check(unsafe {
            rcl::rcl_send_request(self.handle, ptr::from_ref(&*request).cast(), &mut sequence)
        })?;
        Ok(sequence)
    }

    fn take(&mut self) -> Option<(i64, S::Response)> {
        let mut id = rcl::RequestId::default();
        // SAFETY: the client was created for `S`.
        let response = Listening::take(self, |response| unsafe {
            rcl::rcl_take_response(self.handle, &mut id, response)
        })?;
        Some((id.sequence, response))
    }
}
