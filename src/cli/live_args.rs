//! The options that say how a live run keeps its journal and sends its signals.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pineforge_backtest::RunSpec;
use pineforge_base::error::{Result, invalid};
use pineforge_base::files::read_text;
use pineforge_data::market::MarketRequest;
use pineforge_follow::FollowRequest;
use pineforge_live::delivery::WebhookOptions;
use pineforge_live::{Body, LiveRequest, MaxAge, Sending, SendingOptions};
use pineforge_runtime::output::Frequency;

use super::market_args::one_of;
use super::script_args::parse_seconds;

#[derive(clap::Args)]
#[command(next_help_heading = "Signals")]
pub struct LiveArgs {
    /// Record the run here; the same command then goes on where it stopped
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Place no orders in the warm-up, so that the paper account starts without a position
    #[arg(long)]
    start_flat: bool,
    /// Post each signal and alert to this URL, or to the one in the variable `env:NAME`. Repeatable
    #[arg(long, value_name = "URL")]
    webhook: Vec<String>,
    /// Like --webhook, for a receiver that drops repeats by their id, so that any post may be tried again
    #[arg(long, value_name = "URL")]
    webhook_drops_repeats: Vec<String>,
    /// Sign posts as Standard Webhooks, with this secret or the one in `env:NAME`
    #[arg(long, value_name = "SECRET")]
    webhook_secret: Option<String>,
    /// How long a receiver has to answer
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "10")]
    webhook_timeout: Duration,
    /// The body of a signal's post, with TradingView's {{placeholders}}; @FILE reads it from a file
    #[arg(long, value_name = "TEMPLATE")]
    message: Option<String>,
    /// What a post holds [default: the message if there is a template, else the event]
    #[arg(long, ignore_case = true, value_parser = one_of(&[("object", Body::Object), ("message", Body::Message)]))]
    body: Option<Body>,
    /// Which events are posted
    #[arg(long, value_name = "EVENTS", ignore_case = true, value_parser = one_of(SENDING), default_value = "both")]
    send: Sending,
    /// Post only the alertcondition with this title. Repeatable
    #[arg(long, value_name = "TITLE")]
    condition: Vec<String>,
    /// How often a true alertcondition fires
    #[arg(long, value_name = "WHEN", ignore_case = true, value_parser = one_of(FREQUENCIES), default_value = "once-per-bar-close")]
    condition_frequency: Frequency,
    /// Do not post an older event: bars of trading time, a time such as 90s, or none
    #[arg(long, value_name = "AGE", default_value = "2bars")]
    max_age: MaxAge,
    /// Post the journal's event with this id again, unless it is known to have arrived. Repeatable
    #[arg(long, value_name = "ID", requires = "journal")]
    resend: Vec<String>,
    /// How long a closed bar waits for the other feeds, and for a portfolio's other legs
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "5")]
    feed_wait: Duration,
}

const SENDING: &[(&str, Sending)] =
    &[("signals", Sending::Signals), ("alerts", Sending::Alerts), ("both", Sending::Both)];
const FREQUENCIES: &[(&str, Frequency)] = &[
    ("once-per-bar-close", Frequency::OncePerBarClose),
    ("once-per-bar", Frequency::OncePerBar),
    ("all", Frequency::All),
];

impl LiveArgs {
    /// The request follows no further source until the caller names one.
    pub fn request(self, spec: RunSpec, market: MarketRequest) -> Result<LiveRequest> {
        if self.start_flat && spec.job.options.trade_from.is_some() {
            return Err(invalid("start-flat", "--start-flat and --trade-from both say when trading starts"));
        }
        let message = match self.message.as_deref().and_then(|text| text.strip_prefix('@')) {
            Some(path) => Some(read_text(Path::new(path))?.trim_end().into()),
            None => self.message,
        };
        let webhooks = WebhookOptions {
            urls: self.webhook,
            repeat_safe_urls: self.webhook_drops_repeats,
            secret: self.webhook_secret,
            timeout: self.webhook_timeout,
        };
        let Self { body, send: sending, condition: conditions, max_age, resend, .. } = self;
        Ok(LiveRequest {
            spec: spec.for_live()?,
            bars: FollowRequest { market, follow: None, once: false, feed_wait: self.feed_wait },
            portfolio: None,
            journal: self.journal,
            starts_flat: self.start_flat,
            condition_frequency: self.condition_frequency,
            sending: SendingOptions { webhooks, message, body, sending, conditions, max_age, resend },
        })
    }
}
