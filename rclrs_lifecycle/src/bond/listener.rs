//! Listens for the manager's heartbeats, for a node whose author asked to hear of their loss.

use std::sync::Arc;

use parking_lot::Mutex;
use rclrs::IntoPrimitiveOptions;
use ros_env::bond::msg::Status;

use super::{
    protocol::{News, Peer},
    ManagerLoss, TOPIC,
};
use crate::{
    context::Entity,
    plain::{Alarm, PlainNode, Registration},
    transport::Wake,
    Context, LifecycleNode, Result,
};

/// Lives on the io thread, so that a slow callback does not look like a silent manager.
struct Watch {
    io: PlainNode,
    wake: Wake,
    is_open: bool,
    peer: Peer,
    has_restarted: bool,
    loss: Option<ManagerLoss>,
    alarm: Option<Alarm>,
}

fn update(shared: &Arc<Mutex<Watch>>, change: impl FnOnce(&mut Watch) -> Option<News>) {
    let mut watch = shared.lock();
    if !watch.is_open {
        return;
    }
    match change(&mut watch) {
        // Two managers at once would look like a restart at every heartbeat.
        Some(News::Restarted) if !std::mem::replace(&mut watch.has_restarted, true) => {
            watch.io.logger().info("the manager has restarted");
        }
        Some(News::Lost(loss)) => {
            watch
                .io
                .logger()
                .warn(format_args!("the manager is lost ({loss:?})"));
            watch.loss = Some(loss);
            (watch.wake)();
        }
        _ => {}
    }
    arm(shared, &mut watch);
}

/// Sets the alarm for the manager's deadline. One that is set already moves itself on when it fires.
fn arm(shared: &Arc<Mutex<Watch>>, watch: &mut Watch) {
    if watch.alarm.is_none() {
        let shared = Arc::downgrade(shared);
        let check = move || {
            let Some(shared) = shared.upgrade() else {
                return;
            };
            update(&shared, |watch| {
                watch.alarm = None;
                watch.peer.handle_timeout(watch.io.steady_now())
            });
        };
        watch.alarm = watch
            .peer
            .next_deadline()
            .map(|deadline| watch.io.post_at(deadline, check));
    }
}

struct Listener<F> {
    watch: Arc<Mutex<Watch>>,
    callback: F,
    _heartbeats: Registration,
}

impl<N, F: FnMut(&mut N, &mut Context<N>, ManagerLoss) -> Result> Entity<N> for Listener<F> {
    fn dispatch(&mut self, node: &mut N, ctx: &mut Context<N>) -> Result<bool> {
        let loss = self.watch.lock().loss.take();
        loss.map_or(Ok(()), |loss| (self.callback)(node, ctx, loss))
            .map(|()| false)
    }

    fn open(&mut self) -> usize {
        self.watch.lock().is_open = true;
        0
    }

    fn close(&mut self) {
        let mut watch = self.watch.lock();
        (
            watch.is_open,
            watch.has_restarted,
            watch.peer,
            watch.loss,
            watch.alarm,
        ) = Default::default();
    }
}

impl<N: LifecycleNode> Context<N> {
    /// Calls back when the node is Active and a manager that it has heard from is gone.
    ///
    /// Without this a node does not listen to `bond` at all, and stays Active as Nav2's nodes do.
    pub fn on_manager_lost(
        &mut self,
        callback: impl FnMut(&mut N, &mut Self, ManagerLoss) -> Result + 'static,
    ) -> Result {
        let (io, bond) = (
            self.control.lanes.io.clone(),
            Arc::clone(&self.control.bond),
        );
        self.add_entity("on_manager_lost".into(), true, |_, wake| {
            let watch = Watch {
                io: io.clone(),
                wake,
                is_open: false,
                peer: Peer::default(),
                has_restarted: false,
                loss: None,
                alarm: None,
            };
            let watch = Arc::new(Mutex::new(watch));
            let listening = Arc::clone(&watch);
            let heartbeats =
                io.create_subscription(TOPIC.keep_last(100), move |beat: Status| {
                    if bond.is_from_manager(&beat) {
                        update(&listening, |watch| {
                            watch.peer.handle_heartbeat(
                                watch.io.steady_now(),
                                beat.instance_id,
                                beat.active,
                            )
                        });
                    }
                })?;
            Ok(Listener {
                watch,
                callback,
                _heartbeats: heartbeats,
            })
        })?;
        Ok(())
    }
}
