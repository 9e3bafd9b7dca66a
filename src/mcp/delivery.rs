//! Keeps replies short enough for a model, by writing long results to a file.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::files::write_atomically;
use pineforge_mcp::ToolReply;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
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
    /// Replies with `full` if it fits. Otherwise writes it, and replies with the object from `short`.
    pub fn deliver(
        self,
        full: &impl Serialize,
        note: &str,
        short: impl FnOnce() -> Value,
    ) -> Result<ToolReply> {
        if serde_json::to_writer_pretty(ByteLimit(self.inline_bytes), full).is_ok() {
            return ToolReply::json(full);
        }
        let mut short = short();
        // If the file cannot be written, the short form is still returned, so that the work is not lost.
        if let Err(error) = write_atomically(&self.path, |file| Ok(serde_json::to_writer_pretty(file, full)?))
        {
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

/// A writer that discards its input, and fails once that exceeds the given number of bytes.
struct ByteLimit(usize);

impl io::Write for ByteLimit {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(bytes.len())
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
