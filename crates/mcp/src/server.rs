//! Answers MCP requests from the table of tools. Each call runs on a blocking thread of its own.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use pineforge_base::call::{Call, CallConfig};
use pineforge_base::error::{Error, Result};
use pineforge_base::json::Object;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{Semaphore, watch};
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep, timeout};

use super::tool::{Tool, ToolReply, internal_error};
use super::{limit, listing};

/// How many calls that skip the queue may be in progress at once.
const MAX_LOOKUPS: usize = 64;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// Unchanged progress is sent again this often, since clients give up on a silent call and the first build
/// reports little.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long shutdown waits for calls to end: long enough for a script that ignores cancellation to be killed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct McpServer {
    config: Arc<CallConfig>,
    tools: Arc<[Arc<Tool>]>,
    instructions: Arc<str>,
    lookup_slots: Arc<Semaphore>,
    /// One permit for each queued call, whether it is waiting or running.
    queue_slots: Arc<Semaphore>,
    /// One permit for each queued call that is running.
    run_slots: Arc<Semaphore>,
    /// Signals shutdown. Every call in progress holds a receiver, so the channel closes when the last one ends.
    closing: watch::Sender<bool>,
}

impl McpServer {
    pub fn new(config: CallConfig, tools: Vec<Tool>, instructions: &str) -> Self {
        let limits = config.limits;
        Self {
            tools: tools.into_iter().map(Arc::new).collect(),
            config: Arc::new(config),
            instructions: instructions.into(),
            lookup_slots: Arc::new(Semaphore::new(MAX_LOOKUPS)),
            queue_slots: Arc::new(Semaphore::new(limits.max_running + limits.max_waiting)),
            run_slots: Arc::new(Semaphore::new(limits.max_running)),
            closing: watch::Sender::new(false),
        }
    }

    /// Cancels the calls in progress, and waits for their processes to end.
    pub async fn close(&self) {
        self.closing.send_replace(true);
        timeout(SHUTDOWN_TIMEOUT, self.closing.closed()).await.ok();
    }

    async fn execute(&self, tool: Arc<Tool>, call: Arc<Call>, arguments: Object) -> Result<ToolReply> {
        let slots = if tool.hints.queued { &self.queue_slots } else { &self.lookup_slots };
        let slot = slots.clone().try_acquire_owned().map_err(|_| {
            Error::input("server_busy", "too many calls are in progress")
                .hint("try again when some have ended")
        })?;
        let mut run_slot = None;
        if tool.hints.queued {
            call.progress(0.0, "waiting for other calls");
            run_slot = self.run_slots.clone().acquire_owned().await.ok();
            call.progress(0.0, "starting");
        }
        // The permits and the receiver move into the worker thread, which can outlive a cancelled request.
        let held = (slot, run_slot, self.closing.subscribe());
        let work = tokio::task::spawn_blocking(move || {
            let _held = held;
            tool.call(&call, arguments)
        });
        work.await.unwrap_or_else(|panic| Err(internal_error(&panic)))
    }
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pineforge-backtest-mcp", env!("CARGO_PKG_VERSION")))
            .with_instructions(&*self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(listing::describe(&self.tools)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name == request.name) else {
            return Err(ErrorData::invalid_params(format!("there is no tool `{:.128}`", request.name), None));
        };
        let call = CancelledOnDrop(Arc::new(Call::new(self.config.clone())));
        let mut closing = self.closing.subscribe();
        let outcome = tokio::select! {
            outcome = self.execute(tool.clone(), call.0.clone(), request.arguments.unwrap_or_default()) => outcome,
            () = report_progress(&call.0, &context) => Err(Error::cancelled()),
            () = context.ct.cancelled() => Err(Error::cancelled()),
            _ = closing.wait_for(|&closing| closing) => Err(Error::cancelled()),
        };
        let mut reply = outcome.unwrap_or_else(|error| ToolReply::from_error(&error));
        // Some clients show the model nothing but the structured content, so it would hide the pictures.
        if !reply.images.is_empty() {
            reply.structured = None;
        }
        if !limit::fits(&reply, &call.0) {
            let reader = self.tools.iter().find(|tool| tool.reads_saved_replies).map(|tool| tool.name);
            reply = block_in_place(|| limit::cut(reply, &call.0, tool.name, reader));
        }
        Ok(CallToolResponse::Complete(to_call_result(reply)))
    }
}

/// Cancels a call's work when its request ends, for whatever reason.
struct CancelledOnDrop(Arc<Call>);

impl Drop for CancelledOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Sends progress notifications, if the client asked for them. It never returns.
async fn report_progress(call: &Call, context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let (mut last, mut sent_at, mut percent) = (None, Instant::now(), 0.0_f64);
    loop {
        sleep(PROGRESS_INTERVAL).await;
        let status = call.status();
        if last.as_ref() == Some(&status) && sent_at.elapsed() < HEARTBEAT {
            continue;
        }
        // MCP requires progress to rise with each notification, so a stalled call creeps towards 100.
        percent = (99.9 * status.done.min(1.0)).max(percent + (100.0 - percent) * 1e-5);
        let note = ProgressNotificationParam::new(token.clone(), percent).with_total(100.0);
        context.peer.notify_progress(note.with_message(&status.message)).await.ok();
        (last, sent_at) = (Some(status), Instant::now());
    }
}

fn to_call_result(reply: ToolReply) -> CallToolResult {
    let images = reply.images.iter().map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
    let content = reply.blocks.into_iter().map(ContentBlock::text).chain(images);
    let mut result = CallToolResult::success(content.collect());
    (result.is_error, result.structured_content) = (Some(reply.is_error), reply.structured);
    result
}
