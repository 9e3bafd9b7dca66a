//! The styles in which a chart can show its bars.

use pineforge_base::error::{Result, invalid};
use serde::{Deserialize, Serialize};

/// Each style's code in TradingView, its name, and whether it shows the market's real bars.
const STYLES: [(i64, &str, bool); 17] = [
    (0, "bars", true),
    (1, "candles", true),
    (2, "line", true),
    (3, "area", true),
    (4, "renko", false),
    (5, "kagi", false),
    (6, "point-and-figure", false),
    (7, "line-break", false),
    (8, "heikin-ashi", false),
    (9, "hollow-candles", true),
    (10, "baseline", true),
    (12, "high-low", true),
    (13, "columns", true),
    (14, "line-with-markers", true),
    (15, "step-line", true),
    (16, "hlc-area", true),
    (19, "volume-candles", true),
];

/// A style, by its code in TradingView.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ChartStyle(i64);

impl ChartStyle {
    pub const BARS: Self = Self(0);
    pub const CANDLES: Self = Self(1);
    pub const LINE: Self = Self(2);
    pub const AREA: Self = Self(3);
    pub const HEIKIN_ASHI: Self = Self(8);
    pub const HOLLOW_CANDLES: Self = Self(9);

    /// Reads a code, or a name such as `HeikinAshi` or `heikin-ashi`.
    pub fn parse(text: &str) -> Result<Self> {
        let plain = |text: &str| text.to_lowercase().replace([' ', '-', '_'], "");
        let style = STYLES
            .iter()
            .find(|(code, name, _)| text.trim() == code.to_string() || plain(text) == plain(name));
        style.map(|&(code, ..)| Self(code)).ok_or_else(|| {
            invalid("chart_type", format!("there is no chart type `{text}`"))
                .hint(format!("give one of {}", STYLES.map(|(_, name, _)| name).join(", ")))
        })
    }

    pub fn name(self) -> String {
        let style = STYLES.iter().find(|&&(code, ..)| code == self.0);
        style.map_or_else(|| format!("style {}", self.0), |&(_, name, _)| name.into())
    }

    pub fn is_real(self) -> bool {
        Self::real_codes().contains(&self.0)
    }

    pub fn real_codes() -> Vec<i64> {
        STYLES.iter().filter(|&&(.., is_real)| is_real).map(|&(code, ..)| code).collect()
    }
}
