//! Starts the app with its debugging port, and ends it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use serde_json::{Value, json};

use super::{Desktop, cdp, confirm};

const APP_VARIABLE: &str = "PINEFORGE_DESKTOP_APP";
/// Editors built on Electron set this for their children, and with it the app exits with "bad option".
const NODE_VARIABLE: &str = "ELECTRON_RUN_AS_NODE";
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// Returns the places where the app may be on this system, the likeliest first.
fn usual_paths() -> Vec<PathBuf> {
    if let Some(path) = env::var_os(APP_VARIABLE) {
        return vec![path.into()];
    }
    match env::consts::OS {
        "macos" => vec!["/Applications/TradingView.app/Contents/MacOS/TradingView".into()],
        "windows" => vec![
            Path::new(&env::var_os("LOCALAPPDATA").unwrap_or_default()).join(r"TradingView\TradingView.exe"),
        ],
        _ => {
            ["/opt/TradingView/tradingview", "/usr/bin/tradingview", "/snap/tradingview/current/tradingview"]
                .map(Into::into)
                .into()
        }
    }
}

/// Asks Windows where the Store's package is.
fn store_path() -> Option<PathBuf> {
    let query = "(Get-AppxPackage -Name TradingView.Desktop).InstallLocation";
    let folder = Command::new("powershell").args(["-NoProfile", "-Command", query]).output().ok()?.stdout;
    Some(Path::new(String::from_utf8_lossy(&folder).trim()).join("TradingView.exe"))
        .filter(|path| path.is_absolute())
}

fn find_app() -> Result<PathBuf> {
    let paths = usual_paths();
    let found = paths.iter().find(|path| path.is_file()).cloned();
    found.or_else(|| cfg!(windows).then(store_path).flatten()).ok_or_else(|| {
        let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        Error::input("desktop_not_found", format!("TradingView Desktop is not at {}", paths.join(" or ")))
            .hint(format!("install it, or set {APP_VARIABLE} to its program"))
    })
}

/// Says how to start the app by hand on this system.
pub fn launch_advice(port: u16) -> String {
    let paths = usual_paths();
    let app = paths.iter().find(|path| path.is_file()).unwrap_or(&paths[0]).display();
    let start = if cfg!(windows) {
        format!("$env:{NODE_VARIABLE} = $null; &")
    } else {
        format!("env -u {NODE_VARIABLE}")
    };
    format!(
        "quit the app, and then use tv_launch or run `{start} \"{app}\" --remote-debugging-port={port}`. \
         With {NODE_VARIABLE} set, as under VS Code, it exits with \"bad option\". The Windows Store's package may \
         refuse to start or to open the port: copy its folder elsewhere, and start that"
    )
}

impl Desktop {
    /// Starts the app unless it answers already. Only with `kill_existing` is a running one ended first.
    pub fn launch(&mut self, call: &Call, port: Option<u16>, kill_existing: bool) -> Result<Value> {
        let port = port.unwrap_or(self.port);
        let answers = || cdp::is_listening(port, PROBE_TIMEOUT);
        if port == 0 || port != self.port && answers() {
            return Err(invalid("port", format!("port {port} is not free"))
                .hint("if the app is there already, give pineforge that port with --desktop-port"));
        }
        if !kill_existing && answers() {
            // With no chart, it may be another program's port.
            let charts = cdp::pages(port, PROBE_TIMEOUT)?.iter().filter_map(cdp::CdpTarget::chart_id).count();
            return Ok(json!({"already_running": true, "cdp_port": port, "open_charts": charts}));
        }
        let app = find_app()?;
        if kill_existing {
            end_every_instance(call, &app, &mut self.launched)?;
        }
        let mut command = Command::new(&app);
        command.arg(format!("--remote-debugging-port={port}")).env_remove(NODE_VARIABLE);
        // Standard output may carry the protocol, and Ctrl-C in our terminal must not reach the app.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command
            .spawn()
            .map_err(|cause| cannot_run(&app.display().to_string(), &cause).hint(launch_advice(port)))?;
        let pid = self.launched.insert(child).id();
        let problem =
            format!("the app did not open port {port}: one that is running without it must quit first");
        confirm(call, &problem, || Ok(answers().then_some(())))
            .map_err(|error| error.hint(launch_advice(port)))?;
        (self.port, self.named_chart) = (port, None);
        Ok(json!({"already_running": false, "binary": app, "pid": pid, "cdp_port": port}))
    }

    /// Ends the app, but only if this process started it.
    pub fn close(&mut self, call: &Call, discard_changes: bool) -> Result<Value> {
        // Once a process has ended, its id may be another's.
        self.launched.take_if(has_ended);
        let Some(pid) = self.launched.as_ref().map(|child| child.id().to_string()) else {
            return Err(Error::input(
                "desktop_not_ours",
                "this server's tv_launch did not start the app that is running",
            )
            .hint("quit it in the app"));
        };
        if !discard_changes {
            let app = self.survey(call)?;
            app.failure.clone().map_or(Ok(()), Err)?;
            for chart in &app.charts {
                app.open(&chart.target)?.evaluate::<()>("requireAllSaved", json!([]))?;
            }
        }
        if cfg!(windows) { run("taskkill", &["/PID", &pid]) } else { run("sh", &["-c", "kill $0", &pid]) }?;
        let problem = "the app is still running; it may be asking a question";
        let child = confirm(call, problem, || Ok(self.launched.take_if(has_ended)))?;
        Ok(json!({"closed": true, "pid": child.id()}))
    }
}

/// Ends the processes that have exactly the app's name, and waits for them.
fn end_every_instance(call: &Call, app: &Path, launched: &mut Option<Child>) -> Result<()> {
    let name = app.file_name().unwrap_or_default().to_string_lossy();
    let end =
        || if cfg!(windows) { run("taskkill", &["/F", "/IM", &name]) } else { run("pkill", &["-x", &name]) };
    end()?;
    confirm(call, "the app that was running has not quit", || {
        // A child that has ended is listed until it is waited for.
        launched.take_if(has_ended);
        // A second signal would cut the app's own shutdown short.
        let is_running = if cfg!(windows) { end() } else { run("pgrep", &["-x", &name]) }?;
        Ok((!is_running).then_some(()))
    })
}

fn has_ended(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
}

/// Runs a program of the system, and returns whether it succeeded.
fn run(program: &str, arguments: &[&str]) -> Result<bool> {
    let output = Command::new(program).args(arguments).output();
    output.map(|output| output.status.success()).map_err(|cause| cannot_run(program, &cause))
}

fn cannot_run(program: &str, cause: &std::io::Error) -> Error {
    Error::input("desktop_not_found", format!("cannot run {program}: {cause}"))
}
