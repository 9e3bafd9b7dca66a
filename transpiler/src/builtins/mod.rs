//! The table that declares every built-in, once.

mod row;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

pub use row::{Flags, Lowering, Parameter, Pattern, Row, Snippet, mentions, occurrences};

macro_rules! topics {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("table/", $name, ".txt")))),*] };
}

const TOPICS: [(&str, &str); 15] = topics![
    "core", "strategy", "ta", "math", "array", "map", "matrix", "text", "color", "time", "symbol", "request",
    "output", "drawing", "v4"
];

/// A row's line in the table. Parsing every row would be a third of a short run, so each waits until it is used.
struct RowSource {
    line: &'static str,
    topic: &'static str,
    /// The `#` lines above it, without their marks.
    description: Arc<[&'static str]>,
    parsed: OnceLock<Row>,
}

impl RowSource {
    fn row(&self) -> &Row {
        self.parsed.get_or_init(|| {
            let row = Row::parse(self.line, &self.description.join(" "), self.topic);
            row.unwrap_or_else(|| panic!("the built-in table has a malformed row: {}", self.line))
        })
    }
}

static ROWS: LazyLock<Vec<RowSource>> = LazyLock::new(|| {
    let operations = [("", include_str!("table/operations.txt"))];
    TOPICS.into_iter().chain(operations).flat_map(|(topic, text)| split_rows(topic, text)).collect()
});

static BY_NAME: LazyLock<HashMap<&str, Vec<&RowSource>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::with_capacity(ROWS.len());
    for source in &*ROWS {
        let name = source.line.split(['(', '<', ' ']).next().unwrap_or_default();
        by_name.entry(name).or_default().push(source);
    }
    by_name
});

fn split_rows(topic: &'static str, text: &'static str) -> Vec<RowSource> {
    let (mut rows, mut words, mut description) = (Vec::new(), Vec::new(), Arc::default());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        if let Some(more) = line.strip_prefix("# ") {
            words.push(more);
            continue;
        }
        if !words.is_empty() {
            description = words.drain(..).collect();
        }
        rows.push(RowSource { line, topic, description: Arc::clone(&description), parsed: OnceLock::new() });
    }
    rows
}

/// Every row that a script can name, topic by topic.
pub fn all() -> impl Iterator<Item = &'static Row> {
    ROWS.iter().map(RowSource::row).filter(|row| !row.is_internal())
}

/// The rows that `name` means in this version of Pine, internal ones included.
pub fn named(name: &str, version: u32) -> impl Iterator<Item = &'static Row> + use<> {
    let renamed =
        |last| later_name(name, last).filter(|_| version <= last).and_then(|later| BY_NAME.get(later));
    // A name of v3, such as `cross`, can be a variable beside v4's function.
    let rows = [BY_NAME.get(name).or_else(|| renamed(4)), renamed(3)].into_iter().flatten().flatten();
    rows.map(|source| source.row()).filter(move |row| row.exists_in(version))
}

/// An internal row.
pub fn operation(name: &str) -> &'static Row {
    BY_NAME[name][0].row()
}

/// Each name that was last used in v3, or in v4, with its name in the next version.
pub fn renamed(last_version: u32) -> impl Iterator<Item = (&'static str, &'static str)> {
    let list = match last_version {
        3 => include_str!("table/renamed_v3.txt"),
        4 => include_str!("table/renamed_v4.txt"),
        _ => "",
    };
    let lines = list.lines().filter(|line| !line.starts_with("//"));
    lines.flat_map(str::split_whitespace).filter_map(|entry| match entry.split_once('=') {
        Some(pair) => Some(pair),
        None => Some((entry.rsplit_once('.')?.1, entry)),
    })
}

pub fn later_name(name: &str, last_version: u32) -> Option<&'static str> {
    static LATER: LazyLock<[HashMap<&str, &str>; 2]> =
        LazyLock::new(|| [3, 4].map(|last| renamed(last).collect()));
    LATER.get(last_version.checked_sub(3)? as usize)?.get(name).copied()
}
