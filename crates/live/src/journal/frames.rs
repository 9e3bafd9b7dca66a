//! The journal's file: a line that names the format, and then frames.
//!
//! A frame is its body's length, that length with its bits inverted, the body's CRC-32, and the body. Each number has
//! four little-endian bytes. A frame counts only whole, so all that one update led to is kept or lost together.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, Result};
use pineforge_base::task::lock;

const NAME: &str = "pineforge live journal ";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 12;
/// A reader of the status takes the lock for a moment, and a process that was just killed may still hold it.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

fn first_line() -> String {
    format!("{NAME}{VERSION}\n")
}

pub fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::input("journal_unreadable", format!("cannot read the journal {}: {why}", path.display()))
}

/// Opens the file whose lock shows that a run is using the journal. On Windows, a lock would keep readers out.
fn open_lock(path: &Path) -> io::Result<File> {
    if cfg!(windows) {
        return File::options().append(true).read(true).create(true).open(format!("{}.lock", path.display()));
    }
    File::open(path)
}

pub fn is_in_use(path: &Path) -> bool {
    open_lock(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub struct FrameReader {
    path: PathBuf,
    file: BufReader<File>,
    file_length: u64,
    /// The end of the last whole frame, or 0 if even the first line is incomplete.
    pub end: u64,
    body: Vec<u8>,
}

impl FrameReader {
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::unreadable(path, error);
        let file = File::open(path).map_err(unreadable)?;
        let file_length = file.metadata().map_err(unreadable)?.len();
        let (mut file, mut line) = (BufReader::with_capacity(1 << 18, file), Vec::new());
        file.by_ref().take(64).read_until(b'\n', &mut line).map_err(unreadable)?;
        let line = String::from_utf8_lossy(&line);
        let end = match line.strip_prefix(NAME) {
            _ if line == first_line() => line.len() as u64,
            _ if first_line().starts_with(&*line) => 0,
            Some(version) => {
                let why = format!(
                    "it has version {}, and this release reads version {VERSION}",
                    version.trim().escape_debug()
                );
                return Err(damaged(path, why).hint("upgrade pineforge"));
            }
            None => return Err(damaged(path, "it is not the journal of a live run")),
        };
        Ok(Self {
            path: path.into(),
            file,
            file_length: if end == 0 { 0 } else { file_length },
            end,
            body: Vec::new(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the next frame's body. A torn last frame is passed over, but damage before a whole one is an error.
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        match self.read_frame() {
            Ok(true) => Ok(Some(&self.body)),
            Ok(false) if self.has_later_frame().map_err(|error| Error::unreadable(&self.path, error))? => {
                Err(damaged(&self.path, format!("it is damaged at byte {}", self.end))
                    .hint("restore a copy of it, or check your position and start a new journal"))
            }
            Ok(false) => Ok(None),
            Err(error) => Err(Error::unreadable(&self.path, error)),
        }
    }

    fn read_frame(&mut self) -> io::Result<bool> {
        let Some(left) = (self.file_length - self.end).checked_sub(HEADER_BYTES as u64) else {
            return Ok(false);
        };
        let mut header = [0; HEADER_BYTES];
        self.file.read_exact(&mut header)?;
        let Some((length, checksum)) = parse_header(&header).filter(|&(length, _)| length as u64 <= left)
        else {
            return Ok(false);
        };
        self.body.resize(length, 0);
        self.file.read_exact(&mut self.body)?;
        let is_whole = crc32fast::hash(&self.body) == checksum;
        self.end += if is_whole { (HEADER_BYTES + length) as u64 } else { 0 };
        Ok(is_whole)
    }

    fn has_later_frame(&mut self) -> io::Result<bool> {
        let mut rest = Vec::new();
        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.by_ref().take(self.file_length - self.end).read_to_end(&mut rest)?;
        self.file_length = self.end;
        let is_frame = |bytes: &[u8]| {
            let (header, rest) = bytes.split_first_chunk()?;
            let (length, checksum) = parse_header(header)?;
            Some(length > 0 && crc32fast::hash(rest.get(..length)?) == checksum)
        };
        Ok((1..rest.len()).any(|start| is_frame(&rest[start..]) == Some(true)))
    }
}

fn parse_header(header: &[u8; HEADER_BYTES]) -> Option<(usize, u32)> {
    let &[length, inverted, checksum] = header.as_chunks().0 else { return None };
    let length = u32::from_le_bytes(length);
    (length == !u32::from_le_bytes(inverted)).then_some((length as usize, u32::from_le_bytes(checksum)))
}

/// The one writer of a journal. Any thread may append.
pub struct FrameWriter {
    path: PathBuf,
    file: File,
    _lock: File,
    /// The cause of a failed write. A frame after a torn one would make the journal unreadable.
    failure: Mutex<Option<Error>>,
}

impl FrameWriter {
    /// Opens or creates the journal, and takes its lock.
    pub fn open(path: &Path) -> Result<Self> {
        let unwritable = |error| Error::unwritable(path, error);
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .map_err(unwritable)?;
        let (held, started) = (open_lock(path).map_err(unwritable)?, Instant::now());
        while let Err(error) = held.try_lock() {
            match error {
                TryLockError::WouldBlock if started.elapsed() < LOCK_PATIENCE => {
                    thread::sleep(Duration::from_millis(10))
                }
                TryLockError::WouldBlock => {
                    return Err(Error::input(
                        "journal_in_use",
                        format!("another run is using {}", path.display()),
                    ));
                }
                TryLockError::Error(error) => return Err(unwritable(error)),
            }
        }
        Ok(Self { path: path.into(), file, _lock: held, failure: Mutex::default() })
    }

    /// Drops all that follows the byte `end`, and writes from there on. With 0, the journal starts anew.
    pub fn truncate(&self, end: u64) -> Result<()> {
        self.guarded(|mut file| {
            file.set_len(end)?;
            file.seek(SeekFrom::End(0))?;
            if end > 0 {
                return Ok(());
            }
            // A new file survives a power cut only once its folder is synced, which not every system allows.
            let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
            File::open(folder.unwrap_or(Path::new("."))).and_then(|folder| folder.sync_all()).ok();
            file.write_all(first_line().as_bytes())
        })
    }

    pub fn append(&self, body: &[u8]) -> Result<()> {
        self.guarded(|mut file| {
            let length = u32::try_from(body.len()).map_err(io::Error::other)?;
            let header = [length, !length, crc32fast::hash(body)].map(u32::to_le_bytes);
            file.write_all(&[header.as_flattened(), body].concat())
        })
    }

    /// Waits until all that has been appended is on the disk. Other threads may append meanwhile.
    pub fn sync(&self) -> Result<()> {
        let synced = self.file.sync_data();
        self.guarded(|_| synced)
    }

    fn guarded(&self, write: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let mut failure = lock(&self.failure);
        if failure.is_none() {
            *failure = write(&self.file).err().map(|error| Error::unwritable(&self.path, error));
        }
        failure.clone().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(path: &Path) -> Result<Vec<Vec<u8>>> {
        let mut reader = FrameReader::open(path)?;
        std::iter::from_fn(|| reader.next().map(|body| body.map(Vec::from)).transpose()).collect()
    }

    #[test]
    fn a_torn_end_is_dropped_and_other_damage_is_an_error() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let path = folder.path().join("journal");
        let bodies: Vec<Vec<u8>> =
            (1..6).map(|length| (0..length * 9).map(|_| random.u8(..)).collect()).collect();
        let writer = FrameWriter::open(&path).unwrap();
        writer.truncate(0).unwrap();
        bodies.iter().for_each(|body| writer.append(body).unwrap());
        assert!(is_in_use(&path));
        let whole = fs::read(&path).unwrap();
        let last_frame = whole.len() - HEADER_BYTES - bodies[4].len();
        for at in 0..whole.len() {
            fs::write(&path, &whole[..at]).unwrap();
            let kept = read_all(&path).unwrap();
            assert!(kept[..] == bodies[..kept.len()] && (kept.len() == 4) == (at >= last_frame));

            let mut changed = whole.clone();
            changed[at] ^= 1 << random.u8(..8);
            fs::write(&path, changed).unwrap();
            assert_eq!(read_all(&path).ok(), (at >= last_frame).then(|| bodies[..4].to_vec()), "byte {at}");
        }
    }
}
