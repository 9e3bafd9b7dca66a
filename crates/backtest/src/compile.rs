//! Compiles a script for a task.
//!
//! Each build runs on a thread of its own. So tasks that need the same build share it, and it goes on when they stop
//! waiting.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::task::{Task, lock};

use super::CheckedScript;
use crate::build::{BuildStep, CompiledProgram, Compiler};

/// The code of the error with which a task stops waiting for a build. It is no fault of the script, and the same
/// request will work later.
pub const BUILD_IN_PROGRESS: &str = "build_in_progress";

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Most scripts build in less than this, so a task waits this long for its script even after its deadline.
const MIN_SCRIPT_WAIT: Duration = Duration::from_secs(5);

/// The builds that are running, and the failed ones that a task was told to ask about again.
static BUILDS: Mutex<Vec<Arc<SharedBuild>>> = Mutex::new(Vec::new());

impl CheckedScript {
    /// Returns the script's program, from the cache or by building it, and reports progress to `task`.
    ///
    /// Fails with [`BUILD_IN_PROGRESS`] if the build outlasts the task's deadline.
    pub fn compile(&self, task: &Task) -> Result<CompiledProgram> {
        let (rust, compiler) = (self.rust()?, Compiler::find()?);
        task.check_cancelled()?;
        if let Some(program) = compiler.cached(rust) {
            return Ok(program);
        }
        SharedBuild::find_or_start(BuildTarget::Runtime)?.wait(task, task.build_deadline())?;
        task.progress(0.0, "compiling the script");
        let deadline = task.build_deadline().map(|deadline| deadline.max(Instant::now() + MIN_SCRIPT_WAIT));
        SharedBuild::find_or_start(BuildTarget::Script(rust.into()))?.wait(task, deadline)?;
        task.check_cancelled()?;
        compiler.build_program(rust)
    }
}

/// Starts to build the runtime in the background, unless it is cached. A failure is left for the first task that
/// needs the runtime to meet again.
pub fn start_building_runtime() {
    SharedBuild::find_or_start(BuildTarget::Runtime).ok();
}

#[derive(PartialEq)]
enum BuildTarget {
    Runtime,
    /// The program of this Rust.
    Script(String),
}

struct SharedBuild {
    target: BuildTarget,
    state: Mutex<BuildState>,
    changed: Condvar,
}

#[derive(Default)]
struct BuildState {
    steps: Vec<BuildStep>,
    outcome: Option<Result<()>>,
    /// A task was told to ask again. If the build fails, the next one must hear why: starting afresh could make it
    /// wait in vain each time.
    is_awaited: bool,
}

impl SharedBuild {
    fn find_or_start(target: BuildTarget) -> Result<Arc<Self>> {
        let mut builds = lock(&BUILDS);
        if let Some(build) = builds.iter().find(|build| build.target == target) {
            return Ok(build.clone());
        }
        let build = Arc::new(Self { target, state: Mutex::default(), changed: Condvar::new() });
        let worker = build.clone();
        thread::Builder::new().spawn(move || worker.run()).map_err(Error::out_of_resources)?;
        builds.push(build.clone());
        Ok(build)
    }

    fn run(&self) {
        let mut on_step = |step| {
            lock(&self.state).steps.push(step);
            self.changed.notify_all();
        };
        let build = AssertUnwindSafe(|| match &self.target {
            BuildTarget::Runtime => Compiler::find()?.build_runtime(&mut on_step).map(drop),
            BuildTarget::Script(rust) => Compiler::find()?.build_program(rust).map(drop),
        });
        let panicked = |_| Err(Error::new(ErrorKind::Build, "build_failed", "the build ended in a panic"));
        let outcome = catch_unwind(build).unwrap_or_else(panicked);
        let mut state = lock(&self.state);
        if outcome.is_ok() || !state.is_awaited {
            self.unregister();
        }
        state.outcome = Some(outcome);
        self.changed.notify_all();
    }

    fn unregister(&self) {
        lock(&BUILDS).retain(|build| !std::ptr::eq(&**build, self));
    }

    fn wait(&self, task: &Task, deadline: Option<Instant>) -> Result<()> {
        let (mut state, mut reported) = (lock(&self.state), 0);
        let is_runtime = self.target == BuildTarget::Runtime;
        loop {
            state.steps[reported..].iter().for_each(|step| report(step, task));
            reported = state.steps.len();
            if let Some(outcome) = &state.outcome {
                self.unregister();
                return outcome.clone();
            }
            // A cancelled task stays with its script, so that a limit on tasks also limits the compilers that run.
            if is_runtime {
                task.check_cancelled()?;
            }
            // Until its first step, the runtime is only being looked up in the cache.
            let is_building = !is_runtime || reported > 0;
            if is_building && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                state.is_awaited = true;
                return Err(self.in_progress_error());
            }
            state = self.changed.wait_timeout(state, POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn in_progress_error(&self) -> Error {
        let message = match self.target {
            BuildTarget::Runtime => {
                "the first build is still under way: it happens once, and takes a few minutes at most"
            }
            BuildTarget::Script(_) => "the first build of this script is still under way",
        };
        Error::input(BUILD_IN_PROGRESS, message)
            .hint("nothing is wrong, and the build goes on: ask again now, with the same arguments")
    }
}

fn report(step: &BuildStep, task: &Task) {
    match step {
        BuildStep::Waiting => task.notice("Waiting for another pineforge to build the runtime."),
        BuildStep::Started => {
            task.notice("Building the runtime. This happens once, and takes a minute or two.")
        }
        BuildStep::Built(name) => task.progress(0.0, &format!("building the runtime: {name} is done")),
    }
}
