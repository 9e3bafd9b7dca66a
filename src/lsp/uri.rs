//! Converts between `file:` URIs and paths.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Returns `None` for a document that is not a file, such as one that was never saved.
pub fn to_path(uri: &str) -> Option<PathBuf> {
    let decoded = percent_decode_str(uri.strip_prefix("file:")?).decode_utf8().ok()?;
    let path = decoded.strip_prefix("//").filter(|path| path.starts_with('/')).unwrap_or(&decoded);
    let has_drive = cfg!(windows) && path.as_bytes().get(2) == Some(&b':');
    Some(path.strip_prefix('/').filter(|_| has_drive).unwrap_or(path).into())
}

pub fn from_path(path: &Path) -> String {
    let mut text = path.to_string_lossy().into_owned();
    if cfg!(windows) {
        // A canonical path starts with `\\?\`, which editors do not understand.
        text = text.replacen(r"\\?\UNC\", r"\\", 1).replacen(r"\\?\", "/", 1).replace('\\', "/");
    }
    let authority = if text.starts_with("//") { "" } else { "//" };
    format!("file:{authority}{}", utf8_percent_encode(&text, ESCAPED))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{from_path, to_path};

    #[test]
    fn spaces_and_other_scripts_are_escaped() {
        let (path, uri) = (Path::new("/my scripts/é#1.pine"), "file:///my%20scripts/%C3%A9%231.pine");
        assert_eq!((from_path(path).as_str(), to_path(uri).as_deref()), (uri, Some(path)));
        assert_eq!(to_path("untitled:Untitled-1"), None);
    }
}
