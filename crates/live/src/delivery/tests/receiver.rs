//! A stand-in for a webhook's receiver on loopback, which can misbehave and records what it was sent.
//!
//! It uses only `std` and `fastrand`, so that other test crates can include it with `#[path]`.

#![allow(dead_code, reason = "each crate that includes this file uses a part of it")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{mem, thread};

/// The way in which the stand-in treats one connection.
#[derive(Clone, Debug)]
pub enum Behavior {
    /// Reads the request, and answers with this status.
    Answer(u16),
    /// Reads the request, and answers with one extra header line, if it is not empty, and a body.
    Reply {
        status: u16,
        header: String,
        body: String,
    },
    /// Answers 429, with this many seconds in `Retry-After`.
    Throttle(u32),
    /// Answers with this status, and points to `/redirected` on the same server.
    Redirect(u16),
    DropBeforeReading,
    DropAfterReading,
    /// Reads the request, waits, and closes the connection without an answer.
    Stall(Duration),
    /// Stops listening for this long. It takes no connection, and begins as soon as the one before is accepted.
    Refuse(Duration),
}

/// A request that was read to its end.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path and the query.
    pub target: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub arrived: Instant,
    /// The status of the answer, if there was one.
    pub status: Option<u16>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|header| header.1.as_str())
    }

    pub fn id(&self) -> &str {
        self.header("webhook-id").unwrap_or_default()
    }

    /// Whether a real receiver might have placed an order, which it has not if it turned the request away.
    pub fn may_have_acted(&self) -> bool {
        !matches!(self.status, Some(301 | 307 | 308 | 400..=499))
    }
}

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    is_stopped: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
        self.changed.notify_all();
    }

    fn wait_until(&self, limit: Duration, is_done: impl Fn(&State) -> bool) {
        drop(self.changed.wait_timeout_while(self.state.lock().unwrap(), limit, |state| !is_done(state)));
    }
}

pub struct StandInReceiver {
    address: SocketAddr,
    shared: Arc<Shared>,
    /// An open connection keeps the system from giving the port to another test while nothing listens on it.
    port_reservation: [TcpStream; 2],
}

impl StandInReceiver {
    /// Starts a receiver that answers 200 to everything.
    pub fn start() -> Self {
        Self::scripted([])
    }

    /// Starts a receiver that behaves in these ways in turn, and then answers 200.
    pub fn scripted(behaviors: impl Into<Vec<Behavior>>) -> Self {
        let mut behaviors = behaviors.into().into_iter();
        Self::with(move || behaviors.next().unwrap_or(Behavior::Answer(200)))
    }

    /// Starts a receiver that misbehaves with the probability `fault_rate`. It stalls or refuses for `pause`.
    pub fn seeded(seed: u64, fault_rate: f64, pause: Duration) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let faults = [
            Behavior::Answer(400),
            Behavior::Answer(500),
            Behavior::Throttle(0),
            Behavior::Redirect(307),
            Behavior::DropBeforeReading,
            Behavior::DropAfterReading,
            Behavior::Stall(pause),
            Behavior::Refuse(pause),
        ];
        Self::with(move || {
            if random.f64() < fault_rate {
                faults[random.usize(..faults.len())].clone()
            } else {
                Behavior::Answer(200)
            }
        })
    }

    /// Starts a receiver that asks `plan` for each behaviour, one connection ahead.
    pub fn with(plan: impl FnMut() -> Behavior + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let port_reservation = [TcpStream::connect(address).unwrap(), listener.accept().unwrap().0];
        let shared = Arc::new(Shared::default());
        let mut server =
            Server { address, listener: Some(listener), plan: Box::new(plan), shared: shared.clone() };
        let first = server.next_behavior();
        thread::spawn(move || server.run(first));
        Self { address, shared, port_reservation }
    }

    /// Returns the URL of a path, which begins with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.state.lock().unwrap().requests.clone()
    }

    /// Waits for the request at this index, from 0, and panics if it does not come within `limit`.
    pub fn wait_for_request(&self, index: usize, limit: Duration) -> Request {
        self.shared.wait_until(limit, |state| state.requests.len() > index);
        let request = self.shared.state.lock().unwrap().requests.get(index).cloned();
        request.unwrap_or_else(|| panic!("request {index} did not come"))
    }
}

impl Drop for StandInReceiver {
    fn drop(&mut self) {
        self.shared.update(|state| state.is_stopped = true);
        // A connection wakes the server from `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

struct Server {
    address: SocketAddr,
    listener: Option<TcpListener>,
    plan: Box<dyn FnMut() -> Behavior + Send>,
    shared: Arc<Shared>,
}

impl Server {
    fn next_behavior(&mut self) -> Behavior {
        let behavior = (self.plan)();
        if let Behavior::Refuse(_) = behavior {
            self.listener = None;
        }
        behavior
    }

    fn run(mut self, mut next: Behavior) {
        while !self.shared.state.lock().unwrap().is_stopped {
            if let Behavior::Refuse(pause) = next {
                self.shared.wait_until(pause, |state| state.is_stopped);
                next = self.next_behavior();
            } else if let Some(listener) = &self.listener {
                let Ok((stream, _)) = listener.accept() else { continue };
                let (behavior, shared) = (mem::replace(&mut next, self.next_behavior()), self.shared.clone());
                thread::spawn(move || serve(stream, behavior, &shared));
            } else {
                // Binding fails for a moment if a child process that is being started still holds the old socket.
                self.listener = TcpListener::bind(self.address).ok();
                thread::yield_now();
            }
        }
    }
}

fn serve(mut stream: TcpStream, behavior: Behavior, shared: &Shared) {
    let (status, header, body) = match &behavior {
        Behavior::Answer(status) => (Some(*status), String::new(), ""),
        Behavior::Reply { status, header, body } => (Some(*status), header.clone(), body.as_str()),
        Behavior::Throttle(seconds) => (Some(429), format!("Retry-After: {seconds}"), ""),
        Behavior::Redirect(status) => (Some(*status), "Location: /redirected".into(), ""),
        Behavior::DropAfterReading | Behavior::Stall(_) => (None, String::new(), ""),
        Behavior::DropBeforeReading | Behavior::Refuse(_) => return,
    };
    let Some(request) = read_request(&stream, status) else { return };
    shared.update(|state| state.requests.push(request));
    if let Behavior::Stall(pause) = behavior {
        shared.wait_until(pause, |state| state.is_stopped);
    }
    if let Some(status) = status {
        let header = if header.is_empty() { header } else { header + "\r\n" };
        let reply =
            format!("HTTP/1.1 {status} Status\r\n{header}Content-Length: {}\r\n\r\n{body}", body.len());
        let _ = stream.write_all(reply.as_bytes());
    }
}

/// Returns `None` if the connection ends before the request does.
fn read_request(stream: &TcpStream, status: Option<u16>) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut read_line = || {
        let mut line = String::new();
        reader.read_line(&mut line).ok()?;
        line.strip_suffix("\r\n").map(String::from)
    };
    let target = read_line()?.split(' ').nth(1)?.to_owned();
    let mut headers = Vec::new();
    while let Some((name, value)) = read_line()?.split_once(':') {
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    let length = headers.iter().find(|header| header.0 == "content-length");
    let mut body = vec![0; length.map_or(Some(0), |header| header.1.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        target,
        headers,
        body: String::from_utf8_lossy(&body).into(),
        arrived: Instant::now(),
        status,
    })
}
