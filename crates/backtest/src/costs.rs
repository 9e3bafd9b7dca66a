//! Reads the costs of holding as users write them.

use pineforge_base::error::{Result, invalid};
use pineforge_runtime::broker::{HoldingCosts, Spread};

pub fn parse_costs(borrow_rate: Option<&str>, spread: Option<&str>) -> Result<HoldingCosts> {
    let borrow_rate = borrow_rate.map_or(Ok(0.0), parse_borrow_rate)?;
    Ok(HoldingCosts { borrow_rate, spread: spread.map(parse_spread).transpose()? })
}

/// Returns the number in `text`, and whether a percent sign follows it.
fn amount(text: &str) -> Option<(f64, bool)> {
    let percent = text.trim().strip_suffix('%');
    let number: f64 = percent.unwrap_or(text).trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some((number, percent.is_some()))
}

/// Reads a yearly rate in percent, with or without the sign, as a share.
pub fn parse_borrow_rate(text: &str) -> Result<f64> {
    let refusal = || {
        invalid(
            "borrow_rate",
            format!("the borrow rate must be a yearly percentage such as 3%, not `{text}`"),
        )
    };
    amount(text).map(|(percent, _)| percent / 100.0).ok_or_else(refusal)
}

/// Reads a difference in price, or a percentage of the price.
pub fn parse_spread(text: &str) -> Result<Spread> {
    match amount(text) {
        Some((price, false)) => Ok(Spread::Price(price)),
        Some((percent, true)) => Ok(Spread::ShareOfPrice(percent / 100.0)),
        None => Err(invalid(
            "spread",
            format!("the spread must be a price such as 0.02 or a percentage such as 0.05%, not `{text}`"),
        )),
    }
}
