//! One chart's page, and requests to the functions of the JavaScript beside this file.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cdp::{self, Connection, Target};

const SCRIPT: &str = concat!(
    include_str!("objects.js"),
    include_str!("chart.js"),
    include_str!("stale.js"),
    include_str!("studies.js"),
    include_str!("editor.js"),
);
/// Between two looks at a condition.
pub const POLL: Duration = Duration::from_millis(50);
/// A tab in the background may be frozen, and must not hold up the one in front.
const TAB_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Page<'a> {
    pub target: Target,
    pub timeout: Duration,
    connection: Connection,
    call: &'a Call,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome<T> {
    Done(T),
    Waiting(String),
    Failed { code: String, message: String },
}

impl<'a> Page<'a> {
    pub fn open(call: &'a Call, port: u16, target: Target, timeout: Duration) -> Result<Self> {
        Ok(Self { connection: Connection::open(port, &target, timeout)?, target, timeout, call })
    }

    /// The chart that the user is looking at.
    pub fn in_front(call: &'a Call, port: u16, timeout: Duration) -> Result<Self> {
        let mut charts = cdp::targets(port, timeout)?;
        charts.retain(|target| target.kind == "page" && target.url.contains("tradingview.com/chart"));
        let count = charts.len();
        if count < 2 {
            let none =
                || Error::input("desktop_no_chart", "the app has no chart open").hint("open one in it");
            return Self::open(call, port, charts.pop().ok_or_else(none)?, timeout);
        }
        let (mut ranked, mut failure) = (Vec::new(), None);
        for target in charts {
            let page = Self::open(call, port, target, timeout.min(TAB_TIMEOUT));
            match page.and_then(|mut page| Ok((page.ask::<u8>("prominence", json!([]))?, page))) {
                Ok((0, _)) => {}
                Ok(visible) => ranked.push(visible),
                Err(error) => failure = Some(error),
            }
        }
        ranked.sort_by_key(|&(prominence, _)| prominence);
        match (ranked.pop(), failure) {
            (Some((best, page)), _) if ranked.iter().all(|&(other, _)| other < best) => {
                Ok(Self { timeout, ..page })
            }
            (None, Some(failure)) => Err(failure),
            _ => Err(Error::input(
                "desktop_no_chart",
                format!("of {count} open charts, no single one is in front"),
            )
            .hint("bring one to the front, and minimise any other window of the app")),
        }
    }

    /// Calls a function of the script with the list `values`, again and again while the page is not ready.
    pub fn ask<T: DeserializeOwned>(&mut self, function: &'static str, values: Value) -> Result<T> {
        let deadline = Instant::now() + self.timeout;
        let page_deadline = Timestamp::now().as_millisecond() + self.timeout.as_millis() as i64;
        // JSON is JavaScript, so whatever text `values` holds stays text.
        let expression = format!(
            "(() => {{\"use strict\";\n{SCRIPT}\nreturn answer({function}, {values}, {page_deadline});\n}})()"
        );
        let params = json!({ "expression": expression, "returnByValue": true });
        loop {
            let reply = self.command("Runtime.evaluate", params.clone(), deadline)?;
            let thrown = &reply["exceptionDetails"]["exception"]["description"];
            let text = reply["result"]["value"]
                .as_str()
                .ok_or_else(|| changed(format_args!("{function} threw {thrown}")))?;
            match serde_json::from_str(text)
                .map_err(|cause| changed(format_args!("in {function}, {cause}")))?
            {
                Outcome::Done(value) => return Ok(value),
                Outcome::Failed { code, message } if code == "study_unknown" => {
                    return Err(Error::input("study_unknown", message));
                }
                Outcome::Failed { message, .. } => return Err(changed(message)),
                // The last look is early enough to be answered, so that the error can name the cause.
                Outcome::Waiting(cause) if Instant::now() + POLL + self.timeout / 5 > deadline => {
                    return Err(self.late(cause));
                }
                Outcome::Waiting(_) => thread::sleep(POLL),
            }
        }
    }

    pub fn screenshot(&mut self) -> Result<Vec<u8>> {
        let reply = self.command(
            "Page.captureScreenshot",
            json!({ "format": "png" }),
            Instant::now() + self.timeout,
        )?;
        let png = reply["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
        png.ok_or_else(|| changed("Page.captureScreenshot gave no picture"))
    }

    fn command(&mut self, method: &str, params: Value, deadline: Instant) -> Result<Value> {
        let reply = self.connection.command(self.call, method, params, deadline)?;
        reply.ok_or_else(|| Error { code: "desktop_not_responding", ..self.late("the page does not answer") })
    }

    pub fn late(&self, cause: impl Display) -> Error {
        Error::input("desktop_timeout", format!("TradingView Desktop was not ready in time: {cause}")).hint(
            format!("look at the app; {} sets the limit, now {}", super::TIMEOUT, self.timeout.as_millis()),
        )
    }
}

pub fn changed(cause: impl Display) -> Error {
    Error::input("desktop_page_changed", format!("the app's page is not as expected: {cause}"))
        .hint("its objects are private, and this version of the app may have changed them")
}
