//! Sends requests to one exchange, keeps within its rate limit, and retries transient failures.

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::fmt::rfc2822::DateTimeParser;
use pineforge_base::error::{Error, Result};
use pineforge_base::task::Task;
use rustls::crypto::CryptoProvider;
use serde_json::Value;
use ureq::tls::TlsConfig;

use super::symbols::ListedSymbol;
use super::venues::{ApiError, ExchangeApi};
use super::{Category, Listing, Venue, exchange_error};
use crate::bars::quoted;

const MAX_REPLY_BYTES: u64 = 128 << 20;
const MAX_TRANSIENT_FAILURES: u32 = 4;
const MAX_THROTTLES: u32 = 8;
const MAX_WAIT: Duration = Duration::from_secs(300);

pub struct ExchangeClient<'a> {
    venue: Venue,
    pub category: Category,
    pub api: &'static ExchangeApi,
    agent: ureq::Agent,
    base_url: String,
    task: &'a Task,
    /// The task whose cancellation ends the retries. It is `task` unless the caller says otherwise.
    pub stopper: &'a Task,
    /// The greatest progress reported so far, from 0 to 1.
    done: f64,
    /// The time between requests. It is the exchange's usual one unless the caller says otherwise.
    pub request_spacing: Duration,
    next_request: Instant,
    /// The time of the last reply by the exchange's own clock, to the second, if it gave one.
    pub replied_at: Option<i64>,
}

/// The reason to retry a request.
enum RetryReason {
    Transient(String),
    /// The exchange is limiting requests. The duration is its `Retry-After`, if it sent one.
    Throttled(Option<Duration>),
}

