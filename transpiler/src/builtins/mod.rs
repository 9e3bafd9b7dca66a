//! The table that declares every built-in, once.

mod row;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

pub use row::{
    Builtin, BuiltinFlags, BuiltinParameter, Lowering, PineSnippet, TypePattern, mentions, occurrences,
};

macro_rules! topics {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("table/", $name, ".txt")))),*] };
}

const TOPICS: [(&str, &str); 15] = topics![
    "core", "strategy", "ta", "math", "array", "map", "matrix", "text", "color", "time", "symbol", "request",
    "output", "drawing", "v4"
];

/// A row of the table, which is parsed on first use. Parsing every row would take a third of a short run.
struct LazyBuiltin {
    line: &'static str,
    topic: &'static str,
    /// The `#` lines above the row, without the `#`.
    description: Arc<[&'static str]>,
    parsed: OnceLock<Builtin>,
}

impl LazyBuiltin {
    fn builtin(&self) -> &Builtin {
        self.parsed.get_or_init(|| {
            let builtin = Builtin::parse(self.line, &self.description.join(" "), self.topic);
            builtin.unwrap_or_else(|| panic!("the built-in table has a malformed row: {}", self.line))
        })
    }
}

static ROWS: LazyLock<Vec<LazyBuiltin>> = LazyLock::new(|| {
    let operations = [("", include_str!("table/operations.txt"))];
    TOPICS.into_iter().chain(operations).flat_map(|(topic, text)| split_rows(topic, text)).collect()
});

static BY_NAME: LazyLock<HashMap<&str, Vec<&LazyBuiltin>>> = LazyLock::new(|| by_name(&ROWS));

fn by_name(rows: &[LazyBuiltin]) -> HashMap<&str, Vec<&LazyBuiltin>> {
    let mut by_name = HashMap::<_, Vec<_>>::with_capacity(rows.len());
    for source in rows {
        let name = source.line.split(['(', '<', ' ']).next().unwrap_or_default();
        by_name.entry(name).or_default().push(source);
    }
    by_name
}

fn split_rows(topic: &'static str, text: &'static str) -> Vec<LazyBuiltin> {
    let (mut rows, mut words, mut description) = (Vec::new(), Vec::new(), Arc::default());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        if let Some(more) = line.strip_prefix("# ") {
            words.push(more);
            continue;
        }
        if !words.is_empty() {
            description = words.drain(..).collect();
        }
        rows.push(LazyBuiltin {
            line,
            topic,
            description: Arc::clone(&description),
            parsed: OnceLock::new(),
        });
    }
    rows
}

/// Returns every built-in that a script can name, topic by topic.
pub fn all() -> impl Iterator<Item = &'static Builtin> {
    ROWS.iter().map(LazyBuiltin::builtin).filter(|builtin| !builtin.is_internal())
}

/// Returns the built-ins that `name` means in this version of Pine, internal ones included.
pub fn named(name: &str, version: u32) -> impl Iterator<Item = &'static Builtin> + use<> {
    let renamed =
        |last| later_name(name, last).filter(|_| version <= last).and_then(|later| BY_NAME.get(later));
    // A v3 name, such as `cross`, can mean both a variable and the v4 function of that name.
    let rows = [BY_NAME.get(name).or_else(|| renamed(4)), renamed(3)].into_iter().flatten().flatten();
    rows.map(|source| source.builtin()).filter(move |builtin| builtin.exists_in(version))
}

/// Returns the internal built-in of this name, and panics if there is none.
pub fn operation(name: &str) -> &'static Builtin {
    BY_NAME[name][0].builtin()
}

/// Returns the rows that compute the built-in of this name for a block of bars.
pub fn kernels(name: &str) -> impl Iterator<Item = &'static Builtin> + use<> {
    static ROWS: LazyLock<Vec<LazyBuiltin>> =
        LazyLock::new(|| split_rows("", include_str!("table/kernels.txt")));
    static BY_NAME: LazyLock<HashMap<&str, Vec<&LazyBuiltin>>> = LazyLock::new(|| by_name(&ROWS));
    BY_NAME.get(name).into_iter().flatten().map(|source| source.builtin())
}

/// Returns each name that was last used in `last_version` (3 or 4), with its name in the next version.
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
