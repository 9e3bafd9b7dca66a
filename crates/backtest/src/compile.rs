//! Compiles a script for a task. Tasks that need the same uncached script share one build of it.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use pineforge_base::error::Result;
use pineforge_base::task::{Task, lock};

use super::CheckedScript;
use crate::build::{self, BuildStep, CompiledProgram};

/// The generated Rust of each script that a task of this process is building.
static BUILDING: Mutex<Vec<String>> = Mutex::new(Vec::new());
static BUILD_ENDED: Condvar = Condvar::new();

impl CheckedScript {
    /// Returns the script's program, from the cache or by building it, and reports progress to `task`.
    pub fn compile(&self, task: &Task) -> Result<CompiledProgram> {
        let rust = self.rust()?;
        let _guard = BuildGuard::acquire(rust, task)?;
        let program = build::compile(rust, &mut |step| match step {
            BuildStep::Waiting => task.notice("Waiting for another pineforge to build the runtime."),
            BuildStep::Runtime(None) => {
                task.notice("Building the runtime. This happens once, and takes a minute or two.")
            }
            BuildStep::Runtime(Some(name)) => {
                task.progress(0.0, &format!("building the runtime: {name} is done"))
            }
            BuildStep::Script => task.progress(0.0, "compiling the script"),
        })?;
        task.check_cancelled().map(|()| program)
    }
}

/// Keeps other tasks from building the same Rust until it is dropped.
struct BuildGuard<'a>(&'a str);

impl<'a> BuildGuard<'a> {
    /// Waits until no other task is building `rust`, and checks for cancellation ten times a second.
    fn acquire(rust: &'a str, task: &Task) -> Result<Self> {
        let mut building = lock(&BUILDING);
        while building.iter().any(|other| other == rust) {
            task.check_cancelled()?;
            let waited = BUILD_ENDED.wait_timeout(building, Duration::from_millis(100));
            building = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        building.push(rust.into());
        Ok(Self(rust))
    }
}

impl Drop for BuildGuard<'_> {
    fn drop(&mut self) {
        lock(&BUILDING).retain(|rust| rust != self.0);
        BUILD_ENDED.notify_all();
    }
}
