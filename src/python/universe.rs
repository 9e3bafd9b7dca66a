//! The bars of many symbols, as a screen and a portfolio take them.

use bytes::Bytes;
use pineforge_base::error::Result;
use pineforge_data::market::MarketRequest;
use pineforge_data::market::universe::{SymbolSource, list_symbols, unique_names};
use serde::Deserialize;

use super::chart::{LoadRequest, SourceArgument};
use super::{OptionParsers, task};

#[derive(Deserialize)]
pub struct UniverseArgument {
    /// The options for every symbol. Its own source is not read.
    options: LoadRequest,
    /// Each source, with the name that the caller gives to its one symbol.
    sources: Vec<(Option<String>, SourceArgument)>,
}

impl UniverseArgument {
    /// Returns the options for every symbol, and the symbols. `parts` holds the columns of any DataFrames.
    pub fn list(
        &self,
        parts: &[Bytes],
        parsers: OptionParsers,
    ) -> Result<(MarketRequest, Vec<SymbolSource>)> {
        let (market, mut symbols) = (self.options.market_request(parts, parsers)?, Vec::new());
        for (name, source) in &self.sources {
            let mut listed = list_symbols(vec![source.resolve(parts)?], &market.dialect, &task())?;
            if let (Some(name), [symbol]) = (name, &mut listed[..]) {
                symbol.name.clone_from(name);
            }
            symbols.extend(listed);
        }
        let names = unique_names(symbols.iter().map(|symbol| symbol.name.clone()).collect());
        symbols.iter_mut().zip(names).for_each(|(symbol, name)| symbol.name = name);
        Ok((market, symbols))
    }
}
