//! Tests of what each kind of receiver is sent.

use serde_json::{Value, json};

use super::receiver::{Behavior, StandInReceiver};
use super::{SECRET, deliver, message, webhook, with_text};
use crate::delivery::signing::SigningKey;
use crate::delivery::url::MAX_URL_BYTES;
use crate::delivery::{Outcome, WebhookOptions};

const DISCORD: &str = "/api/webhooks/123/token";
const SLACK: &str = "/services/T1/B2/token";
const TELEGRAM: &str = "/bot1:token/sendMessage?chat_id=%40room&message_thread_id=7";

/// Returns the target and the body that a chat service at this path receives for a text.
fn chat(path: &str, text: &str) -> (String, Value) {
    let server = StandInReceiver::start();
    deliver(&webhook(server.url(path)), [with_text(0, text)]);
    let request = server.requests().remove(0);
    assert_eq!(request.header("content-type"), Some("application/json"));
    (request.target, serde_json::from_str(&request.body).unwrap())
}

#[test]
fn a_plain_receiver_gets_the_text_or_else_the_object() {
    let server = StandInReceiver::start();
    let long = "é".repeat(100_000);
    let messages = [message(0), with_text(1, r#"{"a": 1}"#), with_text(2, "buy {"), with_text(3, &long)];
    deliver(&webhook(server.url("/hook?a=b%20c")), messages);
    let (json, text) = ("application/json", "text/plain; charset=utf-8");
    let expected = [(r#"{"event":0}"#, json), (r#"{"a": 1}"#, json), ("buy {", text), (&long, text)];
    assert_eq!(server.requests().len(), expected.len());
    for (request, (body, content_type)) in server.requests().iter().zip(expected) {
        assert_eq!((request.body.as_str(), request.header("content-type")), (body, Some(content_type)));
        assert_eq!(request.target, "/hook?a=b%20c");
        assert_eq!(request.header("idempotency-key"), Some(request.id()));
        assert_eq!(request.header("webhook-signature"), None);
    }
}

#[test]
fn requests_are_signed() {
    let key = SigningKey::parse(SECRET).unwrap();
    let signature = key.sign("a1", 1_700_000_000, r#"{"action":"buy"}"#);
    assert_eq!(signature, "v1,6JWqfQ1ASwEMloufjHgKv16/uRv6GT0+jhjLBChyDMQ=");

    let server = StandInReceiver::start();
    deliver(&WebhookOptions { secret: Some(SECRET.into()), ..webhook(server.url("/")) }, [message(0)]);
    let request = server.requests().remove(0);
    let timestamp: i64 = request.header("webhook-timestamp").unwrap().parse().unwrap();
    assert!((jiff::Timestamp::now().as_second() - timestamp).abs() < 60);
    assert_eq!(request.header("webhook-signature").unwrap(), key.sign("e0", timestamp, &request.body));
}

#[test]
fn credentials_in_the_url_become_basic_authentication() {
    let server = StandInReceiver::start();
    let with_credentials =
        |credentials: &str| webhook(server.url("/").replace("//", &format!("//{credentials}@")));
    deliver(&with_credentials("me:p%40ss"), [message(0)]);
    assert_eq!(server.requests()[0].header("authorization"), Some("Basic bWU6cEBzcw=="));
    let log = deliver(&with_credentials(&"x".repeat(MAX_URL_BYTES - 30)), [message(0)]);
    assert_eq!(log.outcome_of(0), Some(Outcome::Delivered));
}

#[test]
fn no_reason_quotes_the_url_or_the_reply() {
    let echo =
        |status, header: &str| Behavior::Reply { status, header: header.into(), body: "hunter2".into() };
    let server = StandInReceiver::scripted([
        echo(400, ""),
        echo(500, ""),
        echo(307, "Location: /hunter2"),
        echo(200, "hunter2"),
    ]);
    let log = deliver(&webhook(server.url("/hunter2")), (0..4).map(|event| with_text(event, "hunter2")));
    let shown = format!("{:?} {:?}", log.entries, with_text(0, "hunter2"));
    assert!(!shown.contains("hunter2") && !shown.contains("127.0"), "{shown}");
    assert!(matches!(log.outcome_of(3), Some(Outcome::Unknown(_))));
}

#[test]
fn discord_waits_and_pings_nobody() {
    let (target, body) = chat(&format!("{DISCORD}?wait=false&thread_id=5"), "@everyone buy");
    assert_eq!(target, format!("{DISCORD}?thread_id=5&wait=true"));
    assert_eq!(body, json!({ "content": "@everyone buy", "allowed_mentions": { "parse": [] } }));
    let own = r#"{"embeds":[{"title":"a"}],"allowed_mentions":{"parse":["everyone"]}}"#;
    assert_eq!(
        chat(DISCORD, own).1,
        json!({ "embeds": [{ "title": "a" }], "allowed_mentions": { "parse": [] } })
    );
}

#[test]
fn a_chat_gets_other_json_as_text_and_the_summary_for_a_blank() {
    for text in [r#"{"action":"buy"}"#, r#"{"content":5}"#, "[1]", "7"] {
        assert_eq!(chat(DISCORD, text).1["content"], text);
    }
    assert_eq!(chat(DISCORD, " ").1["content"], "buy 1");
}

#[test]
fn a_long_text_is_cut() {
    assert_eq!(chat(DISCORD, &"a".repeat(2000)).1["content"], "a".repeat(2000));
    assert_eq!(chat(DISCORD, &"a".repeat(2001)).1["content"], "a".repeat(1999) + "…");
    assert_eq!(chat(TELEGRAM, &"🚀".repeat(3000)).1["text"], "🚀".repeat(2047) + "…");
}

#[test]
fn slack_text_is_escaped_and_pings_no_channel() {
    assert_eq!(chat(SLACK, "<!channel> a&b").1, json!({ "text": "&lt;!channel&gt; a&amp;b" }));
    let own = json!({ "text": "<https://example.com|a> <!here>", "blocks": [{ "text": "@here" }, { "type": "broadcast" }] });
    let blocks = json!([{ "text": "@\u{200b}here" }, { "type": "text", "text": "@\u{200b}group" }]);
    assert_eq!(
        chat(SLACK, &own.to_string()).1,
        json!({ "text": "<https://example.com|a> &lt;!here>", "blocks": blocks })
    );
}

#[test]
fn telegram_takes_its_chat_from_the_url() {
    let (target, body) = chat(TELEGRAM, "buy");
    assert_eq!(target, "/bot1:token/sendMessage");
    assert_eq!(body, json!({ "text": "buy", "chat_id": "@room", "message_thread_id": "7" }));
    let body = chat(TELEGRAM, r#"{"chat_id":9,"text":"*buy*","parse_mode":"Markdown"}"#).1;
    assert_eq!(
        body,
        json!({ "text": "*buy*", "chat_id": "@room", "message_thread_id": "7", "parse_mode": "Markdown" })
    );
}
