//! What another node sees and does, on either backend.

use std::sync::{Arc, Mutex};

use rclrs_lifecycle::{
    plain::{PlainClient, PlainNode, Registration},
    rclrs::{IntoPrimitiveOptions, MessageIDL},
    ros_env::{
        diagnostic_msgs::msg::DiagnosticStatus,
        lifecycle_msgs::{msg, srv},
    },
    State, Status, Transition, TransitionEvent,
};

use super::{ms, PATIENCE, QUIET};

/// Waits until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn expect(peer: &PlainNode, what: &str, condition: impl FnMut() -> bool) {
    assert!(
        peer.wait_until(PATIENCE, condition),
        "waited in vain until {what}"
    );
}

/// The messages that have arrived on a topic.
pub struct Inbox<T> {
    peer: PlainNode,
    messages: Arc<Mutex<Vec<T>>>,
    _subscription: Registration,
}

impl<T: MessageIDL> Inbox<T> {
    /// Keeps all messages unless the options give a depth.
    pub fn new<'a>(peer: &PlainNode, options: impl IntoPrimitiveOptions<'a>) -> Self {
        let options = options.into_primitive_options();
        let options = if options.history.is_some() {
            options
        } else {
            options.keep_all()
        };
        let messages = Arc::new(Mutex::new(Vec::new()));
        let collected = Arc::clone(&messages);
        let subscription = peer
            .create_subscription(options, move |message| {
                collected.lock().unwrap().push(message)
            })
            .unwrap();
        Self {
            peer: peer.clone(),
            messages,
            _subscription: subscription,
        }
    }

    pub fn peek(&self) -> Vec<T> {
        self.messages.lock().unwrap().clone()
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.messages.lock().unwrap())
    }

    /// Takes what has arrived after a quiet moment.
    pub fn take_settled(&self) -> Vec<T> {
        self.peer.sleep_steady(QUIET);
        self.take()
    }

    /// Takes the next `count` messages, waiting for them.
    #[track_caller]
    pub fn next(&self, count: usize) -> Vec<T> {
        let arrived = self
            .peer
            .wait_until(PATIENCE, || self.messages.lock().unwrap().len() >= count);
        assert!(
            arrived,
            "{count} messages never came, only {:?}",
            self.peek()
        );
        self.messages.lock().unwrap().drain(..count).collect()
    }

    /// Takes the messages up to and including the first that is wanted, waiting for it.
    #[track_caller]
    pub fn until(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<T> {
        let position = || self.messages.lock().unwrap().iter().position(&is_wanted);
        assert!(
            self.peer.wait_until(PATIENCE, || position().is_some()),
            "the message never came, only {:?}",
            self.peek()
        );
        self.next(position().unwrap() + 1)
    }
}

/// A lifecycle node, through its standard endpoints alone. Once connected it never resends, so a lost
/// reply fails the test.
pub struct Remote {
    pub peer: PlainNode,
    pub change_state: PlainClient<srv::ChangeState>,
    pub get_state: PlainClient<srv::GetState>,
    pub events: Inbox<msg::TransitionEvent>,
    statuses: Inbox<DiagnosticStatus>,
}

impl Remote {
    /// Returns once the node has answered.
    #[track_caller]
    pub fn connect(peer: &PlainNode, node: &str) -> Self {
        let remote = Self {
            peer: peer.clone(),
            events: Inbox::new(peer, &format!("{node}/transition_event")),
            statuses: Inbox::new(
                peer,
                format!("{node}/lifecycle_status")
                    .keep_last(1)
                    .transient_local(),
            ),
            change_state: peer.create_client(&format!("{node}/change_state")).unwrap(),
            get_state: peer.create_client(&format!("{node}/get_state")).unwrap(),
        };
        // rclpy drops its reply to a client that it has yet to discover.
        let ask = || remote.get_state.call(Default::default(), ms(1000)).wait();
        assert!(
            (0..PATIENCE.as_secs()).any(|_| ask().is_ok()),
            "{node} never answered"
        );
        remote
    }

    #[track_caller]
    pub fn state(&self) -> State {
        (&self
            .get_state
            .call(Default::default(), PATIENCE)
            .wait()
            .unwrap()
            .current_state)
            .into()
    }

    pub fn message(id: u8, label: &str) -> srv::ChangeState_Request {
        srv::ChangeState_Request {
            transition: msg::Transition {
                id,
                label: label.into(),
            },
        }
    }

    #[track_caller]
    pub fn send(&self, id: u8, label: &str) -> bool {
        self.change_state
            .call(Self::message(id, label), PATIENCE)
            .wait()
            .unwrap()
            .success
    }

    #[track_caller]
    pub fn request(&self, transition: Transition) -> bool {
        self.send(0, transition.label())
    }

    /// Requests each step on the way to `goal`, all of which must succeed.
    #[track_caller]
    pub fn walk_to(&self, goal: State) {
        expect(&self.peer, "the node is at rest", || {
            self.state().is_primary()
        });
        while let Some(transition) = self.state().step_toward(goal) {
            assert!(
                self.request(transition),
                "{transition} failed: {:?}",
                self.statuses.peek().last()
            );
        }
        assert_eq!(self.state(), goal);
    }

    #[track_caller]
    pub fn expect_state(&self, state: State) {
        expect(&self.peer, &format!("the node is {state}"), || {
            self.state() == state
        });
    }

    /// The ids of the next `count` events.
    #[track_caller]
    pub fn edges(&self, count: usize) -> Vec<u8> {
        self.events
            .next(count)
            .iter()
            .map(|event| TransitionEvent::from(event).id)
            .collect()
    }

    /// Waits until the latched status is as wanted.
    #[track_caller]
    pub fn expect_status(&self, is_wanted: impl Fn(&Status) -> bool) -> Status {
        let latest = || self.statuses.peek().last().and_then(Status::from_message);
        let mut found = None;
        self.peer.wait_until(PATIENCE, || {
            found = latest().filter(&is_wanted);
            found.is_some()
        });
        found.unwrap_or_else(|| panic!("the status stayed {:?}", latest()))
    }
}
