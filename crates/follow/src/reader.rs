//! Reads the main feed's rows from a followed file or a pipe, on a thread of its own.

use std::io::{ErrorKind, Read};
use std::time::{Duration, Instant};

use pineforge_base::error::Result;
use pineforge_base::task::Task;
use pineforge_data::bars::appended::MAX_ROW_BYTES;
use pineforge_data::bars::unreadable;
use pineforge_data::exchange::now_millis;

use super::decoder::{Decoded, Extent, RowDecoder};
use super::file::FileReader;
use super::inbox::{Event, Outbox};

/// A read of fewer bytes than this has emptied the pipe. A writer with more to give fills whole pages.
const PAGE_BYTES: usize = 4096;

pub struct RowReader {
    pub name: String,
    pub decoder: RowDecoder,
    pub outbox: Outbox,
    pub once: bool,
    pub task: Task,
}

impl RowReader {
    /// Polls `file` until the run ends. Its bars are `step` milliseconds long.
    pub fn follow_file(mut self, mut file: FileReader, step: i64) -> Result<()> {
        let (mut is_caught_up, mut active_at, mut last_open) = (false, Instant::now(), 0);
        while !self.task.is_cancelled() {
            if let Some(decoded) = file.read(&mut self.decoder) {
                let last = decoded.rows.last().and_then(|rows| rows.treated.bars.last());
                (active_at, last_open) = (Instant::now(), last.map_or(last_open, |bar| bar.time));
                self.send(decoded)?;
            } else if self.once {
                return self.decoder.finish(&self.name);
            } else if !std::mem::replace(&mut is_caught_up, true) {
                self.outbox.send(Event::CaughtUp);
            } else {
                // Rows are likeliest just after another row, or just after a bar has closed.
                let since_close = Duration::from_millis((now_millis() - last_open).rem_euclid(step) as u64);
                let until_close = Duration::from_millis(step as u64) - since_close;
                let pause = (active_at.elapsed().min(since_close) / 500).min(until_close);
                std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(50)));
            }
        }
        Ok(())
    }

    /// Reads `pipe` to its end.
    pub fn follow_pipe(mut self, pipe: &mut dyn Read) -> Result<()> {
        let (mut buffer, mut filled, mut is_caught_up) = (vec![0; MAX_ROW_BYTES as usize], 0, self.once);
        let refuse = |name: &str, why: &dyn std::fmt::Display| {
            unreadable("io", format!("cannot follow {name}: {why}"))
        };
        self.decoder.rewind();
        while !self.task.is_cancelled() {
            if filled == buffer.len() {
                return Err(refuse(&self.name, &"a row is longer than 1 MiB"));
            }
            let room = (buffer.len() - filled).min(128 << 10);
            let read = match pipe.read(&mut buffer[filled..][..room]) {
                Ok(read) => read,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(refuse(&self.name, &error)),
            };
            filled += read;
            let lines = if read == 0 {
                filled
            } else {
                memchr::memrchr(b'\n', &buffer[..filled]).map_or(0, |at| at + 1)
            };
            let decoded = self.decoder.read_text(&self.name, &buffer[..lines], Extent::Part);
            self.send(decoded)?;
            buffer.copy_within(lines..filled, 0);
            filled -= lines;
            if read == 0 {
                return self.decoder.finish(&self.name);
            } else if read < PAGE_BYTES && filled == 0 && !std::mem::replace(&mut is_caught_up, true) {
                self.outbox.send(Event::CaughtUp);
            }
        }
        Ok(())
    }

    fn send(&self, Decoded { rows, error }: Decoded) -> Result<()> {
        rows.into_iter().for_each(|rows| self.outbox.send(Event::Rows(rows.into())));
        error.map_or(Ok(()), Err)
    }
}
