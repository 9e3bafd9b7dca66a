//! Tests of what is sent again, and of what never is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;

use super::Entry::{Attempt, Ended, Retry};
use super::receiver::Behavior::*;
use super::receiver::{Request, StandInReceiver};
use super::{LONG, MemoryLog, deliver, message, start, webhook, with_text};
use crate::delivery::Outcome::{Delivered, Late, NotSent, Unknown};
use crate::delivery::worker::{MAX_QUEUED, MAX_REPEATS};
use crate::delivery::{Deliveries, Message, Receiver, WebhookOptions};

const MOMENT: Duration = Duration::from_millis(100);

fn repeat_safe(server: &StandInReceiver) -> WebhookOptions {
    WebhookOptions { repeat_safe_urls: vec![server.url("/")], ..WebhookOptions::default() }
}

fn expiring(event: u64, millis: i64) -> Message {
    Message { expires: Some(Timestamp::now().as_millisecond() + millis), ..message(event) }
}

fn ids(server: &StandInReceiver) -> Vec<String> {
    server.requests().iter().map(|request| request.id().into()).collect()
}

#[test]
fn what_may_have_arrived_is_not_sent_again() {
    for behavior in
        [DropBeforeReading, DropAfterReading, Answer(500), Answer(503), Redirect(302), Redirect(303)]
    {
        let server = StandInReceiver::scripted([behavior.clone()]);
        let log = deliver(&webhook(server.url("/")), [message(0), message(1)]);
        assert!(matches!(log.of(0)[..], [Attempt, Ended(Unknown(_))]), "{behavior:?}: {:?}", log.of(0));
        assert_eq!(log.of(1), [Attempt, Ended(Delivered)]);
        assert_eq!(server.requests().len(), if matches!(behavior, DropBeforeReading) { 1 } else { 2 });
    }
}

#[test]
fn a_timeout_is_unknown_and_an_attempt_in_flight_ends() {
    let server = StandInReceiver::scripted([Stall(LONG)]);
    let (deliveries, log) = start(&WebhookOptions { timeout: 5 * MOMENT, ..webhook(server.url("/")) });
    deliveries.send(0, message(0).into());
    deliveries.send(0, message(1).into());
    server.wait_for_request(0, LONG);
    assert_eq!(deliveries.finish(Duration::ZERO), 1);
    assert_eq!(log.of(0), [Attempt, Ended(Unknown("no answer after sending: timed out".into()))]);
    assert_eq!(log.of(1), []);
}

#[test]
fn a_refusal_is_final_and_no_redirect_is_followed() {
    for behavior in [Answer(400), Answer(401), Answer(404), Redirect(301), Redirect(307), Redirect(308)] {
        let server = StandInReceiver::scripted([behavior.clone()]);
        let log = deliver(&webhook(server.url("/")), [message(0), message(1)]);
        assert!(matches!(log.of(0)[..], [Attempt, Ended(NotSent(_))]), "{behavior:?}: {:?}", log.of(0));
        assert_eq!(ids(&server), ["e0", "e1"]);
    }
}

#[test]
fn nothing_follows_a_410() {
    let server = StandInReceiver::scripted([Answer(410)]);
    let log = deliver(&webhook(server.url("/")), [message(0), message(1)]);
    assert!(matches!(log.of(1)[..], [Ended(NotSent(_))]));
    assert_eq!(ids(&server), ["e0"]);
}

#[test]
fn a_refused_connection_is_retried_in_order() {
    let server = StandInReceiver::scripted([Answer(204), Refuse(5 * MOMENT)]);
    let log = deliver(&webhook(server.url("/")), (0..3).map(message));
    assert_eq!(log.of(1)[..2], [Attempt, Retry("cannot connect: connection refused".into())]);
    assert!((0..3).all(|event| log.outcome_of(event) == Some(Delivered)));
    assert_eq!(ids(&server), ["e0", "e1", "e2"]);
}

#[test]
fn a_failed_handshake_surely_did_not_arrive() {
    let server = StandInReceiver::with(|| DropBeforeReading);
    let log = deliver(&webhook(server.url("/").replace("http", "https")), [expiring(0, 300)]);
    assert!(matches!(log.of(0)[..], [Attempt, Retry(_), .., Ended(NotSent(_))]), "{:?}", log.of(0));
}

