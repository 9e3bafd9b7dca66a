//! Tests the build cache and the `cache` and `doctor` commands, mostly on temporary caches.

mod common;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use common::{SAMPLE_BARS, exits, hide_rust, pineforge};
use serde_json::{Value, json};
use tempfile::TempDir;

const SMA_CROSS: &str = "corpus/examples/sma_cross.pine";

struct TestCache {
    folder: TempDir,
    prefix: Option<PathBuf>,
}

impl TestCache {
    fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), prefix: None }
    }

    /// Returns an empty cache that uses the user's runtime as a prebuilt one, as the container images do.
    fn with_the_users_runtime() -> Self {
        let usage = json_of(0, pineforge(&["cache"]));
        Self { prefix: Some(Path::new(usage["path"].as_str().unwrap()).join("v1")), ..Self::empty() }
    }

    fn runtimes_and_scripts(&self) -> Value {
        let usage = json_of(0, self.command(&["cache"]));
        json!([usage["runtimes"], usage["scripts"]])
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = pineforge(arguments);
        command.env("PINEFORGE_CACHE_DIR", self.folder.path());
        command.envs(self.prefix.iter().map(|prefix| ("PINEFORGE_PREFIX", prefix)));
        command
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts a build, and returns it once `folder` holds a file whose name ends with `ending`.
    fn build_until(&self, folder: &str, ending: &str) -> Child {
        let mut command = self.command(&["build", SMA_CROSS]);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut build = command.stderr(Stdio::null()).spawn().unwrap();
        while !has_file_ending(&self.path(folder), ending) {
            assert_eq!(build.try_wait().unwrap(), None, "the build ended before it could be killed");
            thread::sleep(Duration::from_millis(10));
        }
        build
    }
}

fn has_file_ending(folder: &Path, ending: &str) -> bool {
    let mut paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.any(|path| path.to_string_lossy().ends_with(ending) || has_file_ending(&path, ending))
}

fn kill_with_children(mut build: Child) {
    let id = build.id().to_string();
    let killed = if cfg!(windows) {
        Command::new("taskkill").args(["/F", "/T", "/PID", &id]).output()
    } else {
        Command::new("sh").args(["-c", &format!("kill -s KILL -- -{id}")]).output()
    };
    assert!(killed.is_ok() && !build.wait().unwrap().success());
}

#[track_caller]
fn json_of(code: i32, mut command: Command) -> Value {
    serde_json::from_str(&exits(code, command.arg("--json")).0).unwrap()
}

/// Building a whole runtime takes minutes, so that is left to `tools/check_install.sh`.
#[test]
fn a_killed_build_of_the_runtime_leaves_no_runtime_and_no_lock() {
    let cache = TestCache::empty();
    kill_with_children(cache.build_until("v1/workshops", "main.rs"));
    kill_with_children(cache.build_until("v1/workshops", ".rmeta"));
    assert_eq!(cache.runtimes_and_scripts(), json!([0, 0]));
}

#[test]
fn killed_and_overlapping_builds_of_a_script_leave_the_cache_usable() {
    let run = ["run", SMA_CROSS, SAMPLE_BARS];
    let trades = |command| json_of(0, command)["trades"].take();
    let expected = trades(pineforge(&run));
    assert!(expected[0].is_object());

    let cache = TestCache::with_the_users_runtime();
    kill_with_children(cache.build_until("v1/scratch", "main.rs"));
    assert_eq!(cache.runtimes_and_scripts(), json!([0, 0]));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(trades(cache.command(&run)), expected));
        }
    });
    assert_eq!(cache.runtimes_and_scripts(), json!([0, 1]));
}

