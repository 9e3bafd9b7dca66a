//! Reads text files, and writes files so that a failure never damages the previous contents.

use std::borrow::Cow;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::error::{Error, Result};

pub const NOT_TEXT: &str = "its encoding is not UTF-8, or UTF-16 with a byte-order mark";
pub const SAVE_AS_UTF_8: &str = "save the file again as UTF-8";

pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|error| Error::unreadable(path, error).hint("check the path"))?;
    decode(&bytes).map(Cow::into_owned).map_err(|why| Error::unreadable(path, why).hint(SAVE_AS_UTF_8))
}

/// Decodes text as UTF-8, or in the encoding that its byte-order mark names. The error names the first bad line.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|next| next == '\0' || is_malformed && next == char::REPLACEMENT_CHARACTER) {
        Some(at) => Err(format!("line {}: {NOT_TEXT}", text[..at].split('\n').count())),
        None => Ok(text),
    }
}

/// Writes to a path that the user chose. `-` is standard output, a pipe or a device is written directly, and a
/// regular file is replaced atomically. A symbolic link to a file is followed, not replaced.
pub fn write_output(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let is_stream = path.starts_with("/dev/fd")
        || path.starts_with("/dev/stdout")
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file());
    let stream: io::Result<Box<dyn Write>> = match is_stream {
        _ if path.as_os_str() == "-" => Ok(Box::new(io::stdout().lock())),
        true => fs::File::options().append(true).open(path).map(|file| Box::new(file) as _),
        false if path.is_symlink() && path.exists() => {
            return write_atomically(
                &path.canonicalize().map_err(|error| Error::unwritable(path, error))?,
                write,
            );
        }
        false => return write_atomically(path, write),
    };
    let written = stream.map(BufWriter::new).and_then(|mut out| write(&mut out).and_then(|()| out.flush()));
    // A reader such as `head` may stop early.
    written.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(Error::unwritable(path, error)) }
    })
}

/// Writes a temporary file beside `path`, creating the folder if need be, and renames it into place.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // The file is created with the default permissions, since `tempfile` would make it private to its owner.
        let mut file = tempfile::Builder::new()
            .prefix(".pineforge-")
            .make_in(folder, |name| fs::File::create_new(name))?;
        let mut buffered = BufWriter::new(file.as_file_mut());
        write(&mut buffered)?;
        buffered.flush()?;
        drop(buffered);
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    attempt().map_err(|error| Error::unwritable(path, error))
}

/// Returns `STEM-TIME.json`. The time, in milliseconds, is never the same twice, so that calls do not overwrite each
/// other's files.
pub fn unique_json_name(stem: &str) -> String {
    static NEXT: AtomicI64 = AtomicI64::new(0);
    NEXT.fetch_max(jiff::Timestamp::now().as_millisecond(), Ordering::Relaxed);
    format!("{stem}-{}.json", NEXT.fetch_add(1, Ordering::Relaxed))
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn text_in_a_code_page_is_refused_with_its_line() {
        assert_eq!(decode(b"\xff\xfea\0").as_deref(), Ok("a"));
        assert!(decode(b"one\n\xe4\xe0").is_err_and(|why| why.starts_with("line 2: its encoding")));
    }
}
