//! The endpoints that lead to one lifecycle node, and the exchanges that run over them.

use std::{
    collections::HashMap,
    future::Future,
    pin::pin,
    sync::{
        atomic::{AtomicU64, Ordering},
        Arc, Weak,
    },
    task::Poll,
    time::Duration,
};

use futures::future::{select, Either};
use parking_lot::Mutex;
use rclrs::IntoPrimitiveOptions;
use ros_env::{
    diagnostic_msgs::msg::DiagnosticStatus,
    lifecycle_msgs::{msg, srv},
};

use super::{
    events::{Followers, TransitionEvents},
    failed, LifecycleError,
};
use crate::{
    client::Calls,
    names::join,
    pending::pending,
    plain::{Permit, PlainClient, PlainNode, Registration},
    qos::Presets,
    service::QUEUE_DEPTH,
    transport::waker,
    CallError, Failure, FailureKind, Pending, Result, State, Status, Transition, TransitionError,
};

/// How long the first `get_state` is given. Each one that goes unanswered doubles it.
const FIRST_TRY: Duration = Duration::from_millis(200);
/// How often the state is read in case an event or a reply was lost.
const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// How long a failure is held back for its reason, also past the deadline.
const REASON_TIME: Duration = Duration::from_secs(2);

pub(super) struct Link {
    remote: Remote,
    operations: Mutex<HashMap<u64, Registration>>,
    issued: AtomicU64,
    _events: Registration,
}

#[derive(Clone)]
struct Remote {
    ours: PlainNode,
    name: String,
    get_state: PlainClient<srv::GetState>,
    change_state: PlainClient<srv::ChangeState>,
    followers: Arc<Followers>,
}

impl Calls for Arc<Link> {
    fn withdraw(&self) {
        self.remote.get_state.withdraw();
        self.remote.change_state.withdraw();
    }
}

impl Link {
    pub(super) fn new(ours: &PlainNode, name: &str) -> Result<Arc<Self>> {
        let name = if name.starts_with('/') {
            name.to_owned()
        } else {
            join(ours.namespace(), name)
        };
        let endpoint = |endpoint| format!("{name}/{endpoint}");
        let followers = Arc::<Followers>::default();
        let told = Arc::clone(&followers);
        // Before the clients, so that a node which has discovered them has discovered this too.
        let events = ours.create_subscription(
            endpoint("transition_event").keep_last(QUEUE_DEPTH),
            move |event: msg::TransitionEvent| {
                told.tell((&event).into());
            },
        )?;
        let remote = Remote {
            ours: ours.clone(),
            // In this order, so that a node which answers `get_state` has discovered both.
            change_state: ours.create_client(&endpoint("change_state"))?,
            get_state: ours.create_client(endpoint("get_state").keep_last(QUEUE_DEPTH))?,
            name,
            followers,
        };
        Ok(Arc::new(Self {
            remote,
            operations: Mutex::default(),
            issued: AtomicU64::new(0),
            _events: events,
        }))
    }

    pub(super) fn name(&self) -> &str {
        &self.remote.name
    }

    pub(super) fn follow(&self) -> TransitionEvents {
        self.remote.follow()
    }

    /// Polls `body` on the node's thread until it ends, or until this link is dropped.
    pub(super) fn start<T, F>(
        self: &Arc<Self>,
        permit: Permit,
        timeout: Duration,
        body: impl FnOnce(Operation) -> F,
    ) -> Pending<Result<T, LifecycleError>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, LifecycleError>> + Send + 'static,
    {
        let (remote, lane) = (self.remote.clone(), &self.remote.ours.lane);
        let (promise, result) = pending(
            lane.platform(),
            Err(failed(&remote.name, CallError::Abandoned)),
        );
        let body = body(Operation {
            remote,
            permit,
            timeout,
            deadline: lane.platform().deadline(timeout),
        });
        let (id, link) = (
            self.issued.fetch_add(1, Ordering::Relaxed),
            Arc::downgrade(self),
        );
        let mut running = Some(Box::pin(async move { promise.keep(body.await) }));
        let mut operations = self.operations.lock();
        let registration = lane.register(|wake| {
            let waker = waker(wake);
            Ok(move || {
                let polled = running.as_mut().map(|body| {
                    body.as_mut()
                        .poll(&mut std::task::Context::from_waker(&waker))
                });
                if polled == Some(Poll::Ready(())) {
                    running = None;
                    Self::end(&link, id);
                }
                false
            })
        });
        operations.extend(registration.map(|registration| (id, registration)));
        let (link, node) = (Arc::downgrade(self), self.remote.name.clone());
        result.interruptible(lane.bell(), move |why| {
            // The caller has given up, so a node that appears later must not be moved.
            Self::end(&link, id);
            Err(failed(&node, why))
        })
    }

    fn end(link: &Weak<Self>, operation: u64) {
        drop(
            link.upgrade()
                .and_then(|link| link.operations.lock().remove(&operation)),
        );
    }
}

impl Remote {
    fn follow(&self) -> TransitionEvents {
        self.followers.add(&self.name, &self.ours.lane)
    }

    async fn sleep(&self, duration: Duration) {
        let (promise, slept) = pending(self.ours.platform(), ());
        let _alarm = self
            .ours
            .post_at(self.ours.platform().deadline(duration), || drop(promise));
        slept.await;
    }

