//! The user's choices about what is sent, and their checks.

use std::cell::RefCell;

use pineforge_base::error::{Result, invalid};
use pineforge_runtime::engine::live::WarmUpFacts;
use pineforge_runtime::market::Instrument;

use crate::MaxAge;
use crate::delivery::{self, Receiver, WebhookOptions};
use crate::leg::LiveLeg;
use crate::placeholders::is_placeholder;

pub struct SendingOptions {
    pub webhooks: WebhookOptions,
    /// The user's template. It may hold secrets, so it is filled only as an event is sent.
    pub message: Option<String>,
    /// By default, the body is the message if the user or the script gives a template.
    pub body: Option<Body>,
    pub sending: Sending,
    /// The titles of the alert conditions to send, if not all.
    pub conditions: Vec<String>,
    pub max_age: MaxAge,
    /// The ids of events to send again.
    pub resend: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    Object,
    Message,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sending {
    Signals,
    Alerts,
    Both,
}

impl SendingOptions {
    /// Checks the options, and returns the receivers that they name.
    pub(crate) fn receivers(&self) -> Result<Vec<Receiver>> {
        self.message.as_deref().map_or(Ok(()), delivery::check_template)?;
        let receivers = Receiver::all(&self.webhooks)?;
        if receivers.is_empty() && !self.resend.is_empty() {
            return Err(invalid("resend", "--resend needs a --webhook"));
        }
        Ok(receivers)
    }

    /// Refuses a choice that would send nothing, or name the wrong symbol.
    pub(crate) fn check_against(&self, legs: &[LiveLeg], warm_up: &WarmUpFacts) -> Result<()> {
        if let Some(title) = self.conditions.iter().find(|title| !warm_up.condition_titles.contains(title)) {
            let error = invalid("condition", format!("the script has no `alertcondition` called `{title}`"));
            return Err(error.hint(format!("its titles are {:?}", warm_up.condition_titles)));
        }
        let lacks_symbol = |leg: &&LiveLeg| {
            let template = self.message.as_deref().or(leg.script.alert_template());
            let names =
                |name| template.is_some_and(|text| text.contains(name)) && self.body != Some(Body::Object);
            let is_unknown = leg.chart.instrument.tickerid == Instrument::default().tickerid;
            (is_unknown && names("{{ticker}}"))
                || ((is_unknown || leg.is_named_by_file) && names("{{exchange}}"))
        };
        match legs.iter().find(lacks_symbol) {
            Some(leg) if !self.receivers()?.is_empty() => Err(invalid(
                "syminfo",
                leg.about("the message names the symbol, but the bars do not say which it is"),
            )
            .hint(r#"give it with --syminfo, as in {"tickerid": "NASDAQ:AAPL"}"#)),
            _ => Ok(()),
        }
    }

    /// The names in the user's template that are no placeholders, and so would be sent as they are.
    pub(crate) fn unknown_placeholders(&self) -> Vec<String> {
        let unknown = RefCell::new(Vec::new());
        delivery::fill_template(self.message.as_deref().unwrap_or_default(), &|name| {
            let is_name = name.chars().all(|next| next.is_ascii_alphanumeric() || "._ ".contains(next));
            unknown
                .borrow_mut()
                .extend((is_name && !name.starts_with("env.") && !is_placeholder(name)).then(|| name.into()));
            None
        });
        let mut unknown = unknown.into_inner();
        unknown.sort();
        unknown.dedup();
        unknown
    }
}
