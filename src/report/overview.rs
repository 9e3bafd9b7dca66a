//! The output of `pineforge market`: the market's context, its timeframes and the last bar's volume.

use std::fmt;

use pineforge_base::error::Result;
use pineforge_base::format::{NONE, date_time, plain, significant, table, utc};
use pineforge_chart::analysis::closed_bars::{AnalysedMarket, ClosedBars, MarketAnalysis};
use pineforge_chart::analysis::context::{ContextParts, MarketContext, context};
use pineforge_chart::analysis::smart_volume::{SmartVolume, smart_volume};
use pineforge_chart::analysis::structure::StructureBreak;
use pineforge_chart::analysis::timeframes::{TimeframeComparison, compare_timeframes};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MarketOverview {
    market: AnalysedMarket,
    #[serde(flatten)]
    context: MarketContext,
    #[serde(flatten)]
    comparison: TimeframeComparison,
    smart_volume: SmartVolume,
    pub warnings: Vec<String>,
}

impl MarketOverview {
    pub fn new(chart: &ClosedBars, count: usize) -> Result<Self> {
        let MarketAnalysis { market, result: context, mut warnings } =
            context(chart, count, ContextParts::ALL)?;
        let (comparison, volume) = (compare_timeframes(chart, &[])?, smart_volume(chart, count)?);
        for warning in comparison.warnings.into_iter().chain(volume.warnings) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Ok(Self { market, context, comparison: comparison.result, smart_volume: volume.result, warnings })
    }

    /// Returns each section's heading and lines.
    fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let MarketContext {
            regime,
            regime_metrics,
            trend,
            volume,
            divergences,
            structure,
            zones,
            indicators,
        } = &self.context;
        let regime = regime_metrics.iter().map(|metrics| {
            let (efficiency, percentile, adx) = (metrics.efficiency, metrics.atr_percentile, metrics.adx);
            format!("{} (efficiency {efficiency}, ATR percentile {percentile}, ADX {adx})", as_words(regime))
        });
        let range = structure.iter().map(|structure| &structure.range).map(|range| {
            format!(
                "{} to {} over {} bars; the close is at a {}",
                format_number(range.low),
                format_number(range.high),
                range.bars,
                range.position
            )
        });
        let swings = structure.iter().flat_map(|structure| &structure.swings).map(|swing| {
            let name = swing.label.map_or(swing.kind.into(), |label| format!("{label:?}"));
            format!(
                "{name} {} at {}, known {}",
                format_number(swing.price),
                date_time(swing.time),
                date_time(swing.known_at)
            )
        });
        let zones = zones.iter().flatten().map(|zone| {
            format!(
                "{} {} to {}, {} touches, {}",
                zone.kind,
                format_number(zone.low),
                format_number(zone.high),
                zone.touches,
                zone.status
            )
        });
        let divergences = divergences.iter().map(|divergence| {
            format!(
                "{} {} in {}, known {}",
                divergence.kind,
                as_words(&divergence.direction),
                divergence.indicator,
                date_time(divergence.known_at)
            )
        });
        let indicators = indicators.iter().flat_map(|values| {
            let list =
                |figures: &[f64]| figures.iter().copied().map(format_number).collect::<Vec<_>>().join(", ");
            [
                format!(
                    "RSI {}, ATR {}, VWAP {}",
                    format_number(values.rsi),
                    format_number(values.atr),
                    format_number(values.vwap)
                ),
                format!("MACD {}, signal {}", format_number(values.macd), format_number(values.macd_signal)),
                format!(
                    "EMA 9, 20, 50, 200: {}",
                    list(&[values.ema9, values.ema20, values.ema50, values.ema200])
                ),
                format!(
                    "Bollinger {} to {}",
                    format_number(values.bollinger_lower),
                    format_number(values.bollinger_upper)
                ),
            ]
        });
        let volume = volume.iter().map(|volume| {
            format!(
                "{} times its mean, percentile {}, {}",
                volume.rvol,
                volume.percentile,
                volume.level.to_lowercase()
            )
        });
        let SmartVolume { pattern, score, score_parts, .. } = &self.smart_volume;
        let pattern = pattern
            .iter()
            .map(|pattern| format!("{} {}", as_words(&pattern.direction), as_words(&pattern.name)));
        let parts: Vec<_> = score_parts.iter().map(|part| format!("{} {}", part.name, part.points)).collect();
        let TimeframeComparison { timeframes, alignment } = &self.comparison;
        let timeframes =
            timeframes.iter().map(|entry| format!("{}: {}", entry.timeframe, as_words(&entry.trend)));
        let alignment = alignment
            .iter()
            .map(|alignment| format!("{} ({}% one way)", as_words(&alignment.verdict), alignment.percent));
        vec![
            ("Regime", regime.collect()),
            ("Trend", vec![as_words(trend)]),
            ("Range", range.collect()),
            ("Swings", swings.collect()),
            (
                "Breaks",
                structure.iter().flat_map(|structure| &structure.events).map(describe_break).collect(),
            ),
            ("Zones", zones.collect()),
            ("Divergences", divergences.collect()),
            ("Indicators", indicators.collect()),
            ("Volume", volume.collect()),
            ("Pattern", pattern.collect()),
            ("Score", score.iter().map(|score| format!("{score} = {}", parts.join(" + "))).collect()),
            ("Timeframes", timeframes.collect()),
            ("Alignment", alignment.collect()),
        ]
    }
}

impl fmt::Display for MarketOverview {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let AnalysedMarket { symbol, timeframe, as_of, last_bar, forming_bar } = &self.market;
        writeln!(
            f,
            "{}, timeframe {timeframe}: closed at {} on {}",
            plain(symbol),
            format_number(last_bar.close),
            utc(*as_of)
        )?;
        if let Some(bar) = forming_bar {
            writeln!(f, "The bar of {} has not closed, and is left out.", utc(bar.time))?;
        }
        let rows = self.sections().into_iter().flat_map(|(heading, mut lines)| {
            lines.resize(lines.len().max(1), NONE.into());
            lines
                .into_iter()
                .enumerate()
                .map(move |(at, line)| vec![if at == 0 { heading } else { "" }.into(), line])
        });
        write!(f, "\n{}", table(rows, 2))
    }
}

fn describe_break(event: &StructureBreak) -> String {
    format!(
        "{} {} of {}, known {}",
        as_words(&event.direction),
        event.kind,
        format_number(event.level),
        date_time(event.known_at)
    )
}

/// Returns the value's JSON name as lower-case words.
fn as_words(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or(NONE).to_lowercase().replace('_', " ")
}

fn format_number(number: f64) -> String {
    if number.is_nan() { NONE.into() } else { significant(number, 12) }
}
