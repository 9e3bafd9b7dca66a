//! Compiles a script for a task. Tasks that bring the same new script wait for one build of it.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use pineforge_base::error::Result;
use pineforge_base::task::{Task, lock};

use super::Script;
use crate::build::{self, BuildStep, Program};

/// The Rust of the scripts that some task is building.
static BUILDING: Mutex<Vec<String>> = Mutex::new(Vec::new());
static BUILD_ENDED: Condvar = Condvar::new();

impl Script {
    pub fn compile(&self, task: &Task) -> Result<Program> {
        let rust = self.rust()?;
        let _turn = Turn::wait_for(rust, task)?;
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

struct Turn<'a>(&'a str);

impl<'a> Turn<'a> {
    fn wait_for(rust: &'a str, task: &Task) -> Result<Self> {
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

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&BUILDING).retain(|rust| rust != self.0);
        BUILD_ENDED.notify_all();
    }
}
