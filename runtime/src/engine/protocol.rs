//! What `pineforge` and a compiled script say to each other, on the script's stdin and stdout.
//!
//! A message is its length in eight bytes, then its postcard encoding. Both ends are built from
//! this same source, so the format is free to change.

use std::io::{self, Read, Write};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Failure, Job, Outcome};
use crate::base::market::Market;

/// The program's first argument. The second is its number of worker threads.
pub const SERVE: &str = "--serve";
/// The program says this on stderr, and exits, if it can have no worker at all.
pub const NO_THREAD: &str = "cannot start a thread";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Sets the market of the jobs that follow.
    Load(Arc<Market>),
    /// Queues jobs, each with an id of the sender's choice. They may finish in any order.
    Run(Vec<(u64, Job)>),
    /// Fails every job sent so far that has not finished.
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// Comes first, with the name of the program's package.
    Ready(String),
    /// Comes about ten times a second, if the job asked.
    Progress { job: u64, bars_done: usize, bars: usize },
    /// Comes in place of `Done` for a job whose thread cannot be stopped. The parent must end the program.
    Stalled { job: u64, failure: Failure },
    /// Comes once for every job.
    Done { job: u64, outcome: Result<Box<Outcome>, Failure> },
}

impl Request {
    pub fn write(&self, pipe: &mut dyn Write) -> io::Result<()> {
        write(self, pipe)
    }

    pub fn read(pipe: &mut dyn Read) -> io::Result<Self> {
        read(pipe)
    }
}

impl Reply {
    pub fn write(&self, pipe: &mut dyn Write) -> io::Result<()> {
        write(self, pipe)
    }

    pub fn read(pipe: &mut dyn Read) -> io::Result<Self> {
        read(pipe)
    }
}

const HEADER: usize = size_of::<u64>();

fn write(message: &impl Serialize, pipe: &mut dyn Write) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; HEADER]).map_err(io::Error::other)?;
    let length = (frame.len() - HEADER) as u64;
    frame[..HEADER].copy_from_slice(&length.to_le_bytes());
    pipe.write_all(&frame)?;
    pipe.flush()
}

fn read<T: DeserializeOwned>(pipe: &mut dyn Read) -> io::Result<T> {
    let mut header = [0; HEADER];
    pipe.read_exact(&mut header)?;
    let length = u64::from_le_bytes(header);
    let mut body = Vec::new();
    body.try_reserve_exact(length as usize)?;
    pipe.take(length).read_to_end(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}