    /// Subscribes only now, because a standing subscription could still hold the status from before.
    async fn status(&self) -> Option<Status> {
        let topic = self
            .ours
            .resolve_topic(&format!("{}/{}", self.name, Status::TOPIC))
            .ok()?;
        self.ours.graph().publishers(&topic).ok()?.first()?;
        let (promise, status) = pending(self.ours.platform(), None);
        let mut promise = Some(promise);
        let keep = move |message: DiagnosticStatus| {
            if let Some(promise) = promise.take() {
                promise.keep(Status::from_message(&message));
            }
        };
        let _subscription = self
            .ours
            .create_subscription(topic.latched_qos(), keep)
            .ok()?;
        match select(status, pin!(self.sleep(REASON_TIME))).await {
            Either::Left((status, _)) => status,
            Either::Right(_) => None,
        }
    }
}

/// One exchange with the node, under one deadline.
pub(super) struct Operation {
    remote: Remote,
    permit: Permit,
    timeout: Duration,
    deadline: Duration,
}

impl Operation {
    fn left(&self) -> Duration {
        self.deadline.saturating_sub(self.remote.ours.steady_now())
    }

    /// Names the whole timeout, of which the call had a part.
    fn unanswered(&self, mut error: CallError) -> LifecycleError {
        if let CallError::NoServer { waited, .. } | CallError::NoAnswer { waited, .. } = &mut error
        {
            *waited = self.timeout;
        }
        failed(&self.remote.name, error)
    }

    async fn read_state(&self, deadline: Duration) -> Result<State, LifecycleError> {
        let mut patience = FIRST_TRY;
        loop {
            let left = deadline.saturating_sub(self.remote.ours.steady_now());
            let call = self.remote.get_state.call_if(
                self.permit.clone(),
                Default::default(),
                patience.min(left),
            );
            match call.await {
                Ok(response) => return Ok((&response.current_state).into()),
                Err(CallError::NoAnswer { .. }) if patience < left => patience *= 2,
                Err(CallError::NoServer { .. }) if patience < left => {}
                Err(error) => return Err(self.unanswered(error)),
            }
        }
    }

    pub(super) async fn state(self) -> Result<State, LifecycleError> {
        self.read_state(self.deadline).await
    }

    pub(super) fn wait_for(
        self,
        wanted: State,
    ) -> impl Future<Output = Result<(), LifecycleError>> {
        // Now and not at the first poll, so that no event after the caller's next step is missed.
        let mut events = self.remote.follow();
        async move {
            let passed = async {
                while !matches!(events.next(Duration::MAX).await, Ok(event) if event.goal == wanted)
                {
                }
                Ok(())
            };
            let found = self.look_for(wanted);
            select(pin!(passed), pin!(found)).await.factor_first().0
        }
    }

    /// Reads the state again and again until it is `wanted`.
    async fn look_for(&self, wanted: State) -> Result<(), LifecycleError> {
        let mut state = self.read_state(self.deadline).await?;
        while state != wanted {
            let left = self.left();
            self.remote.sleep(LOOK_PERIOD.min(left)).await;
            if left <= LOOK_PERIOD {
                return Err(LifecycleError::NotReached {
                    node: self.remote.name.clone(),
                    state,
                    wanted,
                    waited: self.timeout,
                });
            }
            // A look just before the deadline is still given time to be answered.
            state = self
                .read_state(
                    self.deadline
                        .max(self.remote.ours.platform().deadline(FIRST_TRY)),
                )
                .await?;
        }
        Ok(())
    }

    pub(super) async fn request(self, transition: Transition) -> Result<(), LifecycleError> {
        let start = self.read_state(self.deadline).await?;
        // An rclpy node of Humble or Jazzy can die of a request that its state does not allow.
        let Some(id) = transition.id_from(start) else {
            return Err(self.declined(
                start,
                Failure::rejection(format_args!("transition {:?}", transition.label()), start),
            ));
        };
        let request = srv::ChangeState_Request {
            transition: msg::Transition {
                id,
                label: transition.label().into(),
            },
        };
        let reply = self
            .remote
            .change_state
            .call_if(self.permit.clone(), request, self.left());
        let arrived_unannounced = async {
            self.remote.sleep(LOOK_PERIOD).await;
            if self.look_for(transition.goal()).await.is_err() {
                std::future::pending::<()>().await;
            }
            // A failed shutdown reaches its goal too, so a reply that is on its way goes first.
            self.remote.sleep(LOOK_PERIOD).await;
        };
        match select(reply, pin!(arrived_unannounced)).await {
            Either::Left((Ok(reply), _)) if !reply.success => {}
            Either::Left((Err(error), _)) => return Err(self.unanswered(error)),
            _ => return Ok(()),
        }
        Err(self.explain(transition).await)
    }

    async fn explain(&self, transition: Transition) -> LifecycleError {
        let status = self.remote.status().await;
        let state = match &status {
            Some(status) => status.state,
            None => self
                .read_state(self.remote.ours.platform().deadline(REASON_TIME))
                .await
                .unwrap_or(State::Unknown),
        };
        // If nothing has failed, or a transition is running, another client's request came first.
        let own = status.and_then(|status| match status.recovered || !state.is_primary() {
            true => status.rejection.or(status.failure),
            false => status.failure,
        });
        let unexplained = || {
            Failure::new(
                FailureKind::Failed,
                format_args!("{transition} failed; the node's log may say why"),
            )
        };
        self.declined(state, own.unwrap_or_else(unexplained))
    }

    fn declined(&self, state: State, failure: Failure) -> LifecycleError {
        TransitionError {
            node: self.remote.name.clone(),
            state,
            failure,
            interruption: None,
        }
        .into()
    }
}
