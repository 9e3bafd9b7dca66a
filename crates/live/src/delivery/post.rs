//! Makes one attempt, and says what its failure proves.
//!
//! # When a request surely did not arrive
//!
//! ureq resolves the host, connects, shakes hands and writes the headers, and only then asks for the body. The
//! headers promise a body of an exact length, which is never zero. So if the body was never asked for, no server
//! has a whole request, whatever the error says. Once it was asked for, any error may have come after the receiver
//! acted. ureq repeats a request only to follow a redirect, which is turned off.

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use pineforge_data::exchange::https_agent;
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Proxy, SendBody};

use super::Receiver;
use super::url::MAX_URL_BYTES;

/// ureq clears both buffers for each connection, which at their default size delays a signal by a millisecond.
const INPUT_BUFFER_BYTES: usize = 16 << 10;
/// Each line of the request's head must fit, and Base64 makes a URL's password a third longer.
const OUTPUT_BUFFER_BYTES: usize = 2 * MAX_URL_BYTES;
const MAX_REPLY_BYTES: u64 = 16 << 10;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct RequestBody {
    pub text: String,
    pub content_type: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FailureKind {
    /// The receiver surely did not take the message, and may take it later.
    Transient,
    /// The receiver will not take this message.
    Refused,
    /// The receiver will take no message any more.
    Gone,
    /// The receiver may have acted on the message.
    Uncertain,
}

pub(super) struct Failure {
    pub kind: FailureKind,
    pub reason: String,
    /// The pause that the receiver asked for, or zero.
    pub retry_after: Duration,
}

pub(super) struct Client {
    agent: Agent,
    receiver: Receiver,
}

impl Client {
    pub fn new(receiver: &Receiver) -> Self {
        let shared = https_agent(receiver.timeout);
        let config = Agent::config_builder()
            .tls_config(shared.config().tls_config().clone())
            .user_agent(shared.config().user_agent().clone())
            .timeout_global(Some(receiver.timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            // A kept connection may have died unseen, which would turn a sure failure into an unknown one.
            .max_idle_connections(0)
            // A proxy would reach its own loopback interface, and would learn the URL.
            .proxy(Proxy::try_from_env().filter(|_| !receiver.url.is_loopback()))
            .accept_encoding("identity")
            .input_buffer_size(INPUT_BUFFER_BYTES)
            .output_buffer_size(OUTPUT_BUFFER_BYTES);
        Self { agent: config.build().new_agent(), receiver: receiver.clone() }
    }

    /// Posts a body, which must not be empty, on a fresh connection.
    pub fn post(&self, id: &str, body: &RequestBody) -> Result<(), Failure> {
        let mut request = self
            .agent
            .post(self.receiver.url.without_credentials())
            .header("connection", "close")
            .header("content-type", body.content_type)
            .header("content-length", body.text.len())
            .header("webhook-id", id)
            .header("idempotency-key", id);
        if let Some(authorization) = self.receiver.url.authorization() {
            request = request.header("authorization", authorization);
        }
        if let Some(key) = &self.receiver.signing_key {
            let now = Timestamp::now().as_second();
            request = request
                .header("webhook-timestamp", now)
                .header("webhook-signature", key.sign(id, now, &body.text));
        }
        let mut reader = TrackedReader { rest: body.text.as_bytes(), was_read: false };
        // ureq panics if the system refuses it a thread to resolve the host on.
        let reply = catch_unwind(AssertUnwindSafe(|| request.send(SendBody::from_reader(&mut reader))));
        let error = match reply.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::OutOfMemory).into())) {
            Ok(reply) => return check_reply(reply),
            Err(error) => error,
        };
        let cause = describe(&error);
        let (kind, reason) = match error {
            _ if reader.was_read => (FailureKind::Uncertain, format!("no answer after sending: {cause}")),
            ureq::Error::Http(_) => (FailureKind::Refused, "the event's id cannot be a header".into()),
            _ => (FailureKind::Transient, format!("cannot connect: {cause}")),
        };
        Err(Failure { kind, reason, retry_after: Duration::ZERO })
    }
}

/// A request's body that notes whether any of it was asked for.
struct TrackedReader<'a> {
    rest: &'a [u8],
    was_read: bool,
}

impl Read for TrackedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.was_read = true;
        self.rest.read(buffer)
    }
}

fn check_reply(reply: Response<ureq::Body>) -> Result<(), Failure> {
    let status = reply.status().as_u16();
    let kind = match status {
        200..=299 => return Ok(()),
        429 => FailureKind::Transient,
        410 => FailureKind::Gone,
        301 | 307 | 308 | 400..=499 => FailureKind::Refused,
        // This includes 302 and 303, with which some servers point to the result of what they have done.
        _ => FailureKind::Uncertain,
    };
    let note = if reply.status().is_redirection() { ", a redirect, which is not followed" } else { "" };
    let retry_after = if matches!(status, 429 | 503) { retry_after(reply) } else { Duration::ZERO };
    Err(Failure { kind, reason: format!("it answered with HTTP status {status}{note}"), retry_after })
}

/// Returns the longest pause that the reply asks for, in its header or in Discord's or Telegram's way.
fn retry_after(mut reply: Response<ureq::Body>) -> Duration {
    let header = reply.headers().get("retry-after").and_then(|value| header_seconds(value.to_str().ok()?));
    let mut body = Vec::new();
    // The status stands even if the body is cut short.
    let _ = reply.body_mut().as_reader().take(MAX_REPLY_BYTES).read_to_end(&mut body);
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let pauses = [header, json["retry_after"].as_f64(), json["parameters"]["retry_after"].as_f64()];
    // `f64::max` passes over NaN.
    let seconds = pauses.into_iter().flatten().fold(0.0, f64::max);
    Duration::from_secs_f64(seconds.min(MAX_RETRY_AFTER.as_secs_f64()))
}

fn header_seconds(value: &str) -> Option<f64> {
    value.trim().parse().ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(value).ok()?;
        Some((date.as_millisecond() - Timestamp::now().as_millisecond()) as f64 / 1000.0)
    })
}

/// Names the kind of an error. Its own text is left out, since that can quote the URL or the reply.
fn describe(error: &ureq::Error) -> String {
    use io::ErrorKind::{ConnectionAborted, ConnectionReset, InvalidData, UnexpectedEof};
    const TLS: &str = "TLS failed, as it does for a certificate that is not trusted";
    match error {
        ureq::Error::Timeout(_) => "timed out",
        ureq::Error::HostNotFound => "the host was not found",
        ureq::Error::Io(error) => match error.kind() {
            ConnectionAborted | ConnectionReset | UnexpectedEof => "the connection was closed",
            InvalidData => TLS,
            // The standard library has no kind for a failed lookup.
            _ if error.to_string().starts_with("failed to lookup address") => "the host was not found",
            kind => return kind.to_string(),
        },
        ureq::Error::Tls(_) | ureq::Error::Rustls(_) => TLS,
        ureq::Error::ConnectProxyFailed(_) => "the proxy refused",
        ureq::Error::Protocol(_) | ureq::Error::LargeResponseHeader(..) => "the reply cannot be read as HTTP",
        _ => "the connection failed",
    }
    .into()
}
