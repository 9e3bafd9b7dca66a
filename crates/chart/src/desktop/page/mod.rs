//! Calls functions in a page of the app. They are defined in the JavaScript files beside this one, of which
//! `request.js` is the other side of this module.

use std::fmt::Display;
use std::time::{Duration, Instant};
use std::{process, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::TIMEOUT_VARIABLE;
use super::cdp::{CdpConnection, CdpTarget, connection_lost};

const SCRIPT: &str = concat!(
    include_str!("request.js"),
    include_str!("objects.js"),
    include_str!("elements.js"),
    include_str!("chart.js"),
    include_str!("stale.js"),
    include_str!("range.js"),
    include_str!("studies.js"),
    include_str!("strategy.js"),
    include_str!("indicators.js"),
    include_str!("shapes.js"),
    include_str!("editor.js"),
    include_str!("scripts.js"),
    include_str!("replay.js"),
    include_str!("panes.js"),
    include_str!("layouts.js"),
    include_str!("tabs.js"),
    include_str!("alerts.js"),
    include_str!("watchlist.js"),
    include_str!("interface.js"),
    include_str!("depth.js"),
    include_str!("probe.js"),
);
/// The codes with which the script can fail. Any other means that the page has changed.
const ERROR_CODES: [&str; 12] = [
    "STALE_CHART_STATE",
    "desktop_no_depth",
    "desktop_no_effect",
    "desktop_refused",
    "desktop_script_exists",
    "desktop_timeout",
    "desktop_unsaved_changes",
    "drawing_unknown",
    "replay_refused",
    "run_request_invalid",
    "study_hidden",
    "study_unknown",
];
/// The pause between two checks of whether the page is ready.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct AppPage<'a> {
    /// The longest wait for one answer.
    timeout: Duration,
    connection: CdpConnection,
    call: &'a Call,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum PageReply {
    Done(Box<RawValue>),
    /// `can_repeat` says that the request has changed nothing, and so may start again.
    Waiting {
        can_repeat: bool,
    },
    /// Commands of the protocol's `Input` domain, to send before the request goes on.
    Input(Vec<(String, Value)>),
    Failed {
        code: String,
        message: String,
        hint: Option<String>,
    },
    /// The page has loaded again, and has lost the request.
    Reloaded,
}

impl<'a> AppPage<'a> {
    pub fn open(call: &'a Call, port: u16, target: &CdpTarget, timeout: Duration) -> Result<Self> {
        Ok(Self { connection: CdpConnection::open(port, target, timeout)?, timeout, call })
    }

    /// Calls a function of the script with the list of arguments `values`, and waits for its result.
    pub fn evaluate<T: DeserializeOwned>(&mut self, function: &'static str, values: Value) -> Result<T> {
        serde_json::from_str(self.request(function, values)?.get())
            .map_err(|cause| page_changed(format_args!("in {function}, {cause}")))
    }

    fn request(&mut self, function: &'static str, values: Value) -> Result<Box<RawValue>> {
        let (id, started) =
            (format!("{}-{}", process::id(), Timestamp::now().as_nanosecond()), Instant::now());
        // The page gives up first, so that the error can name the cause.
        let request = json!({"id": id, "values": values, "patienceMs": self.timeout.as_millis() * 4 / 5});
        // The arguments are one string of JSON, so none can run as code or set a prototype.
        let request = json!(request.to_string());
        let (mut is_pending, mut can_repeat) = (false, false);
        loop {
            let deadline = Timestamp::now().as_millisecond() + self.timeout.as_millis() as i64;
            let expression = match is_pending {
                false => format!(
                    "(() => {{'use strict';\n{SCRIPT}\nreturn runRequest({function}, JSON.parse({request}), {deadline});\n}})()"
                ),
                true => format!(
                    "window[Symbol.for('pineforge.requests')]?.get('{id}')?.resume({deadline}) ?? '\"reloaded\"'"
                ),
            };
            is_pending = true;
            match self.step(function, expression)? {
                PageReply::Done(value) => return Ok(value),
                PageReply::Failed { code, message, hint } => {
                    return Err(self.page_error(&code, message, hint));
                }
                PageReply::Waiting { can_repeat: may } => {
                    can_repeat = may;
                    thread::sleep(POLL_INTERVAL);
                }
                PageReply::Input(commands) => {
                    for (method, params) in commands {
                        self.command(&format!("Input.{method}"), params)?;
                    }
                }
                PageReply::Reloaded if can_repeat && started.elapsed() < self.timeout => is_pending = false,
                PageReply::Reloaded => return Err(connection_lost("the page loaded again")),
            }
        }
    }

    fn step(&mut self, function: &str, expression: String) -> Result<PageReply> {
        self.call.check_cancelled()?;
        // A full screen is granted only to a user's gesture.
        let params = json!({"expression": expression, "returnByValue": true, "userGesture": true});
        let reply = self.command("Runtime.evaluate", params)?;
        let thrown = &reply["exceptionDetails"]["exception"]["description"];
        let text = reply["result"]["value"].as_str();
        serde_json::from_str(text.ok_or_else(|| page_changed(format_args!("{function} threw {thrown}")))?)
            .map_err(|cause| page_changed(format_args!("in {function}, {cause}")))
    }

    /// Runs the caller's own JavaScript, and returns its value.
    pub fn run_code(&mut self, expression: &str) -> Result<Value> {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.command("Runtime.evaluate", params)?;
        if let Some(details) = reply.get("exceptionDetails") {
            let thrown =
                [&details["exception"]["description"], &details["exception"]["value"], &details["text"]];
            let thrown = thrown.into_iter().find_map(Value::as_str).unwrap_or_default();
            return Err(Error::input("desktop_script_failed", format!("the expression threw {thrown}")));
        }
        // JSON has no NaN, infinity or big integer, so those come as text.
        let field = if reply["result"].get("unserializableValue").is_some() {
            "unserializableValue"
        } else {
            "value"
        };
        Ok(reply["result"][field].take())
    }

    /// Returns a PNG of the rectangle `clip`, or of the whole page.
    pub fn screenshot(&mut self, clip: Option<Value>) -> Result<Vec<u8>> {
        let mut params = json!({"format": "png"});
        clip.into_iter().for_each(|clip| params["clip"] = clip);
        let reply = self.command("Page.captureScreenshot", params)?;
        let png = reply["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
        png.ok_or_else(|| page_changed("Page.captureScreenshot gave no picture"))
    }

    fn command(&mut self, method: &str, params: Value) -> Result<Value> {
        let reply = self.connection.command(self.call, method, params, Instant::now() + self.timeout)?;
        reply.ok_or_else(|| Error {
            code: "desktop_not_responding",
            ..self.timeout_error("the page does not answer")
        })
    }

    fn page_error(&self, code: &str, message: String, hint: Option<String>) -> Error {
        match ERROR_CODES.into_iter().find(|known| *known == code) {
            Some("desktop_timeout") => self.timeout_error(message),
            Some(code) => Error { hint, ..Error::input(code, message) },
            None => page_changed(message),
        }
    }

    fn timeout_error(&self, cause: impl Display) -> Error {
        let limit = self.timeout.as_millis();
        Error::input("desktop_timeout", format!("TradingView Desktop was not ready in time: {cause}"))
            .hint(format!("look at the app; {TIMEOUT_VARIABLE} sets the limit, now {limit}"))
    }
}

pub fn page_changed(cause: impl Display) -> Error {
    Error::input("desktop_page_changed", format!("the app's page is not as expected: {cause}"))
        .hint("this version of the app may have changed it; `pineforge doctor --desktop` lists what it lacks")
}
