use super::*;

struct Numbers;

impl Parts for Numbers {
    type GoalReply = u32;
    type ResultReply = u32;
    type Result = u32;
    type Feedback = u32;
}

const NOW: Duration = Duration::from_secs(1);

fn open(when_busy: WhenBusy) -> Ledger<Numbers> {
    let mut ledger = Ledger::new(when_busy, Duration::from_secs(900));
    ledger.open();
    ledger
}

fn id(number: u32) -> GoalId {
    u128::from(number).to_le_bytes()
}

fn accept(ledger: &mut Ledger<Numbers>, number: u32) -> Ticket {
    let ticket = ledger.handle_goal(id(number), number).unwrap();
    assert!(ledger.accept(NOW, ticket, NOW, Some(number)));
    ticket
}

fn fetch(ledger: &mut Ledger<Numbers>, number: u32) -> Option<u32> {
    ledger.handle_result_request(&id(number), 0);
    match ledger.take_outputs().pop() {
        Some(Output::Result(_, ending)) => ending.map(|(_, result)| *result),
        _ => panic!("the request has no answer"),
    }
}

#[test]
fn a_flood_of_goals_keeps_a_bounded_number_of_results_and_a_short_status() {
    let mut ledger = open(WhenBusy::Preempt);
    for number in 1..=20_000 {
        accept(&mut ledger, number);
        if number % 2 == 0 {
            assert_eq!(fetch(&mut ledger, number - 1), Some(number - 1));
        }
        assert!(ledger.places.len() <= 1 + MOST_RESULTS[UNCLAIMED] + MOST_RESULTS[CLAIMED]);
        assert!(ledger.take_status().unwrap().len() <= 1 + 2 * LISTED_RESULTS);
    }
    assert_eq!(fetch(&mut ledger, 2), None);
    assert_eq!(fetch(&mut ledger, 19_000), Some(19_000));
}

#[test]
fn results_that_were_sent_never_push_out_one_that_was_not() {
    let mut ledger = open(WhenBusy::Preempt);
    accept(&mut ledger, 1);
    for number in 2..5000 {
        accept(&mut ledger, number);
        ledger.handle_result_request(&id(number), 0);
    }
    assert_eq!(fetch(&mut ledger, 1), Some(1));
}

#[test]
fn goals_past_the_limit_are_rejected_and_closing_answers_all_the_others() {
    let mut ledger = open(WhenBusy::RunBoth);
    let count = MOST_OPEN_GOALS as u32;
    let tickets: Vec<_> = (0..count)
        .map(|number| ledger.handle_goal(id(number), number).unwrap())
        .collect();
    assert_eq!(ledger.handle_goal(id(count), count), None);
    assert!(matches!(
        ledger.take_outputs()[..],
        [Output::Verdict(_, Err(Rejection::Full))]
    ));
    ledger.close(NOW);
    assert_eq!(ledger.take_outputs().len(), MOST_OPEN_GOALS);
    ledger.open();
    assert!(!ledger.accept(NOW, tickets[0], NOW, None));
    assert!(ledger.places.is_empty());
}

#[test]
fn waiters_and_feedback_that_pile_up_are_bounded_and_the_result_still_goes_out() {
    let mut ledger = open(WhenBusy::Preempt);
    let ticket = accept(&mut ledger, 1);
    for number in 0..5000 {
        ledger.handle_result_request(&id(1), number);
        ledger.feedback(ticket, number);
    }
    assert!(ledger.finish(NOW, ticket, GoalStatus::Succeeded, 7));
    let outputs = ledger.take_outputs();
    assert_eq!(outputs.len(), MOST_OUTPUTS + MOST_WAITERS_FOR_A_RESULT);
    assert!(matches!(
        outputs.last(),
        Some(Output::Result(4999, Some(_)))
    ));
}

#[test]
fn an_old_ticket_cannot_touch_a_new_goal_with_the_same_id() {
    let mut ledger = open(WhenBusy::Preempt);
    let old = accept(&mut ledger, 1);
    ledger.terminate(NOW, old);
    let expiry = ledger.next_deadline().unwrap();
    ledger.handle_timeout(expiry - Duration::from_nanos(1));
    assert!(ledger.knows(&id(1)));
    ledger.handle_timeout(expiry);
    assert_eq!(ledger.next_deadline(), None);

    let new = accept(&mut ledger, 1);
    assert!(!ledger.finish(NOW, old, GoalStatus::Succeeded, 0));
    ledger.terminate(NOW, old);
    assert_eq!(ledger.status(new), Some(GoalStatus::Executing));
}
