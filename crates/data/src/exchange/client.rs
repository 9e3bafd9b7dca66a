//! Requests to one exchange: paced, retried, and stopped when the exchange says so.

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, Result};
use pineforge_base::task::Task;
use serde_json::Value;
use ureq::tls::TlsConfig;

use super::symbols::Symbol;
use super::venues::{Api, Refusal};
use super::{Category, Venue, failed};
use crate::bars::quoted;

const MAX_REPLY_BYTES: u64 = 128 << 20;
const MAX_FAULTS: u32 = 4;
const MAX_THROTTLES: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct Client<'a> {
    venue: Venue,
    pub category: Category,
    pub api: &'static Api,
    agent: ureq::Agent,
    base: String,
    task: &'a Task,
    done: f64,
    next_request: Instant,
}

/// Why a request is worth another try.
enum Setback {
    Fault(String),
    Throttled(Option<Duration>),
}

impl<'a> Client<'a> {
    pub fn new(venue: Venue, category: Category, task: &'a Task) -> Self {
        let api = venue.api(category);
        let base = env::var(api.url_variable).ok().filter(|url| !url.is_empty());
        let base = base.unwrap_or_else(|| api.default_url.into());
        let timeout = env::var("PINEFORGE_BINANCE_TIMEOUT_MS").ok().filter(|_| venue == Venue::Binance);
        let timeout = timeout.and_then(|text| text.parse::<u32>().ok()).unwrap_or(20_000);
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which public prices do not need"
        )]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let agent = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(ring).build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(Duration::from_millis(timeout.into())))
            .user_agent(concat!("pineforge/", env!("CARGO_PKG_VERSION")))
            .build()
            .new_agent();
        let base = base.trim_end_matches('/').into();
        Self { venue, category, api, agent, base, task, done: 0.0, next_request: Instant::now() }
    }

    pub fn report(&mut self, done: f64, message: &str) {
        self.done = self.done.max(done.min(1.0));
        self.task.progress(self.done, message);
    }

    pub fn get(&mut self, path: &str, query: &[(&str, &str)]) -> Result<Value> {
        let name = self.venue.name();
        let (mut faults, mut throttles) = (0, 0);
        loop {
            self.wait()?;
            self.next_request = Instant::now() + self.api.request_spacing;
            let (pause, why) = match self.attempt(path, query)? {
                Ok(reply) => return Ok(reply),
                Err(Setback::Fault(cause)) if faults == MAX_FAULTS => {
                    return Err(failed(format!("cannot get an answer from {name}: {cause}"))
                        .hint("check the connection, and try again"));
                }
                Err(Setback::Fault(cause)) => {
                    faults += 1;
                    (Duration::from_millis(125 << faults), cause)
                }
                Err(Setback::Throttled(asked)) => {
                    let pause = asked.unwrap_or(Duration::from_secs(1 << throttles));
                    if throttles == MAX_THROTTLES || pause > LONGEST_WAIT {
                        let seconds = pause.as_secs().max(1);
                        return Err(
                            self.turned_away(&format!("is limiting requests (429), for another {seconds} s"))
                        );
                    }
                    throttles += 1;
                    (pause, format!("{name} is limiting requests"))
                }
            };
            self.next_request = self.next_request.max(Instant::now() + pause);
            self.report(0.0, &format!("{why}; trying again in {:.1} s", pause.as_secs_f64()));
        }
    }

    /// Fetches every symbol or, given `only`, at least that one.
    pub fn fetch_symbols(&mut self, only: Option<&str>) -> Result<Vec<Symbol>> {
        (self.api.fetch_symbols)(self, only)
    }

    fn wait(&self) -> Result<()> {
        while !self.task.is_cancelled() {
            let left = self.next_request.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(());
            }
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        Err(Error::input("cancelled", "the download was cancelled"))
    }

    fn attempt(&self, path: &str, query: &[(&str, &str)]) -> Result<Result<Value, Setback>> {
        let request = self.agent.get(format!("{}{path}", self.base)).query_pairs(query.iter().copied());
        let mut reply = match request.call() {
            Ok(reply) => reply,
            Err(error) => return Ok(Err(Setback::Fault(error.to_string()))),
        };
        let status = reply.status().as_u16();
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
                Err(self.turned_away(&format!("has banned this address for too many requests (418){span}")))
            }
            (451, _) => Err(self.turned_away("does not serve this region (451)")),
            (403, _) => {
                Err(self.turned_away("refuses this address (403), for its region or for too many requests"))
            }
            (429, _) | (_, Some(Refusal::Throttled)) => {
                Ok(Err(Setback::Throttled(retry_after.map(Duration::from_secs))))
            }
            (_, Some(Refusal::Fault(message))) => Ok(Err(Setback::Fault(quoted(message.as_bytes())))),
            (408 | 500.., _) => Ok(Err(Setback::Fault(format!("HTTP status {status}")))),
            (_, Some(Refusal::Other(message))) => {
                Err(failed(format!("{name} answered {}", quoted(message.as_bytes())))
                    .hint(format!("`pineforge symbols {}` lists its symbols", name.to_lowercase())))
            }
            (200, None) => Ok(json.map_err(Setback::Fault)),
            (_, None) => Err(failed(format!("{name} answered with HTTP status {status}"))),
        }
    }

    fn turned_away(&self, why: &str) -> Error {
        let others =
            Venue::ALL.into_iter().filter(|&other| other != self.venue && other.check(self.category).is_ok());
        let others: Vec<String> = others.map(|other| other.name().to_uppercase()).collect();
        Error::input("exchange_refused", format!("{} {why}", self.venue.name()))
            .hint(format!("try another exchange: {}", others.join(", ")))
    }
}
