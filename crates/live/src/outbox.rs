//! Decides what goes to the webhooks, and in what words.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use pineforge_base::error::{Result, invalid};
use pineforge_base::format::count;

use crate::delivery::{self, Deliveries, Message, Receiver};
use crate::journal::{DeliveryState, JournalSummary, from_json};
use crate::leg::LiveLeg;
use crate::placeholders::placeholder;
use crate::run_log::RunLog;
use crate::{Body, Event, EventKind, MaxAge, Notice, Sending, SendingOptions};

/// At the end of a run, a receiver that has taken nothing for this long is given up.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Outbox {
    options: SendingOptions,
    deliveries: Deliveries,
    log: Arc<RunLog>,
    legs: Rc<[LiveLeg]>,
}

impl Outbox {
    pub fn start(options: SendingOptions, legs: Rc<[LiveLeg]>, log: Arc<RunLog>) -> Result<Self> {
        let receivers = options.receivers()?;
        receivers
            .iter()
            .filter_map(Receiver::warning)
            .for_each(|warning| log.listener.notice(&Notice::warning(warning)));
        for name in options.unknown_placeholders() {
            log.listener.notice(&Notice::warning(format!(
                "`{{{{{name}}}}}` in --message is no placeholder, so it is sent as it is"
            )));
        }
        let has_template = legs.iter().any(|leg| leg.script.alert_template().is_some());
        if has_template && options.body.is_none() && options.message.is_none() && !receivers.is_empty() {
            let note = "webhooks get the text of the script's `//@strategy_alert_message`; `--body object` sends the events";
            log.tell(&Notice::note(note));
        }
        Ok(Self { deliveries: Deliveries::start(receivers, log.clone())?, options, log, legs })
    }

    fn leg(&self, event: &Event) -> &LiveLeg {
        event.leg.and_then(|index| self.legs.get(index)).unwrap_or(&self.legs[0])
    }

    /// Marks a new event as late or as no signal, where it is so. Returns the keys of the receivers that it is for.
    pub fn address(&self, event: &mut Event, now: i64) -> Vec<u64> {
        let SendingOptions { conditions, sending, .. } = &self.options;
        event.late = self.expiry(event).is_some_and(|expiry| now > expiry);
        event.signal &=
            conditions.is_empty() || event.condition.as_ref().is_none_or(|title| conditions.contains(title));
        let unwanted = if event.kind == EventKind::Alert { Sending::Signals } else { Sending::Alerts };
        event.signal &= *sending != unwanted;
        // A market order that comes a whole bar late has filled in the paper account.
        if event.kind == EventKind::Order && event.signal && self.options.max_age != MaxAge::None {
            let schedule = &self.leg(event).schedule;
            let next_close = MaxAge::Bars(1).expiry(event.time, now, &schedule.calendar, schedule.timeframe);
            event.after_the_fact |= next_close.is_some_and(|close| now > close);
        }
        let is_sent = event.signal && !event.late;
        self.deliveries.receivers().iter().filter(|_| is_sent).map(Receiver::key).collect()
    }

    /// Queues the event with this `number` for the `receivers` with these keys, once the journal says so.
    pub fn send(&self, number: u64, event: &Event, json: &str, receivers: &[u64]) {
        self.send_until(number, event, json, receivers, self.expiry(event));
    }

    fn send_until(&self, number: u64, event: &Event, json: &str, receivers: &[u64], expires: Option<i64>) {
        let summary = event.summary(&self.leg(event).clock);
        // A chat would show the secrets that a template takes from the environment.
        let has_secrets = self.options.message.as_ref().is_some_and(|template| template.contains("{{env."));
        let text = self.text(event);
        for (position, receiver) in self.deliveries.receivers().iter().enumerate() {
            if receivers.contains(&receiver.key()) {
                let (id, object, summary) = (event.id.clone(), json.into(), summary.clone());
                let text = text.clone().filter(|_| !(has_secrets && receiver.is_chat()));
                let message = Message { event: number, id, object, text, summary, expires };
                if self.log.marks.as_ref().is_some_and(|marks| marks.has(receiver, &message)) {
                    let warning = format!(
                        "an earlier run posted {} to {}, so it is not sent again",
                        message.id,
                        receiver.name()
                    );
                    self.log.tell(&Notice::warning(warning));
                } else {
                    self.deliveries.send(position, Arc::new(message));
                }
            }
        }
    }

    /// Whether an event of the `leg`'s bar that opens at `time` would be late by `now`.
    pub fn is_late(&self, LiveLeg { schedule, .. }: &LiveLeg, time: i64, now: i64) -> bool {
        let expiry = self.options.max_age.expiry(time, now, &schedule.calendar, schedule.timeframe);
        expiry.is_some_and(|expiry| now > expiry)
    }

