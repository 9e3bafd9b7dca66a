//! What an exchange lists.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pineforge_base::error::Result;
use pineforge_base::task::Task;
use serde::Serialize;

use super::client::Client;
use super::{Category, Listing, Venue, failed};
use crate::instrument::{InstrumentSpec, Preset};

const REMEMBERED_FOR: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Serialize)]
pub struct Symbol {
    /// The exchange's own name for it.
    pub symbol: String,
    pub base: String,
    pub quote: String,
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract_type: Option<String>,
    pub mintick: Option<f64>,
    pub qty_step: Option<f64>,
}

/// Filters ignore case. `query` may be any part of the symbol, and the others must be equal.
#[derive(Clone, Debug, Default)]
pub struct SymbolQuery {
    pub query: Option<String>,
    pub base: Option<String>,
    pub quote: Option<String>,
    pub status: Option<String>,
    pub contract_type: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Matches {
    pub market: Category,
    pub total_symbols: usize,
    pub matched: usize,
    pub returned: usize,
    pub truncated: bool,
    pub symbols: Vec<Match>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Match {
    /// What `fetch` and `run` take.
    pub tickerid: Option<String>,
    #[serde(flatten)]
    pub symbol: Symbol,
}

/// Searches an exchange's list, which this process remembers for five minutes.
pub fn symbols(venue: Venue, category: Category, query: &SymbolQuery, task: &Task) -> Result<Matches> {
    venue.check(category)?;
    let all = listed(venue, category, task)?;
    let matched: Vec<&Symbol> = all.iter().filter(|symbol| query.accepts(symbol)).collect();
    let with_id = |&symbol: &&Symbol| {
        let listing = Listing::new(venue, category, symbol.symbol.trim_end_matches("-SWAP"));
        Match { tickerid: listing.ok().map(|listing| listing.to_string()), symbol: symbol.clone() }
    };
    let symbols: Vec<Match> = matched.iter().take(query.limit.unwrap_or(usize::MAX)).map(with_id).collect();
    Ok(Matches {
        market: category,
        total_symbols: all.len(),
        matched: matched.len(),
        returned: symbols.len(),
        truncated: symbols.len() < matched.len(),
        symbols,
    })
}

fn listed(venue: Venue, category: Category, task: &Task) -> Result<Arc<[Symbol]>> {
    type Remembered = ((Venue, Category), Instant, Arc<[Symbol]>);
    static LISTS: Mutex<Vec<Remembered>> = Mutex::new(Vec::new());
    let lists = || LISTS.lock().unwrap_or_else(PoisonError::into_inner);

    lists().retain(|(_, fetched, _)| fetched.elapsed() < REMEMBERED_FOR);
    if let Some((.., list)) = lists().iter().find(|(market, ..)| *market == (venue, category)) {
        return Ok(list.clone());
    }
    let list: Arc<[Symbol]> = Client::new(venue, category, task).fetch_symbols(None)?.into();
    lists().push(((venue, category), Instant::now(), list.clone()));
    Ok(list)
}

impl SymbolQuery {
    fn accepts(&self, symbol: &Symbol) -> bool {
        let plain = |text: &str| text.to_uppercase().replace(['-', '/'], "");
        let equals =
            |wanted: &Option<String>, value: &str| wanted.iter().all(|text| text.eq_ignore_ascii_case(value));
        self.query.iter().all(|part| plain(&symbol.symbol).contains(&plain(part)))
            && equals(&self.base, &symbol.base)
            && equals(&self.quote, &symbol.quote)
            && equals(&self.status, &symbol.status)
            && equals(&self.contract_type, symbol.contract_type.as_deref().unwrap_or_default())
    }
}

impl Listing {
    /// What is known without asking the exchange.
    pub(super) fn bare_instrument(&self) -> InstrumentSpec {
        InstrumentSpec { tickerid: Some(self.to_string()), pointvalue: Some(1.0), ..Preset::Crypto.spec() }
    }

    /// Asks the exchange for the tick size, the lot step and the currencies.
    pub fn instrument(&self, task: &Task) -> Result<InstrumentSpec> {
        let name = self.native_symbol();
        let symbols = Client::new(self.venue, self.category, task).fetch_symbols(Some(&name))?;
        let found = symbols.into_iter().find(|symbol| symbol.symbol == name);
        let found = found.ok_or_else(|| failed(format!("{} does not list {name}", self.venue.name())))?;
        // Zero means that the exchange has no such rule.
        let [mintick, step] = [found.mintick, found.qty_step].map(|size| size.filter(|&size| size > 0.0));
        let [currency, basecurrency] =
            [found.quote, found.base].map(|name| Some(name).filter(|name| !name.is_empty()));
        let spec = InstrumentSpec {
            currency,
            basecurrency,
            mintick,
            mincontract: step,
            qty_step: step,
            ..self.bare_instrument()
        };
        spec.check().map(|()| spec)
    }
}
