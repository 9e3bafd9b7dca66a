//! Stdio and Streamable HTTP, with the guards that HTTP needs.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::server::Server;
use super::{Transport, unserved};

/// Room for the largest export and two files of bars that a parity check may carry.
const MAX_MESSAGE_BYTES: usize = 192 << 20;
const LOCAL_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

pub async fn serve(server: Server, transport: Transport) -> Result<()> {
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

/// As a container's first process, the server would otherwise ignore `docker stop`.
#[cfg(unix)]
async fn terminated() -> Option<()> {
    use tokio::signal::unix::{SignalKind, signal};
    signal(SignalKind::terminate()).ok()?.recv().await
}

#[cfg(not(unix))]
async fn terminated() -> Option<()> {
    None
}

async fn stdio(server: Server) -> Result<()> {
    let pipes = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
    match server.serve(pipes.with_max_line_length(MAX_MESSAGE_BYTES)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(unserved),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(unserved(error)),
    }
}

async fn http(server: Server, address: SocketAddr, token: Option<String>) -> Result<()> {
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
    // Checking Host stops a web page that points its own name at this machine. So does a token.
    let config = match token {
        Some(_) => config.disable_allowed_hosts(),
        None => config
            .with_allowed_hosts(LOCAL_HOSTS.map(String::from).into_iter().chain([address.ip().to_string()])),
    };
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    let router = Router::new().route_service("/mcp", service).layer(from_fn_with_state(token, authorise));

    let listener =
        TcpListener::bind(address).await.map_err(|error| unserved(format!("{address}: {error}")))?;
    anstream::eprintln!("Serving MCP at http://{}/mcp", listener.local_addr().map_err(unserved)?);
    // An event stream is written in pieces, each of which would wait for the one before to be acknowledged.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, router).await.map_err(unserved)
}

async fn authorise(State(token): State<Option<String>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let sent = header
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // The time that comparing digests takes says nothing about the token.
    let is_right = |token: &String| sent.is_some_and(|(_, sent)| sha256(sent.trim()) == sha256(token));
    if token.as_ref().is_none_or(is_right) {
        return next.run(request).await;
    }
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], "this server needs its bearer token")
        .into_response()
}
