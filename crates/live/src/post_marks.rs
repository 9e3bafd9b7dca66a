//! Keeps a run that has no journal from posting again what an earlier one did.
//!
//! Each post leaves an empty file in the cache, until its event is too old to be sent anyway.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use pineforge_backtest::build::Cache;

use crate::delivery::{Message, Receiver};
use crate::now_millis;

pub struct PostMarks {
    folder: PathBuf,
    /// The posts of earlier runs.
    earlier: HashSet<String>,
}

fn post_name(receiver: &Receiver, message: &Message) -> String {
    format!("{}.{:x}", message.id, receiver.key())
}

impl PostMarks {
    /// Reads the marks, and removes those that have expired.
    pub fn open() -> Option<Self> {
        let (folder, now, mut earlier) =
            (Cache::open().ok()?.base().join("posts"), now_millis(), HashSet::new());
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.file_name().to_str().and_then(|name| name.split_once('.')) {
                Some((expiry, post)) if expiry.parse().is_ok_and(|expiry: i64| expiry >= now) => {
                    _ = earlier.insert(post.into())
                }
                _ => _ = fs::remove_file(entry.path()),
            }
        }
        Some(Self { folder, earlier })
    }

    pub fn has(&self, receiver: &Receiver, message: &Message) -> bool {
        message.expires.is_some() && self.earlier.contains(&post_name(receiver, message))
    }

    pub fn add(&self, receiver: &Receiver, message: &Message) {
        if let Some(path) = self.path(receiver, message) {
            fs::create_dir_all(&self.folder).and_then(|()| fs::write(path, "")).ok();
        }
    }

    /// Takes back the mark of a post that surely did not arrive.
    pub fn remove(&self, receiver: &Receiver, message: &Message) {
        self.path(receiver, message).map(fs::remove_file);
    }

    /// With `--max-age none` the user replays old bars on purpose, so those posts leave no mark.
    fn path(&self, receiver: &Receiver, message: &Message) -> Option<PathBuf> {
        Some(self.folder.join(format!("{}.{}", message.expires?, post_name(receiver, message))))
    }
}
