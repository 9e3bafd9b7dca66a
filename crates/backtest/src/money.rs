//! Refuses a strategy whose profits could not be put in the account's currency.

use pineforge_base::error::{Error, Result};
use pineforge_data::instrument::ValueOrigin;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::Settings;

/// A penny is worth less than a tenth of each of these, and a pound more.
const MAJORS: [&str; 7] = ["USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD"];

/// Where the symbol's currency or type is only assumed, the run goes ahead with a critical finding.
pub fn check_money(data: &LoadedMarket, settings: &Settings) -> Result<()> {
    let (instrument, origin) = (&data.market.chart.instrument, |key| data.description.origin(key));
    let (source, own) = (&data.description.source, instrument.currency.as_str());
    if instrument.kind == "futures"
        && origin("pointvalue") == ValueOrigin::Default
        && origin("type") > ValueOrigin::Inferred
    {
        let message = format!("{source} holds futures, and what one point of them is worth is not known");
        return Err(Error::input("syminfo_incomplete", message)
            .arg("key", "pointvalue")
            .hint("set `pointvalue` with --syminfo, or a `tickerid` that is known, such as CME_MINI:ES1!"));
    }
    let account = settings.account_currency(own);
    match &data.market.fx {
        None if instrument.pegged_rate(account).is_none() && origin("currency") > ValueOrigin::Default => {
            let message =
                format!("the account is in {account} and {source} in {own}, but there are no exchange rates");
            Err(Error::input("fx_missing", message).hint(format!(
                "pass --fx FILE with the daily price of one {own} in {account}, or set the account's `currency` to NONE \
                 with --set; if the bars are not in {own}, state their `currency` with --syminfo"
            )))
        }
        Some(rates)
            if own == "GBX" && MAJORS.contains(&account) && rates.points.iter().any(|rate| rate.1 > 0.1) =>
        {
            let message = format!("{source} is in pence, but the exchange rates are those of a pound");
            Err(Error::input("fx_unreadable", message).hint("divide them by 100"))
        }
        _ => Ok(()),
    }
}