    fn expiry(&self, event: &Event) -> Option<i64> {
        let schedule = &self.leg(event).schedule;
        self.options.max_age.expiry(event.time, event.timenow, &schedule.calendar, schedule.timeframe)
    }

    fn text(&self, event: &Event) -> Option<String> {
        let leg = self.leg(event);
        let has_template = self.options.message.is_some() || leg.script.alert_template().is_some();
        let sends_text = self.options.body.map_or(has_template, |body| body == Body::Message);
        let takes_template = event.order.is_some() || event.condition.is_some();
        // Only the user's own template may read the environment.
        let value =
            |name: &str| delivery::env_placeholder(name).or_else(|| placeholder(name, event, &leg.chart));
        sends_text.then(|| match &self.options.message {
            Some(template) if takes_template => delivery::fill_template(template, &value),
            _ if event.message.is_empty() => event.describe(),
            _ => event.message.clone(),
        })
    }

    /// Sends what a journal shows was never attempted, reports what was attempted with no outcome, and sends the
    /// `requested` events again. Those come by their numbers, with the keys of the receivers that surely have them.
    pub fn resume(
        &self,
        path: &Path,
        summary: &JournalSummary,
        requested: &BTreeMap<u64, (Vec<u8>, Vec<u64>)>,
    ) -> Result<()> {
        let receivers = self.deliveries.receivers();
        let mut unknown = 0;
        for (&(number, key), delivery) in &summary.open_deliveries {
            unknown += u64::from(delivery.state == DeliveryState::Unknown);
            if !matches!(delivery.state, DeliveryState::Queued | DeliveryState::Attempted) {
                continue;
            }
            let event: Event = from_json(path, &delivery.event)?;
            let receiver = receivers.iter().find(|receiver| receiver.key() == key);
            let name = receiver.map_or("a webhook that is no longer given", Receiver::name);
            let fail = |state, what: &str, reason: &str| {
                let warning = format!(
                    "{} ({}) {what} {name}: {reason}",
                    event.id,
                    event.summary(&self.leg(&event).clock)
                );
                self.log.fail((number, key), state, &format!("{name}: {reason}"), warning)
            };
            if delivery.state == DeliveryState::Attempted {
                fail(
                    DeliveryState::Unknown,
                    "may or may not have reached",
                    "the run stopped while it was being sent",
                );
            } else if receiver.is_none() {
                fail(DeliveryState::NotSent, "did not reach", "the run stopped before it was sent");
            }
            let is_safe =
                delivery.state == DeliveryState::Queued || receiver.is_some_and(Receiver::drops_repeats);
            if is_safe && !requested.contains_key(&number) {
                self.send(number, &event, &event.to_json(), &[key]);
            }
        }
        if unknown > 0 {
            let deliveries = count(unknown, "earlier post");
            self.log.tell(&Notice::note(format!(
                "the outcome of {deliveries} is unknown; `pineforge journal --status` lists them"
            )));
        }
        requested.iter().try_for_each(|(&number, (json, delivered))| {
            self.resend(number, &from_json(path, json)?, delivered)
        })
    }

    /// Sends an event at any age, to each receiver that does not surely have it.
    fn resend(&self, number: u64, event: &Event, delivered: &[u64]) -> Result<()> {
        if !event.signal {
            return Err(invalid("resend", format!("{} is not a signal, so it is never sent", event.id)));
        }
        let keys = self.deliveries.receivers().iter().map(Receiver::key);
        let (keys, json): (Vec<_>, _) =
            (keys.filter(|key| !delivered.contains(key)).collect(), event.to_json());
        if keys.is_empty() {
            self.log.tell(&Notice::note(format!("{} has been delivered, so it is not sent again", event.id)));
        }
        keys.iter()
            .try_for_each(|&key| self.log.record(number, key, DeliveryState::Queued, json.as_bytes()))?;
        self.send_until(number, &Event { late: false, ..event.clone() }, &json, &keys, None);
        Ok(())
    }

    /// Delivers what is queued, as far as the receivers allow. Returns whether all of this run's posts arrived.
    pub fn finish(self, is_in_a_hurry: bool) -> bool {
        let queued = self.deliveries.finish(if is_in_a_hurry { Duration::ZERO } else { PATIENCE });
        if queued > 0 {
            let fate = if self.log.journal.is_kept() {
                "; the next start tries again, within --max-age"
            } else {
                ""
            };
            self.log.tell(&Notice::warning(format!(
                "the run ended with {} not yet sent{fate}",
                count(queued as u64, "post")
            )));
        }
        queued == 0 && !self.log.has_failures()
    }
}
