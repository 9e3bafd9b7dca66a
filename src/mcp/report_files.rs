//! Recognises the files that pineforge wrote, which are the only ones that a tool may replace.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pineforge_base::error::{Error, Result};
use pineforge_data::instrument::sidecar::{BarFileInfo, Sidecar};

/// A report can be very long, but the fields that identify it come before its long lists.
const HEAD_BYTES: u64 = 1 << 20;

/// The fields of a backtest, of a grid, and of a search or a walk-forward test, as every release has written them.
const JSON_SIGNATURES: [&[&str]; 3] = [
    &[r#""engine":"pineforge""#, r#""applied_inputs":"#, r#""summary":"#],
    &[r#""total_combinations":"#, r#""succeeded":"#, r#""failed":"#, r#""sort_by":"#],
    &[
        r#""title":"#,
        r#""currency":"#,
        r#""method":"#,
        r#""seed":"#,
        r#""rank":"#,
        r#""where":"#,
        r#""parameters":"#,
    ],
];
const PAGE_SIGNATURE: &str = "<title>pineforge</title>\n<noscript>This report needs JavaScript.</noscript>";

#[derive(Clone, Copy)]
pub enum OwnFile {
    JsonReport,
    WebPage,
    /// Downloaded bars that nobody has changed since.
    Download,
}

impl OwnFile {
    pub fn is_at(self, path: &Path) -> bool {
        match self {
            Self::JsonReport => {
                let outline = outline(&head(path));
                JSON_SIGNATURES.iter().any(|fields| fields.iter().all(|field| outline.contains(field)))
            }
            Self::WebPage => {
                let head = head(path).replace('\r', "");
                head.starts_with("<!doctype html>") && head.contains(PAGE_SIGNATURE)
            }
            Self::Download => {
                let stated =
                    Sidecar::read_unchecked(path).ok().flatten().and_then(|sidecar| sidecar.csv.sha256);
                stated.is_some()
                    && BarFileInfo::describe(path, &[]).is_ok_and(|actual| actual.sha256 == stated)
            }
        }
    }

    /// Fails if `path` holds anything but a file of this kind.
    pub fn check_replaceable(self, path: &Path) -> Result<()> {
        if path.metadata().is_ok_and(|file| file.len() > 0) && !self.is_at(path) {
            let kind =
                if matches!(self, Self::Download) { "an earlier download" } else { "an earlier report" };
            return Err(
                Error::unwritable(path, format!("it exists, and is not {kind}")).hint("choose another name")
            );
        }
        Ok(())
    }
}

fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes)).ok();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns the outermost object of some JSON, with no spaces and nothing that is nested in it. So a file that only
/// holds a report, among the user's own data, is not taken for one.
fn outline(json: &str) -> String {
    let (mut outline, mut depth, mut is_in_string, mut is_escaped) = (String::new(), 0, false, false);
    for character in json.trim_start().strip_prefix('{').unwrap_or_default().chars() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => is_in_string = !is_in_string,
            '{' | '[' if !is_in_string => depth += 1,
            '}' | ']' if !is_in_string => depth -= 1,
            _ => {}
        }
        if depth == 0 && !character.is_whitespace() {
            outline.push(character);
        }
    }
    outline
}
