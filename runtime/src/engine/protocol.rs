//! The messages between `pineforge` and a compiled script, sent over the script's stdin and stdout.
//!
//! A message is its length in eight bytes, then its postcard encoding. Both ends are built from
//! this same source, so the format is free to change.

use std::io::{self, Read, Write};
use std::sync::Arc;

use postcard::ser_flavors::Flavor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::live::{LiveOptions, LiveStep, PackedUpdates};
use super::{Job, JobFailure, JobOutput};
use crate::base::market::Market;

/// The program's first argument. The second is its number of worker threads.
pub const SERVE: &str = "--serve";
/// The program prints this on stderr, and exits, if it cannot start even one worker.
pub const NO_THREAD: &str = "cannot start a thread";

#[derive(Serialize, Deserialize)]
pub enum EngineRequest {
    /// Sets the market of the jobs that follow.
    Load(Arc<Market>),
    /// Adds a leg to the portfolio of the next market. One message with every leg would take twice the memory.
    LoadLeg(Arc<Market>),
    /// Queues jobs, each with an id of the sender's choice. They may finish in any order.
    Run(Vec<(u64, Job)>),
    /// Fails every job sent so far that has not finished.
    Cancel,
    /// Starts or advances a live run. The program must have one worker.
    Live(LiveRequest),
}

#[derive(Serialize, Deserialize)]
pub enum LiveRequest {
    Start {
        history: Arc<Market>,
        job: Box<Job>,
        /// One for each leg of a portfolio, or else just one.
        options: Vec<LiveOptions>,
    },
    /// With `is_replay`, the updates came before a restart.
    Advance { updates: PackedUpdates, is_replay: bool },
}

#[derive(Serialize, Deserialize)]
pub enum EngineReply {
    /// The first reply, with the name of the program's package.
    Ready(String),
    /// Sent about ten times a second, if the job has `reports_progress` set.
    Progress { job: u64, bars_done: usize, bars: usize },
    /// Sent instead of `Done` for a job whose thread cannot be stopped. The parent must end the program.
    Stalled { job: u64, failure: JobFailure },
    /// Sent once for each job, when it ends.
    Done { job: u64, outcome: Result<Box<JobOutput>, JobFailure> },
    /// Answers each `EngineRequest::Live`.
    Live(Box<LiveStep>),
}

// Each end leaves out the direction that it never uses, which would add seconds to the first build.
impl EngineRequest {
    #[cfg(any(test, feature = "source"))]
    pub fn write(&self, pipe: &mut dyn Write) -> io::Result<()> {
        write(self, pipe)
    }

    pub fn read(pipe: &mut dyn Read) -> io::Result<Self> {
        read(pipe)
    }
}

impl EngineReply {
    #[cfg(any(test, feature = "scripts"))]
    pub fn write(&self, pipe: &mut dyn Write) -> io::Result<()> {
        write(self, pipe)
    }

    #[cfg(any(test, feature = "source"))]
    pub fn read(pipe: &mut dyn Read) -> io::Result<Self> {
        read(pipe)
    }
}

const HEADER_BYTES: usize = size_of::<u64>();
const SPARE_BYTES: usize = 4 << 10;

fn write(message: &impl Serialize, pipe: &mut dyn Write) -> io::Result<()> {
    let buffer = MessageBuffer(vec![0; HEADER_BYTES]);
    pipe.write_all(&postcard::serialize_with_flavor(message, buffer).map_err(io::Error::other)?)?;
    pipe.flush()
}

/// A message that is being encoded, after room for its header.
struct MessageBuffer(Vec<u8>);

impl Flavor for MessageBuffer {
    type Output = Vec<u8>;

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Without room to spare, the few bytes that follow a feed's bars would have them all copied again.
        self.0.reserve(bytes.len() + SPARE_BYTES);
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(mut self) -> postcard::Result<Vec<u8>> {
        let length = (self.0.len() - HEADER_BYTES) as u64;
        self.0[..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
        Ok(self.0)
    }
}

fn read<T: DeserializeOwned>(pipe: &mut dyn Read) -> io::Result<T> {
    let mut header = [0; HEADER_BYTES];
    pipe.read_exact(&mut header)?;
    let length = u64::from_le_bytes(header);
    let mut body = Vec::new();
    body.try_reserve_exact(length as usize)?;
    pipe.take(length).read_to_end(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}
