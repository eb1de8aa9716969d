//! The server's side of the action protocol: which goals exist, and what each client is owed.
//!
//! Nothing here sends or reads a clock. After any call, carry out [`Ledger::take_outputs`] in order, tell
//! those who drive [`Ledger::take_disturbed`], and call [`Ledger::handle_timeout`] at
//! [`Ledger::next_deadline`]. Every collection has a limit, so no client can make it grow.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use super::{GoalStatus, WhenBusy};
use crate::qos::push_within;

/// Of goals that are undecided or live.
const MOST_OPEN_GOALS: usize = 1000;
/// Of results that nobody has asked for yet, and of those that have been sent.
const MOST_RESULTS: [usize; 2] = [1000, 100];
/// How many of each of those the status lists. Listing all would make each goal dearer than the last.
const LISTED_RESULTS: usize = 8;
const MOST_WAITERS_FOR_A_RESULT: usize = 32;
/// With this much waiting to be sent, feedback is dropped.
const MOST_OUTPUTS: usize = 1000;

pub(super) type GoalId = [u8; 16];

/// What the driver's messages and reply channels are.
pub(super) trait Parts {
    type GoalReply;
    type ResultReply;
    type Result: Default;
    type Feedback;
}

/// Names one goal for good, although a client may use its id again once it is forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ticket {
    pub(super) id: GoalId,
    serial: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Rejection {
    #[error("the node is not active")]
    Closed,
    #[error("its id is in use")]
    RepeatedId,
    #[error("another goal is live")]
    Busy,
    #[error("too many goals are open")]
    Full,
    #[error("the request was dropped without an answer")]
    Unanswered,
    #[error("{0}")]
    ByAuthor(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CancelRefusal {
    UnknownGoal,
    GoalEnded,
}

/// A goal as status and cancel messages list it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Listed {
    pub(super) id: GoalId,
    pub(super) stamp: Duration,
    pub(super) status: GoalStatus,
}

pub(super) enum Output<P: Parts> {
    /// The stamp of the acceptance, or why there is none.
    Verdict(P::GoalReply, Result<Duration, Rejection>),
    Feedback(P::Feedback),
    /// `None` for a goal that is not known.
    Result(P::ResultReply, Option<(GoalStatus, Arc<P::Result>)>),
}

struct Live<P: Parts> {
    listed: Listed,
    fallback: Option<P::Result>,
    waiters: VecDeque<P::ResultReply>,
}

struct Ended<P: Parts> {
    listed: Listed,
    result: Arc<P::Result>,
}

/// Where a goal is kept: under its serial while open, and under its expiry and serial afterwards.
#[derive(Clone, Copy)]
enum Place {
    Open(u64),
    Ended((Duration, u64)),
}

const UNCLAIMED: usize = 0;
const CLAIMED: usize = 1;

pub(super) struct Ledger<P: Parts> {
    when_busy: WhenBusy,
    result_timeout: Duration,
    is_open: bool,
    issued: u64,
    places: HashMap<GoalId, Place>,
    undecided: BTreeMap<u64, (GoalId, P::GoalReply)>,
    live: BTreeMap<u64, Live<P>>,
    ended: [BTreeMap<(Duration, u64), Ended<P>>; 2],
    last_end: Option<Duration>,
    outputs: Vec<Output<P>>,
    disturbed: Vec<Ticket>,
    is_status_stale: bool,
}

impl<P: Parts> Ledger<P> {
    pub(super) fn new(when_busy: WhenBusy, result_timeout: Duration) -> Self {
        Self {
            when_busy,
            result_timeout,
            is_open: false,
            issued: 0,
            places: HashMap::new(),
            undecided: BTreeMap::new(),
            live: BTreeMap::new(),
            ended: Default::default(),
            last_end: None,
            outputs: Vec::new(),
            disturbed: Vec::new(),
            is_status_stale: false,
        }
    }

    pub(super) fn open(&mut self) {
        self.is_open = true;
    }

    /// Rejects or ends every open goal, and rejects all that come.
    pub(super) fn close(&mut self, now: Duration) {
        self.is_open = false;
        while let Some(&serial) = self.undecided.keys().next() {
            self.reject_serial(serial, Rejection::Closed);
        }
        self.terminate_all(now);
    }

    /// Returns a ticket if the goal is for the author to decide on.
    pub(super) fn handle_goal(&mut self, id: GoalId, reply: P::GoalReply) -> Option<Ticket> {
        let rejection = if !self.is_open {
            Rejection::Closed
        } else if self.places.contains_key(&id) {
            Rejection::RepeatedId
        } else if self.is_too_busy() {
            Rejection::Busy
        } else if self.undecided.len() + self.live.len() >= MOST_OPEN_GOALS {
            Rejection::Full
        } else {
            self.issued += 1;
            let serial = self.issued;
            self.places.insert(id, Place::Open(serial));
            self.undecided.insert(serial, (id, reply));
            return Some(Ticket { id, serial });
        };
        self.refuse(reply, rejection);
        None
    }

    /// Rejects a goal that has no ticket.
    pub(super) fn refuse(&mut self, reply: P::GoalReply, why: Rejection) {
        self.outputs.push(Output::Verdict(reply, Err(why)));
    }

    fn is_too_busy(&self) -> bool {
        self.when_busy == WhenBusy::Reject && !self.live.is_empty()
    }

    pub(super) fn reject(&mut self, ticket: Ticket, why: Rejection) {
        self.reject_serial(ticket.serial, why);
    }

    fn reject_serial(&mut self, serial: u64, why: Rejection) {
        if let Some((id, reply)) = self.undecided.remove(&serial) {
            self.places.remove(&id);
            self.refuse(reply, why);
        }
    }

    /// Returns whether the goal is now live. `fallback` is its result if it is [terminated](Self::terminate).
    pub(super) fn accept(
        &mut self,
        now: Duration,
        ticket: Ticket,
        stamp: Duration,
        fallback: Option<P::Result>,
    ) -> bool {
        if self.is_too_busy() {
            self.reject(ticket, Rejection::Busy);
        }
        let Some((id, reply)) = self.undecided.remove(&ticket.serial) else {
            return false;
        };
        self.outputs.push(Output::Verdict(reply, Ok(stamp)));
        if self.when_busy == WhenBusy::Preempt {
            self.terminate_all(now);
        }
        let status = GoalStatus::Executing;
        let live = Live {
            listed: Listed { id, stamp, status },
            fallback,
            waiters: VecDeque::new(),
        };
        self.live.insert(ticket.serial, live);
        self.is_status_stale = true;
        true
    }

    /// `None` unless the goal is live.
    pub(super) fn status(&self, ticket: Ticket) -> Option<GoalStatus> {
        self.live.get(&ticket.serial).map(|live| live.listed.status)
    }

    /// Returns whether the feedback will be sent.
    pub(super) fn feedback(&mut self, ticket: Ticket, feedback: P::Feedback) -> bool {
        let is_sent = self.status(ticket).is_some() && self.outputs.len() < MOST_OUTPUTS;
        if is_sent {
            self.outputs.push(Output::Feedback(feedback));
        }
        is_sent
    }

    /// Returns whether the goal was live. One that nobody asked to cancel is aborted, not canceled.
    pub(super) fn finish(
        &mut self,
        now: Duration,
        ticket: Ticket,
        status: GoalStatus,
        result: P::Result,
    ) -> bool {
        let live = self.live.remove(&ticket.serial);
        live.map(|live| self.end(now, ticket.serial, live, status, Some(result)))
            .is_some()
    }

    /// Ends a goal that its author has not: canceled if a client asked for that, and otherwise aborted.
    pub(super) fn terminate(&mut self, now: Duration, ticket: Ticket) {
        if let Some(live) = self.live.remove(&ticket.serial) {
            self.end(now, ticket.serial, live, GoalStatus::Canceled, None);
        }
    }

    fn terminate_all(&mut self, now: Duration) {
        while let Some((serial, live)) = self.live.pop_first() {
            self.end(now, serial, live, GoalStatus::Canceled, None);
        }
    }

    fn end(
        &mut self,
        now: Duration,
        serial: u64,
        live: Live<P>,
        status: GoalStatus,
        result: Option<P::Result>,
    ) {
        let status = match (live.listed.status, status) {
            (GoalStatus::Executing, GoalStatus::Canceled) => GoalStatus::Aborted,
            _ => status,
        };
        let (id, result) = (live.listed.id, result.or(live.fallback));
        let result = Arc::new(result.unwrap_or_default());
        let shelf = if live.waiters.is_empty() {
            UNCLAIMED
        } else {
            CLAIMED
        };
        for reply in live.waiters {
            let ending = Some((status, Arc::clone(&result)));
            self.outputs.push(Output::Result(reply, ending));
        }
        let listed = Listed {
            status,
            ..live.listed
        };
        let key = (now.saturating_add(self.result_timeout), serial);
        self.shelve(shelf, key, Ended { listed, result });
        self.disturbed.push(Ticket { id, serial });
        (self.last_end, self.is_status_stale) = (Some(now), true);
    }

    fn shelve(&mut self, shelf: usize, key: (Duration, u64), ended: Ended<P>) {
        self.places.insert(ended.listed.id, Place::Ended(key));
        self.ended[shelf].insert(key, ended);
        if self.ended[shelf].len() > MOST_RESULTS[shelf] {
            self.forget_oldest(shelf);
        }
    }

    fn forget_oldest(&mut self, shelf: usize) {
        if let Some((_, ended)) = self.ended[shelf].pop_first() {
            self.places.remove(&ended.listed.id);
        }
    }

    pub(super) fn knows(&self, id: &GoalId) -> bool {
        self.places.contains_key(id)
    }

    pub(super) fn handle_result_request(&mut self, id: &GoalId, reply: P::ResultReply) {
        let ending = match self.places.get(id).copied() {
            Some(Place::Open(serial)) => match self.live.get_mut(&serial) {
                Some(live) => {
                    return push_within(&mut live.waiters, MOST_WAITERS_FOR_A_RESULT, reply)
                }
                None => None,
            },
            Some(Place::Ended(key)) => self.claim(key),
            None => None,
        };
        self.outputs.push(Output::Result(reply, ending));
    }

    fn claim(&mut self, key: (Duration, u64)) -> Option<(GoalStatus, Arc<P::Result>)> {
        let ended = self.ended.iter_mut().find_map(|shelf| shelf.remove(&key))?;
        let ending = (ended.listed.status, Arc::clone(&ended.result));
        self.shelve(CLAIMED, key, ended);
        Some(ending)
    }

    /// `action_msgs/CancelGoal`'s four policies: an id alone cancels that goal, a stamp also cancels all
    /// that were accepted by then, and neither cancels all. Asking twice gives the same answer.
    pub(super) fn handle_cancel(
        &mut self,
        id: Option<GoalId>,
        accepted_by: Option<Duration>,
    ) -> Result<Vec<Listed>, CancelRefusal> {
        if let (Some(id), None) = (id, accepted_by) {
            match self.places.get(&id) {
                Some(Place::Open(serial)) if self.live.contains_key(serial) => {}
                Some(Place::Ended(_)) => return Err(CancelRefusal::GoalEnded),
                _ => return Err(CancelRefusal::UnknownGoal),
            }
        }
        let mut canceling = Vec::new();
        for (&serial, Live { listed, .. }) in &mut self.live {
            let is_old_enough = accepted_by.map_or(id.is_none(), |stamp| listed.stamp <= stamp);
            if is_old_enough || id == Some(listed.id) {
                listed.status = GoalStatus::Canceling;
                canceling.push(*listed);
                let id = listed.id;
                self.disturbed.push(Ticket { id, serial });
                self.is_status_stale = true;
            }
        }
        Ok(canceling)
    }

    /// Forgets the results that have expired. Calling early is harmless.
    pub(super) fn handle_timeout(&mut self, now: Duration) {
        for shelf in [UNCLAIMED, CLAIMED] {
            while self.first_expiry(shelf).is_some_and(|expiry| expiry <= now) {
                self.forget_oldest(shelf);
                self.is_status_stale = true;
            }
        }
    }

    fn first_expiry(&self, shelf: usize) -> Option<Duration> {
        self.ended[shelf].keys().next().map(|&(expiry, _)| expiry)
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        let expiries = [UNCLAIMED, CLAIMED].map(|shelf| self.first_expiry(shelf));
        expiries.into_iter().flatten().min()
    }

    /// When a goal last ended.
    pub(super) fn last_end(&self) -> Option<Duration> {
        self.last_end
    }

    pub(super) fn has_news(&self) -> bool {
        self.is_status_stale || !self.outputs.is_empty()
    }

    pub(super) fn take_outputs(&mut self) -> Vec<Output<P>> {
        std::mem::take(&mut self.outputs)
    }

    /// The goals that have been asked to cancel, or have ended.
    pub(super) fn take_disturbed(&mut self) -> Vec<Ticket> {
        std::mem::take(&mut self.disturbed)
    }

    /// The live goals and the latest to have ended, oldest first, if that list has changed.
    pub(super) fn take_status(&mut self) -> Option<Vec<Listed>> {
        std::mem::take(&mut self.is_status_stale).then(|| {
            let ended = self
                .ended
                .iter()
                .flat_map(|shelf| shelf.iter().rev().take(LISTED_RESULTS))
                .map(|(&(_, serial), ended)| (serial, ended.listed));
            let live = self
                .live
                .iter()
                .map(|(&serial, live)| (serial, live.listed));
            let by_age: BTreeMap<_, _> = ended.chain(live).collect();
            by_age.into_values().collect()
        })
    }
}