pub fn crypto_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which public prices do not need")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Returns a client for a public service. It follows no redirect, and takes no status for an error.
pub fn https_agent(timeout: Duration) -> ureq::Agent {
    ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(crypto_provider()).build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(timeout))
        .user_agent(concat!("pineforge/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
}

impl<'a> ExchangeClient<'a> {
    pub fn new(venue: Venue, category: Category, task: &'a Task) -> Self {
        Self::at(&venue.api(category).addresses().rest, venue, category, task)
    }

    pub fn for_listing(listing: &Listing, task: &'a Task) -> Self {
        Self::at(&listing.addresses().rest, listing.venue, listing.category, task)
    }

    fn at(base_url: &str, venue: Venue, category: Category, task: &'a Task) -> Self {
        let api = venue.api(category);
        let timeout = env::var("PINEFORGE_BINANCE_TIMEOUT_MS").ok().filter(|_| venue == Venue::Binance);
        let timeout = timeout.and_then(|text| text.parse::<u32>().ok()).unwrap_or(20_000);
        let agent = https_agent(Duration::from_millis(timeout.into()));
        let base_url = base_url.trim_end_matches('/').into();
        Self {
            venue,
            category,
            api,
            agent,
            base_url,
            task,
            stopper: task,
            done: 0.0,
            request_spacing: api.request_spacing,
            next_request: Instant::now(),
            replied_at: None,
        }
    }

    /// Reports progress to the task. The fraction `done` never goes back, so 0 sends only the message.
    pub fn report_progress(&mut self, done: f64, message: &str) {
        self.done = self.done.max(done.min(1.0));
        self.task.progress(self.done, message);
    }

    /// Sends a GET request and returns its JSON. Retries back off exponentially, from 250 ms after a transient
    /// failure and from 1 s after throttling, unless the exchange says how long to wait.
    pub fn get(&mut self, path: &str, query: &[(&str, &str)]) -> Result<Value> {
        let name = self.venue.name();
        let (mut failures, mut throttles) = (0, 0);
        loop {
            self.wait_for_next_request()?;
            self.next_request = Instant::now() + self.request_spacing;
            let (pause, reason) = match self.try_get(path, query)? {
                Ok(reply) => return Ok(reply),
                Err(RetryReason::Transient(cause)) if failures == MAX_TRANSIENT_FAILURES => {
                    return Err(exchange_error(format!("cannot get an answer from {name}: {cause}"))
                        .hint("check the connection, and try again"));
                }
                Err(RetryReason::Transient(cause)) => {
                    failures += 1;
                    (Duration::from_millis(125 << failures), cause)
                }
                Err(RetryReason::Throttled(retry_after)) => {
                    let pause = retry_after.unwrap_or(Duration::from_secs(1 << throttles));
                    if throttles == MAX_THROTTLES || pause > MAX_WAIT {
                        let seconds = pause.as_secs().max(1);
                        return Err(self
                            .refusal_error(&format!("is limiting requests (429), for another {seconds} s")));
                    }
                    throttles += 1;
                    (pause, format!("{name} is limiting requests"))
                }
            };
            self.next_request = self.next_request.max(Instant::now() + pause);
            self.report_progress(0.0, &format!("{reason}; trying again in {:.1} s", pause.as_secs_f64()));
        }
    }

    /// Fetches every symbol or, given `only`, at least that one.
    pub fn fetch_symbols(&mut self, only: Option<&str>) -> Result<Vec<ListedSymbol>> {
        (self.api.fetch_symbols)(self, only)
    }

    fn wait_for_next_request(&self) -> Result<()> {
        while !self.stopper.is_cancelled() {
            let left = self.next_request.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(());
            }
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        Err(Error::input("cancelled", "the download was cancelled"))
    }

    /// Sends the request once. The outer error is final, while the inner one allows a retry.
    fn try_get(&mut self, path: &str, query: &[(&str, &str)]) -> Result<Result<Value, RetryReason>> {
        let request = self.agent.get(format!("{}{path}", self.base_url)).query_pairs(query.iter().copied());
        let mut reply = match request.call() {
            Ok(reply) => reply,
            Err(error) => return Ok(Err(RetryReason::Transient(error.to_string()))),
        };
        let status = reply.status().as_u16();
        let date =
            reply.headers().get("date").and_then(|value| DateTimeParser::new().parse_timestamp(value).ok());
        self.replied_at = date.map(|date| date.as_millisecond());
        let retry_after =
            reply.headers().get("retry-after").and_then(|value| value.to_str().ok()?.trim().parse().ok());
        let body = reply
            .body_mut()
            .with_config()
            .limit(MAX_REPLY_BYTES)
            .read_to_vec()
            .map_err(|error| error.to_string());
        let json = body.and_then(|body| {
            serde_json::from_slice(&body).map_err(|_| format!("the reply {} is not JSON", quoted(&body)))
        });
        let name = self.venue.name();
        match (status, json.as_ref().ok().and_then(self.api.find_error)) {
            (418, _) => {
                let span = retry_after.map(|seconds: u64| format!(", for {seconds} s")).unwrap_or_default();
                Err(self.refusal_error(&format!("has banned this address for too many requests (418){span}")))
            }
            (451, _) => Err(self.refusal_error("does not serve this region (451)")),
            (403, _) => {
                Err(self.refusal_error("refuses this address (403), for its region or for too many requests"))
            }
            (429, _) | (_, Some(ApiError::Throttled)) => {
                Ok(Err(RetryReason::Throttled(retry_after.map(Duration::from_secs))))
            }
            (_, Some(ApiError::Transient(message))) => {
                Ok(Err(RetryReason::Transient(quoted(message.as_bytes()))))
            }
            (408 | 500.., _) => Ok(Err(RetryReason::Transient(format!("HTTP status {status}")))),
            (_, Some(ApiError::Other(message))) => {
                Err(exchange_error(format!("{name} answered {}", quoted(message.as_bytes())))
                    .hint(format!("`pineforge symbols {}` lists its symbols", name.to_lowercase())))
            }
            (200, None) => Ok(json.map_err(RetryReason::Transient)),
            (_, None) => Err(exchange_error(format!("{name} answered with HTTP status {status}"))),
        }
    }

    fn refusal_error(&self, why: &str) -> Error {
        let others = Venue::ALL
            .into_iter()
            .filter(|&other| other != self.venue && other.check_category(self.category).is_ok());
        let others: Vec<String> = others.map(|other| other.name().to_uppercase()).collect();
        Error::input("exchange_refused", format!("{} {why}", self.venue.name()))
            .hint(format!("try another exchange: {}", others.join(", ")))
    }
}
