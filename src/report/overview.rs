//! What `pineforge market` prints: the context, the timeframes and the last bar's volume together.

use std::fmt;

use pineforge_base::error::Result;
use pineforge_base::format::{NONE, date_time, plain, significant, table, utc};
use pineforge_chart::analysis::closed_bars::{Findings, Subject, Tape};
use pineforge_chart::analysis::context::{MarketContext, Parts, context};
use pineforge_chart::analysis::smart_volume::{SmartVolume, smart_volume};
use pineforge_chart::analysis::structure::Break;
use pineforge_chart::analysis::timeframes::{Comparison, compare_timeframes};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    market: Subject,
    #[serde(flatten)]
    context: MarketContext,
    #[serde(flatten)]
    comparison: Comparison,
    smart_volume: SmartVolume,
    pub warnings: Vec<String>,
}

impl Overview {
    pub fn new(tape: &Tape, count: usize) -> Result<Self> {
        let Findings { market, found: context, mut warnings } = context(tape, count, Parts::ALL)?;
        let (comparison, volume) = (compare_timeframes(tape, &[])?, smart_volume(tape, count)?);
        for warning in comparison.warnings.into_iter().chain(volume.warnings) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Ok(Self { market, context, comparison: comparison.found, smart_volume: volume.found, warnings })
    }

    /// Each heading with its lines.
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
        let regime = regime_metrics.iter().map(|it| {
            let (efficiency, percentile, adx) = (it.efficiency, it.atr_percentile, it.adx);
            format!("{} (efficiency {efficiency}, ATR percentile {percentile}, ADX {adx})", word(regime))
        });
        let range = structure.iter().map(|it| &it.range).map(|range| {
            format!(
                "{} to {} over {} bars; the close is at a {}",
                figure(range.low),
                figure(range.high),
                range.bars,
                range.position
            )
        });
        let swings = structure.iter().flat_map(|it| &it.swings).map(|swing| {
            let name = swing.label.map_or(swing.kind.into(), |label| format!("{label:?}"));
            format!(
                "{name} {} at {}, known {}",
                figure(swing.price),
                date_time(swing.time),
                date_time(swing.known_at)
            )
        });
        let zones = zones.iter().flatten().map(|zone| {
            format!(
                "{} {} to {}, {} touches, {}",
                zone.kind,
                figure(zone.low),
                figure(zone.high),
                zone.touches,
                zone.status
            )
        });
        let divergences = divergences.iter().map(|it| {
            format!(
                "{} {} in {}, known {}",
                it.kind,
                word(&it.direction),
                it.indicator,
                date_time(it.known_at)
            )
        });
        let indicators = indicators.iter().flat_map(|it| {
            let list = |figures: &[f64]| figures.iter().copied().map(figure).collect::<Vec<_>>().join(", ");
            [
                format!("RSI {}, ATR {}, VWAP {}", figure(it.rsi), figure(it.atr), figure(it.vwap)),
                format!("MACD {}, signal {}", figure(it.macd), figure(it.macd_signal)),
                format!("EMA 9, 20, 50, 200: {}", list(&[it.ema9, it.ema20, it.ema50, it.ema200])),
                format!("Bollinger {} to {}", figure(it.bollinger_lower), figure(it.bollinger_upper)),
            ]
        });
        let volume = volume.iter().map(|it| {
            format!("{} times its mean, percentile {}, {}", it.rvol, it.percentile, it.level.to_lowercase())
        });
        let SmartVolume { pattern, score, score_parts, .. } = &self.smart_volume;
        let pattern = pattern.iter().map(|it| format!("{} {}", word(&it.direction), word(&it.name)));
        let parts: Vec<_> = score_parts.iter().map(|part| format!("{} {}", part.name, part.points)).collect();
        let Comparison { timeframes, alignment } = &self.comparison;
        let timeframes = timeframes.iter().map(|it| format!("{}: {}", it.timeframe, word(&it.trend)));
        let alignment = alignment.iter().map(|it| format!("{} ({}% one way)", word(&it.verdict), it.percent));
        vec![
            ("Regime", regime.collect()),
            ("Trend", vec![word(trend)]),
            ("Range", range.collect()),
            ("Swings", swings.collect()),
            ("Breaks", structure.iter().flat_map(|it| &it.events).map(describe_break).collect()),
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

impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Subject { symbol, timeframe, as_of, last_bar, forming_bar } = &self.market;
        writeln!(
            f,
            "{}, timeframe {timeframe}: closed at {} on {}",
            plain(symbol),
            figure(last_bar.close),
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

fn describe_break(event: &Break) -> String {
    format!(
        "{} {} of {}, known {}",
        word(&event.direction),
        event.kind,
        figure(event.level),
        date_time(event.known_at)
    )
}

/// The name that JSON gives the value, as plain words.
fn word(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or(NONE).to_lowercase().replace('_', " ")
}

fn figure(number: f64) -> String {
    if number.is_nan() { NONE.into() } else { significant(number, 12) }
}
