//! What a handler can reach while it answers one call: its [`Task`], the workspace and the limits.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pineforge_runtime::engine;

use super::workspace::Workspace;
use crate::error::{Error, Result};
use crate::task::{Event, Task, lock};

/// The share of a call's progress that downloads take when they only prepare for a run.
const PREPARATION: f64 = 0.1;

pub struct Config {
    pub workspace: Workspace,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// For one run of a script.
    pub run_time: Duration,
    pub parity_time: Duration,
    pub memory_bytes: usize,
    /// A longer result goes to a file.
    pub inline_bytes: usize,
    /// Calls that run scripts or download at one time.
    pub running: usize,
    /// Such calls that may wait for their turn.
    pub waiting: usize,
}

pub struct Call {
    config: Arc<Config>,
    task: Task,
    status: Arc<Mutex<Status>>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Status {
    /// From 0 to 1.
    pub done: f64,
    pub message: String,
}

impl Deref for Call {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Call {
    pub fn new(config: Arc<Config>) -> Self {
        let status = Arc::new(Mutex::new(Status::default()));
        let shared = status.clone();
        let task = Task::new(move |event| match event {
            Event::Progress { done, message } => *lock(&shared) = Status { done, message: message.into() },
            Event::Notice(text) => lock(&shared).message = text.into(),
        });
        Self { config, task, status }
    }

    /// A call made by a command, which may use any path and take any time.
    pub fn of_command() -> Result<Self> {
        let limits = Limits {
            run_time: Duration::from_secs(u32::MAX.into()),
            parity_time: Duration::MAX,
            memory_bytes: engine::Limits::default().memory_bytes,
            inline_bytes: usize::MAX,
            running: 1,
            waiting: 0,
        };
        Ok(Self::new(Arc::new(Config { workspace: Workspace::new(Path::new("."), false, None)?, limits })))
    }

    pub fn limits(&self) -> Limits {
        self.config.limits
    }

    pub fn workspace(&self) -> &Workspace {
        &self.config.workspace
    }

    pub fn status(&self) -> Status {
        lock(&self.status).clone()
    }

    /// A file that the call may read. Pipes and devices are refused, since they can block for ever.
    pub fn input(&self, given: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.workspace().resolve(given.as_ref())?;
        if !path.is_file() {
            return Err(Error::input("file_unreadable", format!("there is no file at {}", path.display())));
        }
        self.reads(&path).map(|()| path)
    }

    /// A file that the call may write.
    pub fn output(&self, given: &str) -> Result<PathBuf> {
        let path = self.workspace().resolve(Path::new(given))?;
        if path.exists() && !path.is_file() {
            return Err(Error::unwritable(&path, "it is not a file").hint("choose another name"));
        }
        self.writes(&path).map(|()| path)
    }

    /// The part of the task that loads bars for a run.
    pub fn preparation(&self) -> Task {
        self.part(0.0..PREPARATION)
    }

    /// The part that follows it.
    pub fn work(&self) -> Task {
        self.part(PREPARATION..1.0)
    }
}
