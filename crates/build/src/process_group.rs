//! Ends cargo and its compilers when pineforge ends, even if pineforge is killed.

use std::process::{Child, Command};

/// A process group that is killed when this value is dropped or this process dies.
///
/// Its leader is a shell that waits on a pipe from this process. The system closes the pipe however this process
/// ends, and the shell then kills its own group. Where there is no such shell, as on Windows, nothing is killed.
pub struct ProcessGroup {
    leader: Option<Child>,
}

impl ProcessGroup {
    /// Makes `command` start in a new group.
    #[cfg(unix)]
    pub fn around(command: &mut Command) -> Self {
        use std::os::unix::process::CommandExt;
        use std::process::Stdio;

        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r line; kill -s KILL 0"]).process_group(0);
        let leader = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        if let Some(leader) = &leader {
            command.process_group(leader.id().cast_signed());
        }
        Self { leader }
    }

    #[cfg(not(unix))]
    pub fn around(_: &mut Command) -> Self {
        Self { leader: None }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        self.leader.as_mut().map(Child::wait);
    }
}
