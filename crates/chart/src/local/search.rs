//! Searches for what the local chart can show: the working directory's files of bars, and the exchanges' symbols.

use std::path::Path;
use std::thread;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_data::exchange::{self, Category, SymbolQuery, Venue};

use crate::source::{FoundSymbol, SymbolSearch};

const KINDS: [&str; 4] = ["file", "crypto", "spot", "swap"];
/// The endings of files that are likely to hold bars. JSON and text more often hold something else.
const FILE_ENDINGS: [&str; 12] =
    ["csv", "tsv", "parquet", "feather", "arrow", "xlsx", "xls", "zip", "gz", "bz2", "xz", "zst"];

/// `query` may begin with an exchange, as in `BYBIT:ETH`.
pub fn search(call: &Call, query: &str, kind: Option<&str>) -> Result<SymbolSearch> {
    let kind = kind.map(str::to_lowercase);
    if let Some(kind) = kind.as_deref().filter(|kind| !KINDS.contains(kind)) {
        return Err(invalid("type", format!("the local chart has no symbols of type `{kind}`"))
            .hint(format!("give one of {}", KINDS.join(", "))));
    }
    let is_wanted = |kinds: &[&str]| kind.as_deref().is_none_or(|kind| kinds.contains(&kind));
    let (venues, name) = match query.split_once(':') {
        Some((venue, name)) => (vec![Venue::parse(venue)?], name),
        None => (Venue::ALL.into(), query),
    };
    let name = name.to_uppercase().replace(['-', '/'], "");
    let (name, only_swaps) = name.strip_suffix(".P").map_or((&*name, false), |name| (name, true));
    let markets = venues
        .iter()
        .flat_map(|&venue| [(venue, Category::Spot), (venue, Category::UsdtPerp)])
        .filter(|&(venue, category)| {
            venue.check_category(category).is_ok()
                && is_wanted(&["crypto", kind_of(category)])
                && !(only_swaps && category == Category::Spot)
        });
    let listings: Vec<_> = thread::scope(|scope| {
        let searches: Vec<_> = markets
            .map(|(venue, category)| scope.spawn(move || listed(call, venue, category, name)))
            .collect();
        searches
            .into_iter()
            .map(|search| search.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    call.check_cancelled()?;

    let mut results = if is_wanted(&["file"]) { files(call, query)? } else { Vec::new() };
    let failures: Vec<&Error> = listings.iter().filter_map(|listing| listing.as_ref().err()).collect();
    if let Some(&failure) =
        failures.first().filter(|_| results.is_empty() && failures.len() == listings.len())
    {
        return Err(failure.clone());
    }
    let mut warnings: Vec<_> = failures.iter().map(|error| error.message.clone()).collect();
    warnings.dedup();
    let mut ranked: Vec<_> = listings.into_iter().flatten().flatten().collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    results.extend(ranked.into_iter().map(|(_, found)| found));
    Ok(SymbolSearch { results, warnings })
}

fn kind_of(category: Category) -> &'static str {
    if category == Category::Spot { "spot" } else { "swap" }
}

/// Returns the symbols of one market that contain `name`, each with a rank that is lowest for the likeliest.
fn listed(call: &Call, venue: Venue, category: Category, name: &str) -> Result<Vec<(u8, FoundSymbol)>> {
    let query = SymbolQuery { query: Some(name.into()), ..SymbolQuery::default() };
    let matches = exchange::symbols(venue, category, &query, call)?.symbols;
    let found = matches.into_iter().filter_map(|found| {
        let (full_name, base, quote) = (found.tickerid?, found.symbol.base, found.symbol.quote);
        let (exchange, symbol) = full_name.split_once(':')?;
        let is_in_dollars = ["USDT", "USD"].contains(&quote.as_str());
        let tests = [
            format!("{base}{quote}") == name,
            base == name && is_in_dollars,
            base == name,
            base.starts_with(name),
        ];
        let rank = tests.iter().take_while(|&&passes| !passes).count() as u8;
        let (symbol, exchange, kind) = (symbol.into(), exchange.into(), kind_of(category).into());
        Some((
            rank,
            FoundSymbol { symbol, description: format!("{base} / {quote}"), exchange, kind, full_name },
        ))
    });
    Ok(found.collect())
}

fn files(call: &Call, query: &str) -> Result<Vec<FoundSymbol>> {
    let entries = call.workspace().resolve(Path::new("."))?.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| {
        let name = name.to_lowercase();
        name.contains(&query.to_lowercase())
            && name.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending))
    });
    names.sort();
    let found = |name: String| FoundSymbol {
        symbol: name.clone(),
        description: "A file in the working directory".into(),
        exchange: String::new(),
        kind: "file".into(),
        full_name: name,
    };
    Ok(names.into_iter().map(found).collect())
}
