//! The error type that the crates and the front ends share.

use std::fmt;
use std::path::Path;

use pineforge_transpiler::diagnostic::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The stage that failed, which decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad arguments, or input that cannot be read.
    Input,
    Build,
    Run,
    /// The Pine was rejected.
    Pine,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// A stable name for the cause, such as `chart_bars_unreadable` or `setting_rejected`, for programs to match.
    pub code: &'static str,
    pub message: String,
    /// Advice on how to fix the problem.
    pub hint: Option<String>,
    /// Details for programs, such as a `reason`.
    pub args: Vec<(&'static str, String)>,
    /// The transpiler's diagnostics, if the error concerns places in the Pine source.
    pub diagnostics: Vec<Diagnostic>,
}

impl Error {
    pub fn new(kind: ErrorKind, code: &'static str, message: impl Into<String>) -> Self {
        Self { kind, code, message: message.into(), hint: None, args: Vec::new(), diagnostics: Vec::new() }
    }

    pub fn input(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, code, message)
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Run, "cancelled", "the run was cancelled")
    }

    /// The system refused memory or a thread.
    pub fn out_of_resources(cause: impl fmt::Display) -> Self {
        Self::new(
            ErrorKind::Run,
            "out_of_resources",
            format!("the system has no more memory or threads to give: {cause}"),
        )
        .hint("raise its limits, such as `ulimit -v` and `ulimit -u`, or use fewer threads")
    }

    pub fn unreadable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::input("file_unreadable", format!("cannot read {}: {cause}", path.display()))
    }

    pub fn unwritable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::input("file_unwritable", format!("cannot write {}: {cause}", path.display()))
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn arg(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.args.push((name, value.into()));
        self
    }

    /// Prefixes the message with the operation that was being attempted.
    pub fn during(mut self, attempt: impl fmt::Display) -> Self {
        self.message = format!("{attempt}: {}", self.message);
        self
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            ErrorKind::Input => 2,
            ErrorKind::Build => 3,
            ErrorKind::Run => 4,
            ErrorKind::Pine => 5,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for diagnostic in &self.diagnostics {
            writeln!(f, "{}\n", diagnostic.render(false))?;
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhelp: {hint}"))
    }
}

impl std::error::Error for Error {}

/// The error for an argument with a bad value. The argument's name goes into `args` as `option`.
pub fn invalid(argument: &str, message: impl Into<String>) -> Error {
    Error::input("run_request_invalid", message).arg("option", argument)
}

/// Returns `given`, or else `default`, after checking that it is from 1 to `max`.
pub fn bounded(argument: &str, given: Option<usize>, default: usize, max: usize) -> Result<usize> {
    let count = Some(given.unwrap_or(default)).filter(|count| (1..=max).contains(count));
    count.ok_or_else(|| invalid(argument, format!("`{argument}` must be from 1 to {max}")))
}
