//! The stdio transport, on which every request gets a reply.

use std::{io, thread};

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Empty, Stdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::message::{self, Incoming};

pub struct StdioTransport {
    incoming: mpsc::Receiver<Incoming>,
    /// rmcp's transport does the writing, and has nothing to read.
    output: AsyncRwTransport<RoleServer, Empty, Stdout>,
    /// The refusal that is being written. It is a task, since rmcp may drop a `receive` at any `await`.
    refusal: Option<JoinHandle<io::Result<()>>>,
}

impl StdioTransport {
    /// Starts to read stdin, on a thread that ends with the input or the process.
    pub fn start(max_message_bytes: usize) -> io::Result<Self> {
        let (sender, incoming) = mpsc::channel(1);
        thread::Builder::new().spawn(move || {
            let mut stdin = io::stdin().lock();
            let lines = std::iter::from_fn(|| message::read_line(&mut stdin, max_message_bytes).ok()?);
            lines.flatten().all(|incoming| sender.blocking_send(incoming).is_ok())
        })?;
        let output = AsyncRwTransport::new_server(tokio::io::empty(), tokio::io::stdout());
        Ok(Self { incoming, output, refusal: None })
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusal) = &mut self.refusal {
                refusal.await.ok();
                self.refusal = None;
            }
            match self.incoming.recv().await? {
                Incoming::Message(message) => return Some(*message),
                Incoming::Refused(error, id) => {
                    self.refusal = Some(tokio::spawn(self.send(ServerJsonRpcMessage::error(error, id))));
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}
