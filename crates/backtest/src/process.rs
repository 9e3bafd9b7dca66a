//! Starts a compiled script as a child process, and exchanges messages with it through pipes.

use std::io::{self, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_runtime::engine::protocol::{EngineReply, EngineRequest, NO_THREAD, SERVE};

use crate::build::CompiledProgram;

/// The most replies that are read ahead of the caller. The child then has to wait, which bounds memory use.
const MAX_QUEUED_REPLIES: usize = 256;
/// The start of the line that Rust prints before it aborts a program whose allocation failed.
const NO_MEMORY: &str = "memory allocation of";

/// A running script. The child exits when this value is dropped, and also if this process dies.
pub struct ScriptProcess {
    child: Child,
    replies: Receiver<EngineReply>,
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
        match process.replies.recv() {
            Ok(EngineReply::Ready(name)) if name == program.name => Ok(process),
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
        let (sender, replies) = mpsc::sync_channel(MAX_QUEUED_REPLIES);
        thread::Builder::new().spawn(move || {
            let mut stdout = BufReader::new(stdout);
            while EngineReply::read(&mut stdout).is_ok_and(|reply| sender.send(reply).is_ok()) {}
        })?;
        Ok(Self { child, replies })
    }

    pub fn send(&mut self, request: &EngineRequest) -> Result<()> {
        let sent = self.child.stdin.as_mut().is_some_and(|stdin| request.write(stdin).is_ok());
        if sent { Ok(()) } else { Err(self.crash_error()) }
    }

    /// Returns the next reply, or `None` if none comes within `timeout`.
    pub fn receive(&mut self, timeout: Duration) -> Result<Option<EngineReply>> {
        match self.replies.recv_timeout(timeout) {
            Ok(reply) => Ok(Some(reply)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(self.crash_error()),
        }
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Ends the child, and drops the replies that have not been received.
    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        self.replies = mpsc::channel().1;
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

impl Drop for ScriptProcess {
    fn drop(&mut self) {
        // `wait` closes the child's stdin, which makes it exit at once. Killing it would lose a profiler's output.
        self.child.wait().ok();
    }
}
