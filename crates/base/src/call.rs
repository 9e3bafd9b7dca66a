//! The context of one tool call: its [`Task`], the workspace and the limits.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pineforge_runtime::engine;

use super::workspace::Workspace;
use crate::error::{Error, Result};
use crate::task::{Task, TaskEvent, lock};

/// The fraction of a call's progress bar that loading bars takes, ahead of the run itself.
const PREPARATION_SHARE: f64 = 0.1;

/// The settings that all the calls of one server share.
pub struct CallConfig {
    pub workspace: Workspace,
    pub limits: CallLimits,
}

#[derive(Clone, Copy)]
pub struct CallLimits {
    /// The time limit for one run of a script.
    pub run_time: Duration,
    /// The time limit for a run in a parity check.
    pub parity_time: Duration,
    /// How long after its arrival a call may still wait for a build.
    pub build_wait: Duration,
    pub memory_bytes: usize,
    /// The longest result that is not replaced by its short form. It also sets [`Self::reply_bytes`].
    pub inline_bytes: usize,
    /// How many calls may run scripts or download at once.
    pub max_running: usize,
    /// How many more such calls may wait in the queue.
    pub max_waiting: usize,
}

impl CallLimits {
    pub const DEFAULT_INLINE_BYTES: usize = 40_000;
    /// A shorter reply would have no room to say what was cut from it.
    pub const MIN_REPLY_BYTES: usize = 2000;

    /// The size of the longest reply. An inline limit of 0 asks only for short forms, so those get the usual room.
    pub fn reply_bytes(&self) -> usize {
        match self.inline_bytes {
            0 => Self::DEFAULT_INLINE_BYTES,
            bytes => bytes.max(Self::MIN_REPLY_BYTES),
        }
    }
}

/// One call of a tool, from an MCP client or from a command. It dereferences to its [`Task`].
pub struct Call {
    config: Arc<CallConfig>,
    task: Task,
    status: Arc<Mutex<CallProgress>>,
}

/// The latest progress that a call's task has reported.
#[derive(Clone, Default, PartialEq)]
pub struct CallProgress {
    /// The fraction that is done, from 0 to 1.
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
    pub fn new(config: Arc<CallConfig>) -> Self {
        let status = Arc::new(Mutex::new(CallProgress::default()));
        let shared = status.clone();
        let task = Task::new(move |event| match event {
            TaskEvent::Progress { done, message } => {
                *lock(&shared) = CallProgress { done, message: message.into() }
            }
            TaskEvent::Notice(text) => lock(&shared).message = text.into(),
        });
        let task = task.with_build_deadline(Instant::now().checked_add(config.limits.build_wait));
        Self { config, task, status }
    }

    /// Creates a call for the command line, which may use any path and take any time.
    pub fn for_command() -> Result<Self> {
        let limits = CallLimits {
            run_time: Duration::from_secs(u32::MAX.into()),
            parity_time: Duration::MAX,
            build_wait: Duration::MAX,
            memory_bytes: engine::Limits::default().memory_bytes,
            inline_bytes: usize::MAX,
            max_running: 1,
            max_waiting: 0,
        };
        Ok(Self::new(Arc::new(CallConfig {
            workspace: Workspace::new(Path::new("."), false, None)?,
            limits,
        })))
    }

    pub fn limits(&self) -> CallLimits {
        self.config.limits
    }

    pub fn workspace(&self) -> &Workspace {
        &self.config.workspace
    }

    pub fn status(&self) -> CallProgress {
        lock(&self.status).clone()
    }

    /// Resolves a path and records it as an input. Pipes and devices are refused, since they can block for ever.
    pub fn input(&self, given: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.workspace().resolve(given.as_ref())?;
        if !path.is_file() {
            return Err(Error::input("file_unreadable", format!("there is no file at {}", path.display())));
        }
        self.reads(&path).map(|()| path)
    }

    /// Resolves a path and records it as an output. If it exists, it must be a regular file.
    pub fn output(&self, given: &str) -> Result<PathBuf> {
        let path = self.workspace().resolve(Path::new(given))?;
        if path.exists() && !path.is_file() {
            return Err(Error::unwritable(&path, "it is not a file").hint("choose another name"));
        }
        self.writes(&path).map(|()| path)
    }

    /// The part of the task that loads bars for a run.
    pub fn preparation(&self) -> Task {
        self.part(0.0..PREPARATION_SHARE)
    }

    /// The part of the task that follows [`Self::preparation`].
    pub fn work(&self) -> Task {
        self.part(PREPARATION_SHARE..1.0)
    }
}
