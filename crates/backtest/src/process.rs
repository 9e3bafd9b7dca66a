//! A compiled script, running as a child process.

use std::io::{self, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_runtime::engine::protocol::{NO_THREAD, Reply, Request, SERVE};

use crate::build::Program;

/// Replies read ahead of the caller. Beyond these the child waits, so that memory stays flat.
const READ_AHEAD: usize = 256;
/// Rust says this before it aborts a program that has been refused memory.
const NO_MEMORY: &str = "memory allocation of";

/// Ends the child when dropped. The child also ends by itself if this process dies.
pub struct Process {
    child: Child,
    replies: Receiver<Reply>,
}

impl Process {
    pub fn start(program: &Program, threads: usize) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            // So that the next attempt builds it afresh.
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
            Ok(Reply::Ready(name)) if name == program.name => Ok(process),
            Ok(_) => Err(unusable(&"it is another script's program")),
            Err(_) => Err(unusable(&process.last_words()?)),
        }
    }

    fn spawn(program: &Program, threads: usize) -> io::Result<Self> {
        let mut command = Command::new(&program.path);
        command.args([SERVE, &threads.to_string()]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, replies) = mpsc::sync_channel(READ_AHEAD);
        thread::Builder::new().spawn(move || {
            let mut stdout = BufReader::new(stdout);
            while Reply::read(&mut stdout).is_ok_and(|reply| sender.send(reply).is_ok()) {}
        })?;
        Ok(Self { child, replies })
    }

    pub fn send(&mut self, request: &Request) -> Result<()> {
        let sent = self.child.stdin.as_mut().is_some_and(|stdin| request.write(stdin).is_ok());
        if sent { Ok(()) } else { Err(self.died()) }
    }

    /// The next reply, unless none comes within `patience`.
    pub fn receive(&mut self, patience: Duration) -> Result<Option<Reply>> {
        match self.replies.recv_timeout(patience) {
            Ok(reply) => Ok(Some(reply)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(self.died()),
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

    fn died(&mut self) -> Error {
        let message = match self.last_words() {
            Ok(words) => format!("the compiled script stopped without an answer: {words}"),
            Err(error) => return error,
        };
        Error::new(ErrorKind::Run, "harness_internal_error", message)
            .hint("if the system did not run out of memory, this is a bug in pineforge; please report it")
    }

    /// How the child ended, or the error if that was for want of memory or threads.
    fn last_words(&mut self) -> Result<String> {
        self.kill();
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let said =
            self.child.stderr.take().and_then(|pipe| io::read_to_string(pipe).ok()).unwrap_or_default();
        match said.lines().find(|line| line.starts_with(NO_THREAD) || line.starts_with(NO_MEMORY)) {
            Some(cause) => Err(Error::out_of_resources(cause)),
            None => Ok(format!("{status}\n{said}").trim_end().to_owned()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This closes its stdin, on which it exits at once. Killing it would lose a profiler's output.
        self.child.wait().ok();
    }
}
