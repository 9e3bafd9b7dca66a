//! The language server. It turns the protocol's messages into the queries of `pineforge_transpiler::ide`.
//!
//! One thread handles the messages in order. Checking is quick, so nothing is cancelled: an edit only marks its
//! document, which is checked when a request needs it or when the editor pauses.

mod diagnostics;
mod lines;
mod protocol;
mod requests;
mod uri;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use pineforge_base::error::{Error, Result};
use protocol::{DocumentChange, DocumentParams, Reply, failure, parse};
use serde_json::{Value, json};
use workspace::Workspace;

/// How long the editor must be silent before a document is checked, so that a burst of edits is checked once.
const PAUSE: Duration = Duration::from_millis(2);

/// Serves until the editor says `exit` or closes the connection. As the protocol asks, the exit code is 1 unless
/// it said `shutdown` first.
pub fn serve(libraries: Option<PathBuf>) -> Result<ExitCode> {
    let (connection, threads) = Connection::stdio();
    let mut server = Server { connection, libraries, workspace: None, is_shut_down: false };
    while let Some(message) = server.next_message() {
        match message {
            Message::Request(request) => server.answer(request),
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => server.take_note(notification),
            Message::Response(_) => {}
        }
    }
    let exit_code = ExitCode::from(u8::from(!server.is_shut_down));
    drop(server);
    let broken =
        |error| Error::input("connection_failed", format!("the connection to the editor failed: {error}"));
    threads.join().map(|()| exit_code).map_err(broken)
}

struct Server {
    connection: Connection,
    /// The folder of `--libraries`.
    libraries: Option<PathBuf>,
    /// There is none before `initialize`.
    workspace: Option<Workspace>,
    is_shut_down: bool,
}

impl Server {
    /// Waits for a message, and meanwhile publishes the diagnostics that are out of date.
    fn next_message(&mut self) -> Option<Message> {
        while let Some(workspace) = self.workspace.as_mut().filter(|workspace| workspace.has_unpublished()) {
            match self.connection.receiver.recv_timeout(PAUSE) {
                Err(error) if error.is_timeout() => {}
                received => return received.ok(),
            }
            let uri = workspace.take_unpublished()?;
            let published = guarded(|| diagnostics::published(workspace, &uri));
            self.notify("textDocument/publishDiagnostics", published);
        }
        self.connection.receiver.recv().ok()
    }

    fn answer(&mut self, Request { id, method, params }: Request) {
        let response_result = match (method.as_str(), &mut self.workspace) {
            _ if self.is_shut_down => Err(failure(ErrorCode::InvalidRequest, "the server has shut down")),
            ("initialize", None) => self.initialize(params),
            (_, None) => Err(failure(ErrorCode::ServerNotInitialized, "`initialize` must come first")),
            ("shutdown", Some(_)) => {
                (self.is_shut_down, self.workspace) = (true, None);
                Ok(Value::Null)
            }
            (method, Some(workspace)) => guarded(|| requests::answer(workspace, method, params)),
        };
        self.send(Response { id, response_result });
    }

    fn initialize(&mut self, params: Value) -> Reply {
        let folders =
            params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        let mut roots: Vec<_> =
            folders.chain([&params["rootUri"]]).filter_map(|root| uri::to_path(root.as_str()?)).collect();
        roots.dedup();
        let option =
            params["initializationOptions"]["libraries"].as_str().filter(|folder| !folder.is_empty());
        let option = option.map(|folder| roots.first().cloned().unwrap_or_default().join(folder));
        self.workspace = Some(Workspace::new(roots, option.or(self.libraries.take())));
        Ok(json!({
            "capabilities": requests::capabilities(),
            "serverInfo": {"name": "pineforge", "version": env!("CARGO_PKG_VERSION")},
        }))
    }

    fn take_note(&mut self, Notification { method, params }: Notification) {
        let Some(workspace) = &mut self.workspace else { return };
        let handled = match method.as_str() {
            "textDocument/didOpen" => {
                parse(params).map(|DocumentParams { text_document }| workspace.open(text_document))
            }
            "textDocument/didChange" => parse(params).map(|change: DocumentChange| workspace.change(change)),
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {
                return workspace.recheck_importers();
            }
            "textDocument/didClose" => {
                let cleared = parse(params).map(|DocumentParams { text_document }| {
                    workspace.close(&text_document.uri);
                    json!({"uri": text_document.uri, "diagnostics": []})
                });
                return self.notify("textDocument/publishDiagnostics", cleared);
            }
            _ => Ok(()),
        };
        if let Err(error) = handled {
            self.log_error(&error.message);
        }
    }

    /// Sends a notification, or logs why it could not be made.
    fn notify(&self, method: &str, params: Reply) {
        match params {
            Ok(params) => self.send(Notification { method: method.into(), params }),
            Err(error) => self.log_error(&error.message),
        }
    }

    fn log_error(&self, message: &str) {
        self.notify("window/logMessage", Ok(json!({"type": 1, "message": message})));
    }

    /// If the editor has gone, the loop ends when it next reads.
    fn send(&self, message: impl Into<Message>) {
        self.connection.sender.send(message.into()).ok();
    }
}

/// Turns a bug into one failed message, so that the editor keeps its server.
fn guarded(work: impl FnOnce() -> Reply) -> Reply {
    let bug =
        |_| Err(failure(ErrorCode::InternalError, "pineforge has a bug: its error output has the details"));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(bug)
}
