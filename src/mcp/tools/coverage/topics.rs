//! The topics that coverage is reported under, and the support status of each built-in.

use pineforge_transpiler::coverage::CoverageEntry;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SupportStatus {
    Supported,
    Partial,
    ViaTranspiler,
    Unsupported,
}

pub struct Topic {
    pub id: &'static str,
    pub title: &'static str,
    pub summary: &'static str,
    /// The topic's language features that are not built-ins. Each is a list of its name and then its aliases.
    pub language: &'static [&'static [&'static str]],
}

const fn topic(id: &'static str, title: &'static str, summary: &'static str) -> Topic {
    Topic { id, title, summary, language: &[] }
}

pub const TOPICS: [Topic; 20] = [
    Topic {
        language: &[
            &["var"],
            &["varip"],
            &["if", "else"],
            &["switch"],
            &["for", "for in", "loops"],
            &["while", "break", "continue"],
            &["functions", "user-defined functions", "=>"],
            &["tuples"],
            &["import", "export", "libraries"],
        ],
        ..topic(
            "engine_lifecycle",
            "Scripts and bars",
            "Pine v1 to v6 run over historical bars. No bar is ever live.",
        )
    },
    topic(
        "strategy_orders",
        "Orders",
        "Entries, exits and cancellations, with market, limit and stop orders.",
    ),
    topic("strategy_state", "Position and account", "The position, the equity, and open and closed trades."),
    topic("strategy_risk", "Risk rules", "The strategy.risk rules, which restrict or halt trading."),
    topic("inputs", "Inputs", "Any input can be overridden without compiling the script again."),
    topic("ta", "Technical analysis", "Averages, oscillators, pivots and the rest of ta."),
    topic("math", "Mathematics", "The math functions and constants."),
    topic("str", "Strings", "Formatting, searching and converting text."),
    topic(
        "request_security",
        "Requests and symbols",
        "Coarser timeframes are made from the chart's bars. Other symbols and other data come from `feeds`.",
    ),
    Topic {
        language: &[&["use_bar_magnifier", "bar_magnifier", "bar magnifier", "magnifier"]],
        ..topic(
            "bar_magnifier",
            "Bar magnifier",
            "Orders are tested on finer bars when some are given, and on samples of the path with \
             `runtime.bar_magnifier`.",
        )
    },
    topic("time_session_timezone", "Time and sessions", "Dates, trading hours and IANA time zones."),
    topic("timeframe_parsing", "Timeframes", "Timeframes from seconds to months, and their conversions."),
    topic("numeric_matrices", "Matrices", "Matrix editing, statistics and linear algebra."),
    Topic {
        language: &[&["matrix<T>", "typed matrices"]],
        ..topic("typed_matrices", "Typed matrices", "A matrix can hold any type, objects included.")
    },
    Topic {
        language: &[&["[]", "history", "history operator"]],
        ..topic("series_history", "Series and history", "Prices, and the past values of any expression.")
    },
    topic("color", "Colours", "Named colours, transparency and gradients."),
    topic("na", "Missing values", "Testing for na, and replacing it."),
    topic("logging_errors", "Logs and errors", "runtime.error stops the run, with its line and bar."),
    Topic {
        language: &[
            &["type", "udt", "user-defined types", "objects"],
            &["method", "methods"],
            &["enum", "enums"],
        ],
        ..topic(
            "arrays_maps_udts",
            "Collections and types",
            "Arrays, maps, user-defined types, methods and enums.",
        )
    },
    topic(
        "drawing_plotting_alerts",
        "Plots, drawings and alerts",
        "They are computed, and a script can read its drawings back. No alert is sent anywhere.",
    ),
];

pub fn topic_of(entry: &CoverageEntry) -> &'static str {
    let mut parts = entry.name.split('.');
    match (parts.next().unwrap_or_default(), parts.next(), entry.topic) {
        ("strategy", Some("risk" | "direction"), _) => "strategy_risk",
        (
            "strategy",
            Some(
                "entry" | "order" | "exit" | "close" | "close_all" | "cancel" | "cancel_all" | "long"
                | "short" | "oca",
            ),
            _,
        ) => "strategy_orders",
        ("strategy", Some(_), _) => "strategy_state",
        ("input", ..) => "inputs",
        ("na" | "nz" | "fixnan", ..) => "na",
        ("log" | "runtime", ..) => "logging_errors",
        ("timeframe", ..) => "timeframe_parsing",
        (
            "open" | "high" | "low" | "close" | "volume" | "hl2" | "hlc3" | "hlcc4" | "ohlc4"
            | "max_bars_back",
            ..,
        ) => "series_history",
        (.., name @ ("ta" | "math" | "color")) => name,
        (.., "text") => "str",
        (.., "time") => "time_session_timezone",
        (.., "symbol" | "request") => "request_security",
        (.., "matrix") => "numeric_matrices",
        (.., "array" | "map") => "arrays_maps_udts",
        (.., "output" | "drawing") => "drawing_plotting_alerts",
        _ => "engine_lifecycle",
    }
}

/// Name prefixes of the built-ins that stop a run with an error.
const UNSUPPORTED_PREFIXES: [&str; 7] = [
    "request.footprint",
    "footprint.",
    "volume_row.",
    "ticker.renko",
    "ticker.kagi",
    "ticker.linebreak",
    "ticker.pointfigure",
];

/// Name prefixes of the built-ins that need data other than bars.
const NEEDS_DATA_PREFIXES: [&str; 22] = [
    "request.currency_rate",
    "request.dividends",
    "request.earnings",
    "request.economic",
    "request.financial",
    "request.quandl",
    "request.seed",
    "request.splits",
    "dividends.future_",
    "earnings.future_",
    "syminfo.cftc_code",
    "syminfo.country",
    "syminfo.current_contract",
    "syminfo.employees",
    "syminfo.expiration_date",
    "syminfo.industry",
    "syminfo.isin",
    "syminfo.recommendations_",
    "syminfo.sector",
    "syminfo.shareholders",
    "syminfo.shares_outstanding_",
    "syminfo.target_price_",
];

pub fn status_of(entry: &CoverageEntry) -> SupportStatus {
    let has_prefix = |prefix: &&str| entry.name.starts_with(prefix);
    if UNSUPPORTED_PREFIXES.iter().any(has_prefix) {
        SupportStatus::Unsupported
    } else if NEEDS_DATA_PREFIXES.iter().any(has_prefix) {
        SupportStatus::Partial
    } else {
        SupportStatus::Supported
    }
}
