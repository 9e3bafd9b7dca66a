//! Calls functions in a chart's page. They are defined in the JavaScript files beside this one.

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

use super::cdp::{self, CdpConnection, CdpTarget};

const SCRIPT: &str = concat!(
    include_str!("objects.js"),
    include_str!("chart.js"),
    include_str!("stale.js"),
    include_str!("studies.js"),
    include_str!("editor.js"),
);
/// The pause between two checks of whether the page is ready.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A tab in the background may be frozen, and must not hold up the one in front.
const TAB_TIMEOUT: Duration = Duration::from_secs(2);

pub struct ChartPage<'a> {
    pub target: CdpTarget,
    pub timeout: Duration,
    connection: CdpConnection,
    call: &'a Call,
}

/// The JSON that `runRequest` in `objects.js` returns.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum PageReply<T> {
    Done(T),
    Waiting(String),
    Failed { code: String, message: String },
}

impl<'a> ChartPage<'a> {
    pub fn open(call: &'a Call, port: u16, target: CdpTarget, timeout: Duration) -> Result<Self> {
        Ok(Self { connection: CdpConnection::open(port, &target, timeout)?, target, timeout, call })
    }

    /// Connects to the chart that the user is looking at.
    pub fn open_frontmost(call: &'a Call, port: u16, timeout: Duration) -> Result<Self> {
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
            match page.and_then(|mut page| Ok((page.evaluate::<u8>("prominence", json!([]))?, page))) {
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

    /// Calls a function of the script with the list of arguments `values`, and retries while the page is not ready.
    pub fn evaluate<T: DeserializeOwned>(&mut self, function: &'static str, values: Value) -> Result<T> {
        let deadline = Instant::now() + self.timeout;
        let page_deadline = Timestamp::now().as_millisecond() + self.timeout.as_millis() as i64;
        // JSON is valid JavaScript, so a string in `values` stays a string and cannot run as code.
        let expression = format!(
            "(() => {{\"use strict\";\n{SCRIPT}\nreturn runRequest({function}, {values}, {page_deadline});\n}})()"
        );
        let params = json!({ "expression": expression, "returnByValue": true });
        loop {
            let reply = self.command("Runtime.evaluate", params.clone(), deadline)?;
            let thrown = &reply["exceptionDetails"]["exception"]["description"];
            let text = reply["result"]["value"]
                .as_str()
                .ok_or_else(|| page_changed(format_args!("{function} threw {thrown}")))?;
            match serde_json::from_str(text)
                .map_err(|cause| page_changed(format_args!("in {function}, {cause}")))?
            {
                PageReply::Done(value) => return Ok(value),
                PageReply::Failed { code, message } if code == "study_unknown" => {
                    return Err(Error::input("study_unknown", message));
                }
                PageReply::Failed { message, .. } => return Err(page_changed(message)),
                // Give up while there is still time for a reply, so that the error can name the cause.
                PageReply::Waiting(cause) if Instant::now() + POLL_INTERVAL + self.timeout / 5 > deadline => {
                    return Err(self.timeout_error(cause));
                }
                PageReply::Waiting(_) => thread::sleep(POLL_INTERVAL),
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
        png.ok_or_else(|| page_changed("Page.captureScreenshot gave no picture"))
    }

    fn command(&mut self, method: &str, params: Value, deadline: Instant) -> Result<Value> {
        let reply = self.connection.command(self.call, method, params, deadline)?;
        reply.ok_or_else(|| Error {
            code: "desktop_not_responding",
            ..self.timeout_error("the page does not answer")
        })
    }

    pub fn timeout_error(&self, cause: impl Display) -> Error {
        Error::input("desktop_timeout", format!("TradingView Desktop was not ready in time: {cause}")).hint(
            format!(
                "look at the app; {} sets the limit, now {}",
                super::TIMEOUT_VARIABLE,
                self.timeout.as_millis()
            ),
        )
    }
}

pub fn page_changed(cause: impl Display) -> Error {
    Error::input("desktop_page_changed", format!("the app's page is not as expected: {cause}"))
        .hint("its objects are private, and this version of the app may have changed them")
}
