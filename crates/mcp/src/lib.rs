//! Serves a list of [`Tool`]s over the Model Context Protocol. The tools themselves are in `src/mcp`.
//!
//! Each tool has a blocking handler, which reaches files, progress and cancellation through its `Call`. The
//! server fits every tool to real clients: `coerce` mends the types of arguments, `listing` keeps the list of tools
//! short, and `limit` bounds each reply.

mod coerce;
mod limit;
mod listing;
mod message;
mod server;
mod shrink;
mod stdio;
mod tool;
mod transport;

use std::net::SocketAddr;

use pineforge_base::call::CallConfig;
use pineforge_base::error::{Error, Result};

pub use limit::{SAVED_REPLIES, page_of_items, page_of_text};
pub use tool::{Hints, NoArguments, Tool, ToolReply, internal_error};

pub enum Transport {
    Stdio,
    Http { address: SocketAddr, token: Option<String> },
}

/// Serves until the input ends or the process is told to stop. `instructions` tell a model how to use the tools.
pub fn serve(config: CallConfig, tools: Vec<Tool>, instructions: &str, transport: Transport) -> Result<()> {
    let server = server::McpServer::new(config, tools, instructions);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(serve_error)?;
    let outcome = runtime.block_on(transport::serve(server, transport));
    // A call that is stuck in blocking work cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

fn serve_error(cause: impl std::fmt::Display) -> Error {
    Error::input("server_failed", format!("cannot serve MCP: {cause}"))
}
