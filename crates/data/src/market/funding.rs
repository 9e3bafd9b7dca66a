//! Loads the funding rates of the chart's symbol: from the user's source, from beside the bars, or from the exchange.

use std::ops::RangeInclusive;
use std::path::Path;

use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::findings::Code;
use pineforge_runtime::market::{Feed, Ticker};

use super::input::{BarInput, calendar};
use super::{BarSource, MarketLoader};
use crate::bars::cells::format_time;
use crate::bars::{Dialect, TableContent, TimeBasis};
use crate::exchange::{Category, Listing, fetch_funding_cached};
use crate::instrument::funding_file;

/// Saved rates may end this much before their bars, since the latest are not counted as final.
const MAX_LAG: i64 = 15 * 60_000;

impl MarketLoader<'_> {
    /// Returns the rates from the open of the first of `bars` to the close of the last, for `Market::funding`.
    pub(super) fn load_funding(&mut self, bars: &Feed, input: &BarInput) -> Result<Vec<(i64, f64)>> {
        let close = calendar(&bars.instrument)?.bar_close(&bars.bars, bars.bars.len() - 1, bars.timeframe);
        let (request, times) = (self.request, bars.bars[0].time..=close);
        let mut rates = match (&request.funding, &request.bars) {
            (Some(BarSource::Exchange(listing)), _) if listing.category == Category::Spot => {
                return Err(invalid("funding", format!("{listing} is a spot market, which has no funding"))
                    .hint(format!("its perpetual is {listing}.P")));
            }
            (Some(BarSource::Exchange(listing)), _) => self.download_funding(listing, &times)?,
            (Some(source), _) => self
                .read_funding(source, &bars.instrument.tickerid, &times)
                .map_err(|error| Error { code: "funding_unreadable", ..error })?,
            // Stored sweeps that `--as-given` resumes began without funding.
            (None, _) if request.as_given => Vec::new(),
            (None, BarSource::Exchange(listing)) => self.download_funding(listing, &times)?,
            (None, BarSource::File(path)) => self.saved_funding(path, input, close),
            (None, _) => Vec::new(),
        };
        rates.retain(|(time, _)| times.contains(time));
        Ok(rates)
    }

    fn download_funding(
        &mut self,
        listing: &Listing,
        times: &RangeInclusive<i64>,
    ) -> Result<Vec<(i64, f64)>> {
        let fetched = fetch_funding_cached(listing, times.clone(), self.task)?;
        self.findings.extend(fetched.warnings.iter().map(|text| Code::Download.warning(text)));
        Ok(fetched.rates)
    }

    fn saved_funding(&mut self, bars: &Path, input: &BarInput, close: i64) -> Vec<(i64, f64)> {
        let (info, path) = (input.funding_file.as_ref(), funding_file::path_for(bars));
        let mut warn =
            |text| self.findings.push(Code::Download.warning(format!("{} {text}", path.display())));
        let rates = funding_file::read(bars, info);
        match (&rates, info) {
            (Err(why), _) => warn(format!("is ignored: {why}; pass it as `--funding` if it still applies")),
            (Ok(None), Some(_)) => warn("is missing, so no funding is paid; fetch the bars again".into()),
            (Ok(Some(_)), Some(info)) if info.to + MAX_LAG < close => {
                warn(format!("ends at {}, before the bars do; fetch them again", format_time(info.to)));
            }
            (Ok(_), _) => {}
        }
        rates.ok().flatten().unwrap_or_default()
    }

    fn read_funding(
        &mut self,
        source: &BarSource,
        tickerid: &str,
        times: &RangeInclusive<i64>,
    ) -> Result<Vec<(i64, f64)>> {
        // The bars' decimal mark is not applied, since rates always show their own.
        let Dialect { zone, date_order, .. } = self.request.dialect.clone();
        let dialect = Dialect { zone, date_order, content: TableContent::FundingRates, ..Dialect::default() };
        let table = source.read_table(&dialect)?;
        self.findings.extend(table.warnings.iter().map(|text| Code::IrregularBars.warning(text)));
        let mut warn =
            |code: Code, text: String| self.findings.push(code.warning(format!("{source}: {text}")));
        if table.times == TimeBasis::Zoneless && dialect.zone.is_none() {
            let text = "times with no zone were read as UTC; if they are not, pass --bars-timezone";
            warn(Code::AssumedZone, text.into());
        }
        if let Some(symbol) = table.labels.symbol.filter(|symbol| is_other_symbol(symbol, tickerid)) {
            warn(
                Code::IrregularBars,
                format!("the rates are those of {symbol}, but the bars are of {tickerid}"),
            );
        }
        if !table.bars.iter().any(|bar| times.contains(&bar.time)) {
            let [first, last] = [0, table.bars.len() - 1].map(|at| format_time(table.bars[at].time));
            warn(
                Code::UnusedOption,
                format!("its rates run from {first} to {last}, and none falls on the bars"),
            );
        }
        Ok(table.bars.iter().map(|bar| (bar.time, bar.close)).collect())
    }
}

/// Whether a vendor's `symbol`, such as `BTC`, `BTC/USDT:USDT` or `BTC-USDT-SWAP`, cannot be the chart's. A ticker id
/// without an exchange may be only a placeholder, and so contradicts nothing.
fn is_other_symbol(symbol: &str, tickerid: &str) -> bool {
    let letters =
        |name: &str| name.trim_end_matches(".P").replace(|c: char| !c.is_alphanumeric(), "").to_uppercase();
    let ticker = Ticker::parse(tickerid);
    let (theirs, ours) = (letters(symbol), letters(ticker.name()));
    !ticker.prefix().is_empty() && !theirs.contains(&ours) && !ours.starts_with(&theirs)
}