#[test]
fn clearing_keeps_the_users_files_and_removes_bars_only_when_asked() {
    let cache = TestCache::empty();
    let cache_files =
        ["v1/programs/a", "v1/runtimes/b/c", "v1/workshops/d/target/e", "v1/scratch/f/g", "bars/v1/h"];
    let user_files = ["notes.txt", "bars/mine.csv"];
    for name in cache_files.iter().chain(&user_files) {
        fs::create_dir_all(cache.path(name).parent().unwrap()).unwrap();
        fs::write(cache.path(name), [0; 100]).unwrap();
    }
    let usage = json_of(0, cache.command(&["cache", "show"]));
    assert_eq!(json!([usage["scripts"], usage["build_bytes"], usage["total_bytes"]]), json!([1, 200, 500]));
    assert!(exits(0, &mut cache.command(&["cache"])).0.contains("1 compiled script"));

    let cleared = json_of(0, cache.command(&["cache", "clear"]));
    assert_eq!(json!([cleared["freed_bytes"], cleared["bar_bytes"]]), json!([400, 100]));
    assert_eq!(json_of(0, cache.command(&["cache", "clear", "--bars"]))["total_bytes"], 0);
    assert!(user_files.iter().all(|name| cache.path(name).exists()));
}

#[test]
fn the_doctor_runs_a_backtest_or_names_what_is_missing() {
    let report = json_of(0, pineforge(&["doctor"]));
    assert_eq!(json!([report["ok"], report["checks"][2]["name"]]), json!([true, "backtest"]));

    let cache = TestCache::empty();
    let mut command = cache.command(&["doctor"]);
    hide_rust(&mut command, &cache.path("nothing"));
    let report = json_of(3, command);
    assert_eq!(json!([report["ok"], report["checks"][1]["code"]]), json!([false, "toolchain_missing"]));

    fs::write(cache.path("file"), "").unwrap();
    let (stdout, stderr) = exits(3, pineforge(&["doctor"]).env("PINEFORGE_CACHE_DIR", cache.path("file")));
    assert!(stdout.contains("failed  cache") && stderr.contains("PINEFORGE_CACHE_DIR"), "{stderr}");
}

#[test]
fn a_runtime_that_a_disk_cleaner_emptied_is_built_again() {
    exits(0, &mut pineforge(&["build", SMA_CROSS]));
    let (user_cache, cache) = (TestCache::with_the_users_runtime().prefix.unwrap(), TestCache::empty());
    for runtime in fs::read_dir(user_cache.join("runtimes")).unwrap() {
        fs::create_dir_all(cache.path("v1/runtimes").join(runtime.unwrap().file_name())).unwrap();
    }
    kill_with_children(cache.build_until("v1/workshops", "main.rs"));
}

#[cfg(unix)]
#[test]
fn cargo_and_its_children_end_with_a_killed_build() {
    use std::io::Read;
    use std::os::unix::fs::PermissionsExt;

    // A stand-in for cargo has a child that holds a pipe open, and writes to it if it lives for a minute.
    let cache = TestCache::empty();
    let (cargo, pipe) = (cache.path("cargo"), cache.path("pipe"));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let script = format!("#!/bin/sh\n(sleep 60; echo survived) > '{}' &\nwait\n", pipe.display());
    fs::write(&cargo, script).unwrap();
    fs::set_permissions(&cargo, fs::Permissions::from_mode(0o755)).unwrap();
    kill_with_children(cache.build_until("v1", "toolchain.json"));
    let record = cache.path("v1/toolchain.json");
    let mut toolchain: Value = serde_json::from_slice(&fs::read(&record).unwrap()).unwrap();
    toolchain["cargo"] = json!(cargo);
    fs::write(record, toolchain.to_string()).unwrap();

    let mut build = cache.command(&["build", SMA_CROSS]).stderr(Stdio::null()).spawn().unwrap();
    let (mut pipe, mut written) = (fs::File::open(pipe).unwrap(), String::new());
    build.kill().unwrap();
    build.wait().unwrap();
    pipe.read_to_string(&mut written).unwrap();
    assert_eq!(written, "");
}
