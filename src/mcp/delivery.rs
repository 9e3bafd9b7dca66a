//! Keeps replies short enough for a model, by writing long results to a file.

use std::io::{self, Write};
use std::path::PathBuf;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::files::{unique_json_name, write_atomically};
use pineforge_mcp::ToolReply;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::report_files::OwnFile;

type WriteJson<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// The two forms of a result. A file is indented, for clients that read it by the line.
pub struct FullResult<'a> {
    pub compact: WriteJson<'a>,
    pub indented: WriteJson<'a>,
}

#[derive(Deserialize, JsonSchema)]
pub struct DeliveryArgs {
    /// Reply with the short form, and save the full result. Prefer this.
    #[serde(default)]
    compact: bool,
    /// Where a long or `compact` result is saved.
    report_path: Option<String>,
}

/// The destination of a result: the reply if it fits in `inline_bytes`, and otherwise the file at `path`.
pub struct Delivery<'a> {
    call: &'a Call,
    path: PathBuf,
    inline_bytes: usize,
}

impl DeliveryArgs {
    /// Checks the destination before any work is done. `kind` goes into the default name.
    pub fn prepare<'a>(&self, call: &'a Call, kind: &str) -> Result<Delivery<'a>> {
        let name = self.report_path.clone().unwrap_or_else(|| unique_json_name(&format!("pineforge-{kind}")));
        let inline_bytes = if self.compact { 0 } else { call.limits().inline_bytes };
        let path = call.output(&name)?;
        OwnFile::JsonReport.check_replaceable(&path)?;
        Ok(Delivery { call, path, inline_bytes })
    }
}

impl Delivery<'_> {
    /// Replies with the `full` result if it fits. Otherwise writes it, and replies with the object from `short`.
    pub fn deliver(self, full: FullResult, note: &str, short: impl FnOnce() -> Value) -> Result<ToolReply> {
        let mut inline = LimitedBuffer { bytes: Vec::new(), max_bytes: self.inline_bytes };
        if (full.compact)(&mut inline).is_ok() {
            return Ok(ToolReply::text(String::from_utf8_lossy(&inline.bytes)));
        }
        let mut short = short();
        // The path is checked again, since a file may have appeared there during a long run.
        let saved = OwnFile::JsonReport
            .check_replaceable(&self.path)
            .and_then(|()| write_atomically(&self.path, full.indented));
        // If the file cannot be written, the short form is still returned, so that the work is not lost.
        if let Err(error) = saved {
            let advice =
                "Choose another `report_path`, or run a container with --user as the folder's owner.";
            short["note"] = json!(format!("The full result was not saved: {}. {advice}", error.message));
            short["report_path"] = Value::Null;
            return ToolReply::json(&short);
        }
        short["report_path"] = json!(self.call.workspace().name(&self.path));
        short["report_path_in_container"] = json!(self.path.display().to_string());
        short["note"] = json!(note);
        ToolReply::json(&short)
    }
}

/// A writer that keeps its input, and fails once that would exceed `max_bytes`.
struct LimitedBuffer {
    bytes: Vec<u8>,
    max_bytes: usize,
}

impl Write for LimitedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.max_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
