//! Runs the server on stdio or Streamable HTTP, with HTTP's checks of the origin, the host and the token.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, http};
use hyper_util::rt::TokioIo;
use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::server::McpServer;
use super::stdio::StdioTransport;
use super::{Transport, serve_error};

/// Room for the largest export and two files of bars that a parity check may carry.
const MAX_MESSAGE_BYTES: usize = 192 << 20;
const LOCAL_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub async fn serve(server: McpServer, transport: Transport) -> Result<()> {
    let serving = async {
        match transport {
            Transport::Stdio => stdio(server.clone()).await,
            Transport::Http { address, token } => http(server.clone(), address, token).await,
        }
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        Ok(()) = tokio::signal::ctrl_c() => Ok(()),
        Some(()) = terminated() => Ok(()),
    };
    server.close().await;
    outcome
}

/// Waits for SIGTERM. As a container's first process, the server would otherwise ignore `docker stop`.
#[cfg(unix)]
async fn terminated() -> Option<()> {
    use tokio::signal::unix::{SignalKind, signal};
    signal(SignalKind::terminate()).ok()?.recv().await
}

#[cfg(not(unix))]
async fn terminated() -> Option<()> {
    None
}

async fn stdio(server: McpServer) -> Result<()> {
    match server.serve(StdioTransport::start(MAX_MESSAGE_BYTES).map_err(serve_error)?).await {
        Ok(running) => running.waiting().await.map(drop).map_err(serve_error),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(serve_error(error)),
    }
}

async fn http(server: McpServer, address: SocketAddr, token: Option<String>) -> Result<()> {
    if token.is_none() && !address.ip().is_loopback() {
        return Err(Error::input(
            "token_needed",
            format!("other machines can reach {address}, so it needs a token"),
        )
        .hint(
            "set PINEFORGE_MCP_TOKEN to a long random secret, and have clients send it as a bearer token",
        ));
    }
    let origins = LOCAL_HOSTS.map(|host| [format!("http://{host}:*"), format!("https://{host}:*")]).concat();
    let config = StreamableHttpServerConfig::default()
        .with_allowed_origins(origins)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
    // Checking the Host header prevents DNS rebinding attacks. A token prevents them too, so it needs no such
    // check.
    let config = match token {
        Some(_) => config.disable_allowed_hosts(),
        None => config
            .with_allowed_hosts(LOCAL_HOSTS.map(String::from).into_iter().chain([address.ip().to_string()])),
    };
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    let endpoint = Arc::new(HttpEndpoint { service, token });

    let listener =
        TcpListener::bind(address).await.map_err(|error| serve_error(format!("{address}: {error}")))?;
    anstream::eprintln!("Serving MCP at http://{}/mcp", listener.local_addr().map_err(serve_error)?);
    loop {
        // A failure to accept, such as having too many open files, is temporary.
        let Ok((connection, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        // An event stream is written in small pieces, which Nagle's algorithm would delay.
        connection.set_nodelay(true).ok();
        let endpoint = endpoint.clone();
        let respond = service_fn(move |request| endpoint.clone().respond(request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), respond));
    }
}

struct HttpEndpoint {
    service: StreamableHttpService<McpServer, LocalSessionManager>,
    token: Option<String>,
}

impl HttpEndpoint {
    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> http::Result<Response<BoxBody<Bytes, Infallible>>> {
        if !self.is_authorised(&request) {
            return Response::builder()
                .status(StatusCode::UNAUTHORIZED)
                .header(WWW_AUTHENTICATE, "Bearer")
                .header(CONTENT_TYPE, "text/plain; charset=utf-8")
                .body(Full::from("this server needs its bearer token").boxed());
        }
        match request.uri().path() {
            "/mcp" => Ok(self.service.handle(request).await),
            _ => Response::builder().status(StatusCode::NOT_FOUND).body(BoxBody::default()),
        }
    }

    fn is_authorised(&self, request: &Request<Incoming>) -> bool {
        let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let sent = header
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // Digests are compared, so that the time the comparison takes reveals nothing about the token.
        let matches_sent =
            |token: &String| sent.is_some_and(|(_, sent)| sha256(sent.trim()) == sha256(token));
        self.token.as_ref().is_none_or(matches_sent)
    }
}
