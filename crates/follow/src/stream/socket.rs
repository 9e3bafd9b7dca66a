//! Reads an exchange's WebSocket, keeps it alive, and connects again whenever it ends or falls silent.

use std::error::Error;
use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_base::task::lock;
use pineforge_data::bars::quoted;
use pineforge_data::exchange::client::crypto_provider;
use pineforge_data::exchange::venues::{StreamApi, StreamMessage};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tungstenite::http::Uri;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

use super::{CANCEL_INTERVAL, CandleRequest, SharedState};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Bybit wants a ping every 20 seconds, and OKX cuts a connection after 30 without one.
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// A connection that has not even answered a ping for this long is dead.
const MAX_SILENCE: Duration = Duration::from_secs(25);
/// A subscription can die while its connection lives. Bybit's candles may be a minute apart.
const MAX_CANDLE_SILENCE: Duration = Duration::from_secs(150);
const MAX_PAUSE: Duration = Duration::from_secs(30);
const MAX_MESSAGE_BYTES: usize = 1 << 20;

trait Transport: Read + Write {}
impl<T: Read + Write> Transport for T {}

type Socket = WebSocket<Box<dyn Transport>>;
type SocketResult<T> = Result<T, Box<dyn Error>>;

pub fn run(shared: &SharedState, url: &str) {
    let listing = &shared.request.listing;
    let Some(api) = &listing.venue.api(listing.category).stream else { return };
    // Binance allows one connection a second, and other feeds share that. Only a local server lacks TLS.
    let spacing = Duration::from_millis(if url.starts_with("ws://") { 50 } else { 3000 });
    let mut reader = SocketReader { shared, api, is_down: false, failures: 0 };
    while !shared.task.is_cancelled() {
        let started = Instant::now();
        let outcome = reader.subscribe(url);
        // Whether or not that worked, REST has to supply what closed before it.
        shared.poll_now();
        if let Err(cause) = outcome.and_then(|socket| reader.read(socket))
            && !std::mem::replace(&mut reader.is_down, true)
        {
            shared.notice(format_args!(
                "the stream is down ({cause}), so closed bars are polled until it is back"
            ));
        }
        let pause = (spacing * (1 << reader.failures.min(10))).min(MAX_PAUSE);
        reader.failures += 1;
        shared.sleep(pause.saturating_sub(started.elapsed()));
    }
}

struct SocketReader<'a> {
    shared: &'a SharedState,
    api: &'a StreamApi,
    /// Whether an outage has been reported, and no candle has come since.
    is_down: bool,
    /// The number of connections since the last candle.
    failures: u32,
}

impl SocketReader<'_> {
    fn subscribe(&self, url: &str) -> SocketResult<Socket> {
        let CandleRequest { listing, timeframe, .. } = &self.shared.request;
        let interval = (listing.venue.api(listing.category).interval_name)(*timeframe);
        let subscription = (self.api.subscription)(listing.category, &listing.native_symbol(), &interval);
        let mut socket = connect(format!("{url}{}", subscription.path).parse()?)?;
        if let Some(request) = subscription.request {
            socket.send(Message::text(request.to_string()))?;
        }
        Ok(socket)
    }

    /// Reads until the connection fails, the exchange announces its end, or the stream is dropped.
    fn read(&mut self, mut socket: Socket) -> SocketResult<()> {
        let [mut pinged_at, mut heard_at, mut candle_at] = [Instant::now(); 3];
        while !self.shared.task.is_cancelled() {
            if pinged_at.elapsed() >= PING_INTERVAL {
                socket.send(self.api.ping.map_or(Message::Ping(Default::default()), Message::text))?;
                pinged_at = Instant::now();
            }
            if heard_at.elapsed() > MAX_SILENCE || candle_at.elapsed() > MAX_CANDLE_SILENCE {
                return Err("it has fallen silent".into());
            }
            // Reading also answers the server's pings.
            let message = match socket.read() {
                Ok(Message::Close(_)) => return Err("the exchange closed it".into()),
                Ok(message) => message,
                Err(tungstenite::Error::Io(error))
                    if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) =>
                {
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            heard_at = Instant::now();
            // OKX's `pong` is not JSON.
            let Message::Text(text) = message else { continue };
            let Ok(json) = serde_json::from_str(&text) else { continue };
            match (self.api.parse)(&json, self.shared.request.listing.category)
                .map_err(|error| error.message)?
            {
                StreamMessage::Candles(candles) => {
                    let mut sequence = lock(&self.shared.sequence);
                    candles
                        .into_iter()
                        .for_each(|candle| sequence.add_streamed(candle, &self.shared.listener));
                    if sequence.is_poll_due {
                        self.shared.poll_moved.notify_one();
                    }
                    (candle_at, self.failures) = (Instant::now(), 0);
                    if std::mem::take(&mut self.is_down) {
                        self.shared.notice("the stream is back");
                    }
                }
                StreamMessage::Ending => break,
                StreamMessage::Refusal(why) => {
                    return Err(format!("the exchange answered {}", quoted(why.as_bytes())).into());
                }
                StreamMessage::Other => {}
            }
        }
        Ok(())
    }
}

fn connect(uri: Uri) -> SocketResult<Socket> {
    let is_secure = match uri.scheme_str() {
        Some("wss") => true,
        Some("ws") => false,
        _ => return Err("its address must begin with wss:// or ws://".into()),
    };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let mut attempt = Err(io::Error::other("its host has no address"));
    for address in (host, uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 })).to_socket_addrs()? {
        attempt = attempt.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let tcp = attempt?;
    tcp.set_nodelay(true)?;
    tcp.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    tcp.set_write_timeout(Some(CONNECT_TIMEOUT))?;
    let transport: Box<dyn Transport> = if is_secure {
        let connection = ClientConnection::new(tls_config()?, host.to_owned().try_into()?)?;
        Box::new(StreamOwned::new(connection, tcp.try_clone()?))
    } else {
        Box::new(tcp.try_clone()?)
    };
    // The read buffer is cleared before each read, so a small one is quicker.
    let config = WebSocketConfig::default()
        .read_buffer_size(4096)
        .max_frame_size(Some(MAX_MESSAGE_BYTES))
        .max_message_size(Some(MAX_MESSAGE_BYTES));
    let (socket, _) = tungstenite::client::client_with_config(uri, transport, Some(config))
        .map_err(|error| error.to_string())?;
    tcp.set_read_timeout(Some(CANCEL_INTERVAL))?;
    Ok(socket)
}

fn tls_config() -> SocketResult<Arc<ClientConfig>> {
    let roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    let builder =
        ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}
