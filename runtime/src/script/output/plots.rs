//! Records `plot`, `plotcandle`, `plotbar` and `hline`.

use super::arguments::{arguments, non_na, to_integer};
use super::{Candles, Hline, Level, Plot, Recorder, names, placement, put_color, put_value, text_or};
use crate::base::color::{Color, with_transp};
use crate::base::site::SiteId;
use crate::base::value::{NA, Str, Value, ValueKind};
use crate::script::context::Context;

arguments!(PlotArgs {
    series: f64,
    title: Str,
    color: Color,
    linewidth: f64,
    style: Value,
    trackprice: bool,
    transp: f64,
    histbase: f64,
    offset: f64,
    join: bool,
    editable: bool,
    show_last: f64,
    display: f64,
    format: Str,
    precision: f64,
    force_overlay: bool,
    linestyle: Str,
});

arguments!(CandleArgs {
    open: f64,
    high: f64,
    low: f64,
    close: f64,
    title: Str,
    color: Color,
    wickcolor: Color,
    editable: bool,
    show_last: f64,
    bordercolor: Color,
    display: f64,
    format: Str,
    precision: f64,
    force_overlay: bool,
});

arguments!(HlineArgs {
    price: f64,
    title: Str,
    color: Color,
    linestyle: Value,
    linewidth: f64,
    editable: bool,
    display: f64,
});

/// The styles that v4 lets a script give by number.
const NUMBERED_PLOT_STYLES: [&str; 10] =
    ["line", "histogram", "line", "cross", "area", "columns", "circles", "linebr", "areabr", "stepline"];
const NUMBERED_DASHES: [&str; 3] = ["solid", "dotted", "dashed"];

/// The report's name for a style, which is a constant or, in v4, a number.
fn style(style: Value, named: names::StyleNames, numbered: &[&str], cx: &Context) -> String {
    match style.kind() {
        ValueKind::Str => named.of(style.get(), cx),
        _ => numbered.get(style.get::<f64>() as usize).unwrap_or(&numbered[0]),
    }
    .to_owned()
}

impl PlotArgs {
    #[cold]
    fn describe(&self, cx: &Context) -> Plot {
        Plot {
            title: text_or(self.title, "Plot", cx),
            style: style(self.style, names::PLOT_STYLES, &NUMBERED_PLOT_STYLES, cx),
            line_style: names::DASHES.of(self.linestyle, cx).into(),
            line_width: to_integer(self.linewidth).unwrap_or(1),
            histbase: non_na(self.histbase).unwrap_or(0.0),
            track_price: self.trackprice,
            join: self.join,
            format: (!self.format.is_na()).then(|| cx.heap.text(self.format).into()),
            precision: to_integer(self.precision),
            placement: placement(self.display, self.offset, self.show_last, self.force_overlay),
            ..Plot::default()
        }
    }
}

impl Recorder {
    /// Returns the plot's position, for `fill`.
    pub fn plot(&mut self, args: PlotArgs, site: SiteId, cx: &mut Context) -> f64 {
        let (level, bar) = (cx.outputs.level, cx.frame.index);
        let (id, plot) = self.entry(site, |recorded| &mut recorded.plots, |cx| args.describe(cx), cx);
        plot.last = non_na(args.series);
        // Before v6 the offset may change, and the last one holds for the whole plot.
        plot.placement.offset = args.offset as i64;
        if level >= Level::PlotValues {
            put_value(&mut plot.values, bar, args.series);
        }
        if level == Level::Everything {
            put_color(&mut plot.colors, bar, with_transp(args.color, args.transp));
        }
        id as f64
    }

    pub fn plotcandle(&mut self, args: CandleArgs, site: SiteId, cx: &mut Context) {
        self.candles("candle", args, site, cx);
    }

    pub fn plotbar(&mut self, args: CandleArgs, site: SiteId, cx: &mut Context) {
        self.candles("bar", args, site, cx);
    }

    fn candles(&mut self, style: &str, args: CandleArgs, site: SiteId, cx: &mut Context) {
        if !cx.outputs.keeps_everything() {
            return;
        }
        let describe = |cx: &Context| Candles {
            title: text_or(args.title, "Plot", cx),
            style: style.into(),
            placement: placement(args.display, 0.0, args.show_last, args.force_overlay),
            ..Candles::default()
        };
        let bar = cx.frame.index;
        let (_, candles) = self.entry(site, |recorded| &mut recorded.candles, describe, cx);
        put_value(&mut candles.open, bar, args.open);
        put_value(&mut candles.high, bar, args.high);
        put_value(&mut candles.low, bar, args.low);
        put_value(&mut candles.close, bar, args.close);
        put_color(&mut candles.colors, bar, args.color);
        put_color(&mut candles.wick_colors, bar, args.wickcolor);
        put_color(&mut candles.border_colors, bar, args.bordercolor);
    }

    /// Returns the line's position, for `fill`.
    pub fn hline(&mut self, args: HlineArgs, site: SiteId, cx: &mut Context) -> f64 {
        if !cx.outputs.keeps_everything() {
            return NA;
        }
        let describe = |cx: &Context| Hline {
            title: text_or(args.title, "Level", cx),
            price: non_na(args.price),
            color: args.color,
            line_style: style(args.linestyle, names::DASHES, &NUMBERED_DASHES, cx),
            line_width: to_integer(args.linewidth).unwrap_or(1),
            placement: placement(args.display, 0.0, NA, false),
        };
        self.entry(site, |recorded| &mut recorded.hlines, describe, cx).0 as f64
    }
}
