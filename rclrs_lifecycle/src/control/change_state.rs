//! The `change_state` service.
//!
//! The hook runs on the node's thread, and waking a thread costs a fifth of a round trip. So a request
//! goes straight to that thread if it is asleep. Otherwise, and to be refused, it goes to the control
//! thread, which never waits for user code.

use std::sync::{
    atomic::{AtomicBool, Ordering},
    Arc, Weak,
};

use parking_lot::Mutex;
use rclrs::IntoPrimitiveOptions;
use ros_env::lifecycle_msgs::srv::{ChangeState, ChangeState_Request, ChangeState_Response};

use super::Control;
use crate::{
    machine::Request,
    plain::Registration,
    service::QUEUE_DEPTH,
    transport::{Respond, Server, Wake},
    Result,
};

type Call = (ChangeState_Request, Respond<ChangeState>);

struct Desk {
    control: Arc<Control>,
    /// Held until a request that was taken has been admitted, which keeps requests in order.
    server: Mutex<Box<dyn Server<ChangeState>>>,
    wake_control: Wake,
}

/// The node's thread's part in the service.
pub(crate) struct Shortcut {
    /// Set by the node's thread before it sleeps. If a request clears it first, that thread must take it.
    offer: Arc<AtomicBool>,
    has_offered: bool,
    desk: Weak<Desk>,
}

fn named(request: &ChangeState_Request) -> Request<'_> {
    Request::from_wire(request.transition.id, &request.transition.label)
}

fn answer(control: &Arc<Control>, (request, respond): Call) {
    let reply = |result: Result<_, _>| {
        respond(ChangeState_Response {
            success: result.is_ok(),
        })
    };
    control.request(named(&request), Box::new(reply));
}

pub(super) fn serve(control: &Arc<Control>) -> Result<(Registration, Shortcut)> {
    let node = &control.lanes.control;
    let at = node.service_address("~/change_state".keep_last(QUEUE_DEPTH))?;
    let mut shortcut = Shortcut {
        offer: Arc::default(),
        has_offered: false,
        desk: Weak::new(),
    };
    let registration = node.lane.register(|wake_control| {
        let (offer, bell) = (Arc::clone(&shortcut.offer), Arc::clone(&control.bell));
        let wake = Arc::clone(&wake_control);
        let route = move || match offer.swap(false, Ordering::AcqRel) {
            true => bell.ring(),
            false => wake(),
        };
        let desk = Arc::new(Desk {
            control: Arc::clone(control),
            server: Mutex::new(node.identity.wire.server(&at, Arc::new(route))?),
            wake_control,
        });
        shortcut.desk = Arc::downgrade(&desk);
        Ok(move || {
            let mut server = desk.server.lock();
            server
                .take()
                .map(|call| answer(&desk.control, call))
                .is_some()
        })
    })?;
    Ok((registration, shortcut))
}

impl Shortcut {
    /// Call last before the node's thread sleeps.
    pub(crate) fn offer(&mut self) {
        self.has_offered = true;
        self.offer.store(true, Ordering::Release);
    }

    /// Call first when the node's thread wakes, so that a request is never left behind user code.
    pub(crate) fn withdraw(&mut self) {
        if std::mem::take(&mut self.has_offered) && !self.offer.swap(false, Ordering::AcqRel) {
            self.desk
                .upgrade()
                .inspect(|desk| desk.take_on_the_nodes_thread());
        }
    }
}

impl Desk {
    /// Leaves refusals to the control thread: a reply can block, and the node may be Active.
    fn take_on_the_nodes_thread(&self) {
        let Some(mut server) = self.server.try_lock() else {
            return (self.wake_control)();
        };
        while let Some(call) = server.take() {
            if named(&call.0)
                .transition_from(self.control.state())
                .is_some()
            {
                answer(&self.control, call);
                continue;
            }
            let control = Arc::clone(&self.control);
            self.control
                .lanes
                .control
                .post(move || answer(&control, call));
            return (self.wake_control)();
        }
    }
}
