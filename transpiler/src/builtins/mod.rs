//! The table that declares every built-in, once.

mod row;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use row::{Flags, Lowering, Parameter, Pattern, Row, Snippet, mentions, occurrences};

macro_rules! topics {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("table/", $name, ".txt")))),*] };
}

const TOPICS: [(&str, &str); 15] = topics![
    "core", "strategy", "ta", "math", "array", "map", "matrix", "text", "color", "time", "symbol", "request",
    "output", "drawing", "v4"
];

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let operations = [("", include_str!("table/operations.txt"))];
    TOPICS.into_iter().chain(operations).flat_map(|(topic, text)| read(topic, text)).collect()
});

static BY_NAME: LazyLock<HashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    ROWS.iter().for_each(|row| by_name.entry(row.name).or_default().push(row));
    by_name
});

fn read(topic: &'static str, text: &'static str) -> Vec<Row> {
    let (mut rows, mut description, mut described) = (Vec::new(), String::new(), false);
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        if let Some(words) = line.strip_prefix("# ") {
            description = if described { format!("{description} {words}") } else { words.to_owned() };
        } else {
            let row = Row::parse(line, &description, topic);
            rows.push(row.unwrap_or_else(|| panic!("the built-in table has a malformed row: {line}")));
        }
        described = line.starts_with('#');
    }
    rows
}

/// Every row that a script can name, topic by topic.
pub fn all() -> impl Iterator<Item = &'static Row> {
    ROWS.iter().filter(|row| !row.is_internal())
}

/// The rows that `name` means in this version of Pine, internal ones included.
pub fn named(name: &str, version: u32) -> impl Iterator<Item = &'static Row> + use<> {
    let renamed =
        |last| later_name(name, last).filter(|_| version <= last).and_then(|later| BY_NAME.get(later));
    // A name of v3, such as `cross`, can be a variable beside v4's function.
    let rows = [BY_NAME.get(name).or_else(|| renamed(4)), renamed(3)].into_iter().flatten().flatten();
    rows.copied().filter(move |row| row.exists_in(version))
}

/// An internal row.
pub fn operation(name: &str) -> &'static Row {
    BY_NAME[name][0]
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
