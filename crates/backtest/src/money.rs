//! Refuses a strategy whose profits could not be converted to the account's currency.

use pineforge_base::error::{Error, Result};
use pineforge_data::instrument::ValueOrigin;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::Settings;

/// A British penny (GBX) is worth less than 0.1 of each of these currencies, and a pound is worth more. So a rate
/// above 0.1 must be that of a pound.
const MAJOR_CURRENCIES: [&str; 7] = ["USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD"];

/// Refuses futures without a point value, a foreign currency without exchange rates, and a pound's rates for pence.
///
/// If the symbol's currency or type is only assumed, the run goes ahead and gets a critical finding instead.
pub fn check_profit_conversion(data: &LoadedMarket, settings: &Settings) -> Result<()> {
    let (instrument, origin) = (&data.market.chart.instrument, |key| data.description.origin(key));
    let (source, symbol_currency) = (&data.description.source, instrument.currency.as_str());
    if instrument.kind == "futures"
        && origin("pointvalue") == ValueOrigin::Default
        && origin("type") > ValueOrigin::Inferred
    {
        let message = format!("{source} holds futures, and what one point of them is worth is not known");
        return Err(Error::input("syminfo_incomplete", message)
            .arg("key", "pointvalue")
            .hint("set `pointvalue` with --syminfo, or a `tickerid` that is known, such as CME_MINI:ES1!"));
    }
    let account = settings.account_currency(symbol_currency);
    match &data.market.fx {
        None if instrument.pegged_rate(account).is_none() && origin("currency") > ValueOrigin::Default => {
            let message = format!(
                "the account is in {account} and {source} in {symbol_currency}, but there are no exchange rates"
            );
            Err(Error::input("fx_missing", message).hint(format!(
                "pass --fx FILE with the daily price of one {symbol_currency} in {account}, or set the account's \
                 `currency` to NONE with --set; if the bars are not in {symbol_currency}, state their `currency` \
                 with --syminfo"
            )))
        }
        Some(rates)
            if symbol_currency == "GBX"
                && MAJOR_CURRENCIES.contains(&account)
                && rates.points.iter().any(|rate| rate.1 > 0.1) =>
        {
            let message = format!("{source} is in pence, but the exchange rates are those of a pound");
            Err(Error::input("fx_unreadable", message).hint("divide them by 100"))
        }
        _ => Ok(()),
    }
}
