//! Starts a compiled script as a child process, and exchanges messages with it through pipes.

use std::io::{self, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;
use std::{fs, thread, vec};

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_runtime::engine::protocol::{EngineReply, EngineRequest, NO_THREAD, SERVE};

use crate::build::CompiledProgram;

/// The most batches of replies that are read ahead of the caller. The child then has to wait, which bounds memory use.
const MAX_QUEUED_BATCHES: usize = 4;
const MAX_BATCH_REPLIES: usize = 64;
/// The size of a pipe's buffer on Linux.
const PIPE_BYTES: usize = 64 << 10;
/// The start of the line that Rust prints before it aborts a program whose allocation failed.
const NO_MEMORY: &str = "memory allocation of";

/// A running script. The child exits when this value is dropped, and also if this process dies.
pub struct ScriptProcess {
    child: Child,
    batches: Receiver<Vec<EngineReply>>,
    /// The rest of the batch that was received last.
    replies: vec::IntoIter<EngineReply>,
}

impl ScriptProcess {
    /// Starts `program`, and waits for it to confirm its name.
    pub fn start(program: &CompiledProgram, threads: usize) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            // Removing the file makes the next attempt build it again.
            fs::remove_file(&program.path).ok();
            let message = format!("cannot start {}: {cause}", program.path.display());
            Error::new(ErrorKind::Build, "cache_unusable", message)
                .hint("try again, or set PINEFORGE_CACHE_DIR to a folder from which programs may run")
        };
        let mut process = Self::spawn(program, threads).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory | io::ErrorKind::WouldBlock => Error::out_of_resources(error),
            _ => unusable(&error),
        })?;
        match process.batches.recv().as_deref() {
            Ok([EngineReply::Ready(name)]) if *name == program.name => Ok(process),
            Ok(_) => Err(unusable(&"it is another script's program")),
            Err(_) => Err(unusable(&process.describe_exit()?)),
        }
    }

    fn spawn(program: &CompiledProgram, threads: usize) -> io::Result<Self> {
        let mut command = Command::new(&program.path);
        command.args([SERVE, &threads.to_string()]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, batches) = mpsc::sync_channel(MAX_QUEUED_BATCHES);
        thread::Builder::new().spawn(move || read_replies(stdout, &sender))?;
        Ok(Self { child, batches, replies: Vec::new().into_iter() })
    }

    pub fn send(&mut self, request: &EngineRequest) -> Result<()> {
        let sent = self.child.stdin.as_mut().is_some_and(|stdin| request.write(stdin).is_ok());
        if sent { Ok(()) } else { Err(self.crash_error()) }
    }

    /// Returns the next reply, or `None` if none comes within `timeout`.
    pub fn receive(&mut self, timeout: Duration) -> Result<Option<EngineReply>> {
        if self.replies.len() == 0 {
            match self.batches.recv_timeout(timeout) {
                Ok(batch) => self.replies = batch.into_iter(),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(self.crash_error()),
            }
        }
        Ok(self.replies.next())
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Ends the child, and drops the replies that have not been received.
    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        (self.batches, self.replies) = (mpsc::channel().1, Vec::new().into_iter());
    }

    fn crash_error(&mut self) -> Error {
        let message = match self.describe_exit() {
            Ok(details) => format!("the compiled script stopped without an answer: {details}"),
            Err(error) => return error,
        };
        Error::new(ErrorKind::Run, "harness_internal_error", message)
            .hint("if the system did not run out of memory, this is a bug in pineforge; please report it")
    }

    /// Ends the child, and returns its exit status and stderr. Fails if the child ran out of memory or threads.
    fn describe_exit(&mut self) -> Result<String> {
        self.kill();
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let stderr =
            self.child.stderr.take().and_then(|pipe| io::read_to_string(pipe).ok()).unwrap_or_default();
        match stderr.lines().find(|line| line.starts_with(NO_THREAD) || line.starts_with(NO_MEMORY)) {
            Some(cause) => Err(Error::out_of_resources(cause)),
            None => Ok(format!("{status}\n{stderr}").trim_end().to_owned()),
        }
    }
}

/// Passes on the replies that arrive together as one batch, since waking the caller for each would cost more than
/// decoding it.
fn read_replies(stdout: ChildStdout, batches: &SyncSender<Vec<EngineReply>>) {
    let (mut stdout, mut batch) = (BufReader::with_capacity(PIPE_BYTES, stdout), Vec::new());
    while let Ok(reply) = EngineReply::read(&mut stdout) {
        batch.push(reply);
        let is_complete = stdout.buffer().is_empty() || batch.len() == MAX_BATCH_REPLIES;
        if is_complete && batches.send(std::mem::take(&mut batch)).is_err() {
            return;
        }
    }
    if !batch.is_empty() {
        batches.send(batch).ok();
    }
}

impl Drop for ScriptProcess {
    fn drop(&mut self) {
        // `wait` closes the child's stdin, which makes it exit at once. Killing it would lose a profiler's output.
        self.child.wait().ok();
    }
}