#[test]
fn throttling_is_waited_out() {
    let reply = |header: &str, body: &str| Reply { status: 429, header: header.into(), body: body.into() };
    let date = Timestamp::from_second(Timestamp::now().as_second() + 2).unwrap();
    let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap();
    let cases = [
        (reply(&format!("Retry-After: {date}"), ""), 500),
        (Throttle(1), 1000),
        (reply("Retry-After: 0", r#"{"retry_after":0.6}"#), 600),
        (reply("", r#"{"ok":false,"parameters":{"retry_after":1}}"#), 1000),
        (reply("Retry-After: NaN", r#"{"retry_after":-1,"parameters":7}"#), 200),
    ];
    std::thread::scope(|scope| {
        for (behavior, millis) in cases {
            scope.spawn(move || {
                let server = StandInReceiver::scripted([behavior]);
                let log = deliver(&webhook(server.url("/")), [message(0)]);
                assert!(matches!(log.of(0)[..], [Attempt, Retry(_), Attempt, Ended(Delivered)]));
                let requests = server.requests();
                assert!(requests[1].arrived - requests[0].arrived >= Duration::from_millis(millis));
            });
        }
    });
}

#[test]
fn retrying_ends_when_the_message_expires() {
    let forever = Reply { status: 429, header: "Retry-After: 1e300".into(), body: String::new() };
    let server = StandInReceiver::scripted([forever]);
    let ancient = Message { expires: Some(i64::MIN), ..message(0) };
    let log = deliver(&webhook(server.url("/")), [ancient, expiring(1, 300), expiring(2, 400)]);
    assert_eq!(log.of(0), [Ended(Late)]);
    let reason = "it answered with HTTP status 429, and then the message was too old";
    assert_eq!(log.outcome_of(1), Some(NotSent(reason.into())));
    assert_eq!(log.of(2), [Ended(Late)]);
    assert_eq!(ids(&server), ["e1"]);
}

#[test]
fn a_receiver_that_drops_repeats_gets_them() {
    let server = StandInReceiver::scripted([DropAfterReading, Throttle(0)]);
    let log = deliver(&repeat_safe(&server), [message(0)]);
    assert_eq!(log.of(0), [Attempt, Attempt, Attempt, Ended(Delivered)]);
    assert_eq!(ids(&server), ["e0"; 3]);
}

#[test]
fn repeats_are_bounded() {
    let attempts = MAX_REPEATS as usize + 1;
    let server = StandInReceiver::scripted([vec![Answer(500)], vec![Throttle(0); attempts - 1]].concat());
    let log = deliver(&repeat_safe(&server), [message(0), message(1)]);
    let unknown = Ended(Unknown("it answered with HTTP status 500".into()));
    assert_eq!(log.of(0), [vec![Attempt; attempts], vec![unknown]].concat());
    assert_eq!(log.of(1), [Attempt, Ended(Delivered)]);
}

#[test]
fn doubt_outlasts_a_refusal_an_expiry_and_the_end_of_the_run() {
    for (then, expires_in, patience) in
        [(Answer(409), 9000, LONG), (Refuse(LONG), 300, LONG), (Refuse(LONG), 9000, MOMENT)]
    {
        let server = StandInReceiver::scripted([DropAfterReading, then]);
        let (deliveries, log) = start(&repeat_safe(&server));
        deliveries.send(0, expiring(0, expires_in).into());
        server.wait_for_request(0, LONG);
        assert_eq!(deliveries.finish(patience), 0);
        assert!(matches!(log.outcome_of(0), Some(Unknown(_))));
        assert!(!log.of(0).iter().any(|entry| matches!(entry, Retry(_))));
    }
}

#[test]
fn nothing_is_sent_unless_the_attempt_is_recorded() {
    let server = StandInReceiver::start();
    let log = Arc::new(MemoryLog { is_full: true, ..MemoryLog::default() });
    let deliveries =
        Deliveries::start(Receiver::all(&webhook(server.url("/"))).unwrap(), log.clone()).unwrap();
    deliveries.send(0, message(0).into());
    assert_eq!(deliveries.finish(Duration::MAX), 0);
    assert_eq!(log.of(0), [Ended(NotSent("the attempt was not recorded: the disk is full".into()))]);
    assert!(server.requests().is_empty());
}

#[test]
fn a_message_that_cannot_be_a_request_is_not_retried() {
    let server = StandInReceiver::start();
    let log =
        deliver(&webhook(server.url("/")), [with_text(0, ""), Message { id: "a\r\nb".into(), ..message(1) }]);
    assert_eq!(log.of(0), [Ended(NotSent("the message is empty".into()))]);
    assert!(matches!(log.of(1)[..], [Attempt, Ended(NotSent(_))]));
    assert!(server.requests().is_empty());
}

#[test]
fn a_dead_receiver_holds_up_no_other_and_its_queue_is_bounded() {
    let (dead, alive) = (StandInReceiver::scripted([Refuse(LONG)]), StandInReceiver::start());
    let (deliveries, log) =
        start(&WebhookOptions { urls: vec![dead.url("/"), alive.url("/")], ..webhook("") });
    let overflow = MAX_QUEUED as u64;
    for event in 0..=overflow {
        deliveries.send(0, message(event).into());
    }
    deliveries.send(1, message(overflow + 1).into());
    alive.wait_for_request(0, LONG);
    assert_eq!(deliveries.finish(MOMENT), MAX_QUEUED);
    assert_eq!(log.outcome_of(0), None);
    assert_eq!(log.of(overflow), [Ended(NotSent("its queue is full".into()))]);
    assert_eq!(log.outcome_of(overflow + 1), Some(Delivered));
}

#[test]
fn each_delivery_renews_the_patience() {
    let server = StandInReceiver::start();
    let (deliveries, _) = start(&webhook(server.url("/api/webhooks/1/token")));
    (0..4).for_each(|event| deliveries.send(0, message(event).into()));
    let started = Instant::now();
    assert_eq!(deliveries.finish(12 * MOMENT), 0);
    assert!(started.elapsed() >= 14 * MOMENT, "Discord gets two messages a second");
}

#[test]
fn a_misbehaving_receiver_never_acts_twice_and_every_outcome_is_true() {
    const EVENTS: u64 = 16;
    let check = |seed| {
        let server = StandInReceiver::seeded(seed, 0.4, MOMENT);
        let log = deliver(&webhook(server.url("/")), (0..EVENTS).map(message));
        let acted: Vec<Request> = server.requests().into_iter().filter(Request::may_have_acted).collect();
        for event in 0..EVENTS {
            let count = acted.iter().filter(|request| request.id() == message(event).id).count();
            let allowed = match log.outcome_of(event).unwrap() {
                Delivered => 1..=1,
                Unknown(_) => 0..=1,
                Late | NotSent(_) => 0..=0,
            };
            assert!(allowed.contains(&count), "seed {seed}, event {event}: {:?}", log.of(event));
        }
    };
    std::thread::scope(|scope| {
        for seed in 0..8 {
            scope.spawn(move || check(seed));
        }
    });
}
