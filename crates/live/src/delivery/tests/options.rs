//! Tests of how the options are checked. None of them connects to anything.

use std::time::Duration;

use super::{SECRET, webhook};
use crate::delivery::{Receiver, WebhookOptions};

fn receiver(url: &str) -> Receiver {
    Receiver::all(&webhook(url)).unwrap().remove(0)
}

/// Returns the error's message, after checking that the secret `hunter2` shows nowhere.
fn error(options: &WebhookOptions) -> String {
    let error = Receiver::all(options).unwrap_err();
    assert!(!format!("{error:?} {options:?}").contains("hunter2"), "{error:?}");
    error.message
}

#[test]
fn services_are_recognised_by_their_exact_host() {
    for (url, name) in [
        ("https://Discord.com/api/webhooks/1/a", "webhook 1 (Discord)"),
        ("https://discordapp.com/api/v10/webhooks/1/a", "webhook 1 (Discord)"),
        ("https://hooks.slack.com/triggers/a", "webhook 1 (Slack)"),
        ("https://api.telegram.org/bot1:a/sendMessage?chat_id=-5", "webhook 1 (Telegram)"),
        ("http://[::1]:8000/services/T1/B1/a", "webhook 1 (Slack)"),
        ("http://localhost/api/webhooks/orders/new", "webhook 1"),
        ("https://discord.com.example.com/api/webhooks/1/a", "webhook 1"),
        ("https://discord.com@example.com/api/webhooks/1/a", "webhook 1"),
    ] {
        assert_eq!(format!("{:?}", receiver(url)), format!("Receiver {{ name: {name:?}, .. }}"));
    }
}

#[test]
fn bad_options_are_explained_without_being_quoted() {
    for (url, problem) in [
        ("hunter2", "must begin with"),
        ("ftp://hunter2/", "must begin with"),
        ("https://example.com/hunter2 x", "is not valid"),
        ("https://:80/hunter2", "has no host"),
        ("https://example.com:99999/hunter2", "has a bad port"),
        ("https://me:hunter2#@example.com/", "has a bad port"),
        ("https://discord.com/channels/hunter2", "/api/webhooks/ID/TOKEN"),
        ("https://api.telegram.org/bothunter2/getMe?chat_id=1", "/botTOKEN/sendMessage"),
        ("https://api.telegram.org/bothunter2/sendMessage?chat_id=", "?chat_id=CHAT"),
        ("env:PINEFORGE_NEVER_SET", "variable PINEFORGE_NEVER_SET, which is empty or not set"),
        ("env:https://example.com/?a=hunter2", "an environment variable"),
        ("env:", "an environment variable"),
        // Cargo sets this variable to something that is not a URL.
        ("env:CARGO_PKG_NAME", "must begin with"),
    ] {
        let message = error(&webhook(url));
        assert!(message.contains(problem), "{url}: {message}");
    }
    for secret in ["hunter2", "whsec_hunter2A", &SECRET[6..]] {
        assert!(
            error(&WebhookOptions { secret: Some(secret.into()), ..Default::default() }).contains("whsec_")
        );
    }
    for timeout in [Duration::ZERO, Duration::MAX] {
        assert!(error(&WebhookOptions { timeout, ..Default::default() }).contains("--webhook-timeout"));
    }
}

#[test]
fn one_url_cannot_be_given_twice() {
    let repeat_safe_urls = vec!["HTTPS://EXAMPLE.com:443/hunter2#a\n".into()];
    assert_eq!(
        error(&WebhookOptions { repeat_safe_urls, ..webhook("https://example.com/hunter2") }),
        "the URL of webhook 2 is that of webhook 1, which would get every signal twice"
    );
}

#[test]
fn the_key_that_journals_store_does_not_change() {
    assert_eq!(receiver("https://me:pw@example.com:8443/hook?a=1&b").key(), 0x7e38_cfe4_829f_e9db);
    assert_eq!(receiver("https://discord.com/api/webhooks/1/a").key(), 0x4754_243a_4355_08a9);
}

#[test]
fn plain_http_to_a_public_host_earns_a_warning() {
    for host in ["127.0.0.1", "[::1]:80", "10.1.2.3", "[fd00::1]", "order_relay:8080", "host.docker.internal"]
    {
        assert_eq!(receiver(&format!("http://{host}/")).warning(), None);
    }
    for host in ["example.com", "203.0.113.7", "[2001:db8::1]"] {
        assert!(receiver(&format!("http://{host}/")).warning().is_some());
        assert_eq!(receiver(&format!("https://{host}/")).warning(), None);
    }
}
