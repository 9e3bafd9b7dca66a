//! Searches the symbols that an exchange lists, and looks up their tick sizes and lot steps.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pineforge_base::error::Result;
use pineforge_base::task::Task;
use serde::Serialize;

use super::client::ExchangeClient;
use super::{Category, Listing, Venue, exchange_error};
use crate::instrument::{InstrumentSpec, Preset};

const CACHE_LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Serialize)]
pub struct ListedSymbol {
    /// The symbol as the exchange spells it.
    pub symbol: String,
    pub base: String,
    pub quote: String,
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract_type: Option<String>,
    pub mintick: Option<f64>,
    pub qty_step: Option<f64>,
}

/// Filters for symbols, which ignore case. `query` may be any part of the symbol, and the others must match whole.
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
pub struct SymbolMatches {
    pub market: Category,
    pub total_symbols: usize,
    pub matched: usize,
    pub returned: usize,
    pub truncated: bool,
    pub symbols: Vec<SymbolMatch>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SymbolMatch {
    /// The ticker id to pass to `fetch` and `run`.
    pub tickerid: Option<String>,
    #[serde(flatten)]
    pub symbol: ListedSymbol,
}

/// Searches an exchange's list of symbols, which this process caches for five minutes.
pub fn symbols(venue: Venue, category: Category, query: &SymbolQuery, task: &Task) -> Result<SymbolMatches> {
    venue.check_category(category)?;
    let all = get_or_fetch_symbols(venue, category, task)?;
    let matched: Vec<&ListedSymbol> = all.iter().filter(|symbol| query.accepts(symbol)).collect();
    let with_id = |&symbol: &&ListedSymbol| {
        let listing = Listing::new(venue, category, symbol.symbol.trim_end_matches("-SWAP"));
        SymbolMatch { tickerid: listing.ok().map(|listing| listing.to_string()), symbol: symbol.clone() }
    };
    let symbols: Vec<SymbolMatch> =
        matched.iter().take(query.limit.unwrap_or(usize::MAX)).map(with_id).collect();
    Ok(SymbolMatches {
        market: category,
        total_symbols: all.len(),
        matched: matched.len(),
        returned: symbols.len(),
        truncated: symbols.len() < matched.len(),
        symbols,
    })
}

fn get_or_fetch_symbols(venue: Venue, category: Category, task: &Task) -> Result<Arc<[ListedSymbol]>> {
    type CachedList = ((Venue, Category), Instant, Arc<[ListedSymbol]>);
    static LISTS: Mutex<Vec<CachedList>> = Mutex::new(Vec::new());
    let lists = || LISTS.lock().unwrap_or_else(PoisonError::into_inner);

    lists().retain(|(_, fetched, _)| fetched.elapsed() < CACHE_LIFETIME);
    if let Some((.., list)) = lists().iter().find(|(market, ..)| *market == (venue, category)) {
        return Ok(list.clone());
    }
    let list: Arc<[ListedSymbol]> = ExchangeClient::new(venue, category, task).fetch_symbols(None)?.into();
    lists().push(((venue, category), Instant::now(), list.clone()));
    Ok(list)
}

impl SymbolQuery {
    fn accepts(&self, symbol: &ListedSymbol) -> bool {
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
    /// Returns the part of the instrument that is known without asking the exchange.
    pub(super) fn default_instrument(&self) -> InstrumentSpec {
        InstrumentSpec { tickerid: Some(self.to_string()), pointvalue: Some(1.0), ..Preset::Crypto.spec() }
    }

    /// Asks the exchange for the tick size, the lot step and the currencies.
    pub fn fetch_instrument(&self, task: &Task) -> Result<InstrumentSpec> {
        let name = self.native_symbol();
        let symbols = ExchangeClient::for_listing(self, task).fetch_symbols(Some(&name))?;
        let listed = symbols.into_iter().find(|symbol| symbol.symbol == name);
        let listed =
            listed.ok_or_else(|| exchange_error(format!("{} does not list {name}", self.venue.name())))?;
        // Zero means that the exchange has no such rule.
        let [mintick, step] = [listed.mintick, listed.qty_step].map(|size| size.filter(|&size| size > 0.0));
        let [currency, basecurrency] =
            [listed.quote, listed.base].map(|name| Some(name).filter(|name| !name.is_empty()));
        let spec = InstrumentSpec {
            currency,
            basecurrency,
            mintick,
            mincontract: step,
            qty_step: step,
            ..self.default_instrument()
        };
        spec.check().map(|()| spec)
    }
}
