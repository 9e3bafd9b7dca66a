//! A Chrome DevTools Protocol (CDP) client, for this machine only. It lists pages and sends commands to one.

use std::fmt::Display;
use std::io::ErrorKind::{TimedOut, WouldBlock};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

use super::launch::launch_advice;

/// How often a call that is waiting for a reply checks whether it has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The limit is high because a screenshot arrives as one frame.
const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// A page, or another debuggable object, in the app's list.
#[derive(Clone, Deserialize)]
pub struct CdpTarget {
    pub id: String,
    #[serde(rename = "type")]
    kind: String,
    pub url: String,
}

impl CdpTarget {
    /// Returns the id of the saved layout in a chart's address, which is empty for a chart that has none. Returns
    /// `None` for any other page.
    pub fn chart_id(&self) -> Option<&str> {
        let (_, path) = self.url.split_once("tradingview.com/chart")?;
        path.trim_start_matches('/').split(['/', '?', '#']).next()
    }
}

fn address(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

fn get(port: u16, topic: &str, timeout: Duration) -> Result<Vec<u8>> {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(timeout));
    let reply = config.build().new_agent().get(format!("http://{}/json/{topic}", address(port))).call();
    reply.and_then(|mut reply| reply.body_mut().read_to_vec()).map_err(|cause| unreachable_error(port, cause))
}

pub fn is_listening(port: u16, timeout: Duration) -> bool {
    get(port, "version", timeout).is_ok()
}

/// Lists the app's pages.
pub fn pages(port: u16, timeout: Duration) -> Result<Vec<CdpTarget>> {
    let list = get(port, "list", timeout)?;
    let targets: Vec<CdpTarget> = serde_json::from_slice(&list)
        .map_err(|_| unreachable_error(port, "what answers there gives no list of pages"))?;
    Ok(targets.into_iter().filter(|target| target.kind == "page").collect())
}

pub struct CdpConnection {
    socket: WebSocket<TcpStream>,
    last_id: u64,
}

impl CdpConnection {
    /// Connects to `target` on localhost. The address that the list gives is ignored, since it could name another
    /// host.
    pub fn open(port: u16, target: &CdpTarget, timeout: Duration) -> Result<Self> {
        let stream = TcpStream::connect_timeout(&address(port), timeout)
            .map_err(|cause| unreachable_error(port, cause))?;
        stream.set_nodelay(true).map_err(connection_lost)?;
        stream
            .set_read_timeout(Some(timeout))
            .and(stream.set_write_timeout(Some(timeout)))
            .map_err(connection_lost)?;
        let url = format!("ws://{}/devtools/page/{}", address(port), target.id);
        let config = WebSocketConfig::default()
            .max_frame_size(Some(MAX_MESSAGE_BYTES))
            .max_message_size(Some(MAX_MESSAGE_BYTES));
        let opened = tungstenite::client::client_with_config(url, stream, Some(config));
        let (socket, _) = opened.map_err(|cause| unreachable_error(port, cause))?;
        socket.get_ref().set_read_timeout(Some(POLL_INTERVAL)).map_err(connection_lost)?;
        Ok(Self { socket, last_id: 0 })
    }

    /// Sends a command and returns its result, or `None` if the deadline passes first.
    pub fn command(
        &mut self,
        call: &Call,
        method: &str,
        params: Value,
        deadline: Instant,
    ) -> Result<Option<Value>> {
        self.last_id += 1;
        let command = json!({ "id": self.last_id, "method": method, "params": params });
        self.socket.send(Message::text(command.to_string())).map_err(connection_lost)?;
        while Instant::now() < deadline {
            call.check_cancelled()?;
            let mut message: Value = match self.socket.read() {
                Ok(Message::Text(text)) => serde_json::from_str(&text).map_err(connection_lost)?,
                Ok(_) => continue,
                Err(tungstenite::Error::Io(error)) if matches!(error.kind(), WouldBlock | TimedOut) => {
                    continue;
                }
                Err(error) => return Err(connection_lost(error)),
            };
            if matches!(message["method"].as_str(), Some("Inspector.detached" | "Inspector.targetCrashed")) {
                return Err(connection_lost("the page closed or crashed"));
            }
            if message["id"] == self.last_id {
                return match message["error"]["message"].as_str() {
                    Some(cause) => Err(connection_lost(format_args!("{method} failed: {cause}"))),
                    None => Ok(Some(message["result"].take())),
                };
            }
        }
        Ok(None)
    }
}

fn unreachable_error(port: u16, cause: impl Display) -> Error {
    Error::input(
        "desktop_unreachable",
        format!("cannot reach TradingView Desktop at {}: {cause}", address(port)),
    )
    .hint(launch_advice(port))
}

pub fn connection_lost(cause: impl Display) -> Error {
    Error::input("desktop_connection_lost", format!("lost the connection to the chart: {cause}"))
        .hint("the next call connects again")
}
