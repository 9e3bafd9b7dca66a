//! Keeps replies short enough for a model, by writing long results to a file.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::files::write_atomically;
use pineforge_mcp::ToolReply;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
pub struct DeliveryArgs {
    /// Always reply with the short form, and write the full result to a file. Prefer this.
    #[serde(default)]
    compact: bool,
    /// Where the full result goes, if it is too long for the reply or `compact` is set.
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
        let name = self
            .report_path
            .clone()
            .unwrap_or_else(|| format!("pineforge-{kind}-{}.json", unique_timestamp()));
        let inline_bytes = if self.compact { 0 } else { call.limits().inline_bytes };
        Ok(Delivery { call, path: call.output(&name)?, inline_bytes })
    }
}

impl Delivery<'_> {
    /// Replies with the JSON from `write_full` if it fits. Otherwise writes it, and replies with the object from `short`.
    pub fn deliver(
        self,
        write_full: &dyn Fn(&mut dyn Write) -> io::Result<()>,
        note: &str,
        short: impl FnOnce() -> Value,
    ) -> Result<ToolReply> {
        let mut inline = LimitedBuffer { bytes: Vec::new(), max_bytes: self.inline_bytes };
        if write_full(&mut inline).is_ok() {
            return Ok(ToolReply::text(String::from_utf8_lossy(&inline.bytes)));
        }
        let mut short = short();
        // If the file cannot be written, the short form is still returned, so that the work is not lost.
        if let Err(error) = write_atomically(&self.path, write_full) {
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

/// The time in milliseconds, never the same twice, so that calls do not overwrite each other's files.
fn unique_timestamp() -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(0);
    NEXT.fetch_max(jiff::Timestamp::now().as_millisecond(), Ordering::Relaxed);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
