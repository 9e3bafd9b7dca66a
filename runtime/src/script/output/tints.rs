//! Records `fill`, `bgcolor` and `barcolor`.

use super::arguments::{arguments, non_na};
use super::{Between, PlotFill, Recorded, Recorder, Tint, placement, put_color, put_value, text_or};
use crate::base::color::{Color, with_transp};
use crate::base::site::SiteId;
use crate::base::value::Str;
use crate::script::context::Context;

arguments!(FillArgs {
    color: Color,
    transp: f64,
    top_value: f64,
    bottom_value: f64,
    top_color: Color,
    bottom_color: Color,
    title: Str,
    editable: bool,
    show_last: f64,
    fillgaps: bool,
    display: f64,
});

arguments!(BarColorArgs {
    color: Color,
    transp: f64,
    offset: f64,
    editable: bool,
    show_last: f64,
    title: Str,
    display: f64,
    force_overlay: bool,
});

impl Recorder {
    pub fn fill(
        &mut self,
        between: Between,
        edges: [f64; 2],
        args: FillArgs,
        site: SiteId,
        cx: &mut Context,
    ) {
        let bar = cx.frame.index;
        if let Some(fill) = self.fill_entry(between, edges, &args, site, cx) {
            put_color(&mut fill.colors, bar, with_transp(args.color, args.transp));
        }
    }

    /// The form of `fill` that blends two colours vertically.
    pub fn gradient(
        &mut self,
        between: Between,
        edges: [f64; 2],
        args: FillArgs,
        site: SiteId,
        cx: &mut Context,
    ) {
        let bar = cx.frame.index;
        if let Some(fill) = self.fill_entry(between, edges, &args, site, cx) {
            let gradient = fill.gradient.get_or_insert_default();
            put_value(&mut gradient.top_values, bar, args.top_value);
            put_value(&mut gradient.bottom_values, bar, args.bottom_value);
            put_color(&mut gradient.top_colors, bar, args.top_color);
            put_color(&mut gradient.bottom_colors, bar, args.bottom_color);
        }
    }

    fn fill_entry<'a>(
        &mut self,
        between: Between,
        edges: [f64; 2],
        args: &FillArgs,
        site: SiteId,
        cx: &'a mut Context,
    ) -> Option<&'a mut PlotFill> {
        let describe = |cx: &Context| PlotFill {
            title: text_or(args.title, "Fill", cx),
            between,
            edges: edges.map(|id| non_na(id).map(|id| id as usize)),
            fill_gaps: args.fillgaps,
            placement: placement(args.display, 0.0, args.show_last, false),
            colors: Vec::new(),
            gradient: None,
        };
        cx.outputs
            .keeps_everything()
            .then(|| self.entry(site, |recorded| &mut recorded.fills, describe, cx).1)
    }

    pub fn bgcolor(&mut self, args: BarColorArgs, site: SiteId, cx: &mut Context) {
        self.tint("Background", |recorded| &mut recorded.backgrounds, args, site, cx);
    }

    pub fn barcolor(&mut self, args: BarColorArgs, site: SiteId, cx: &mut Context) {
        self.tint("Bar color", |recorded| &mut recorded.bar_colors, args, site, cx);
    }

    fn tint(
        &mut self,
        default_title: &str,
        list: fn(&mut Recorded) -> &mut Vec<Tint>,
        args: BarColorArgs,
        site: SiteId,
        cx: &mut Context,
    ) {
        if !cx.outputs.keeps_everything() {
            return;
        }
        let describe = |cx: &Context| Tint {
            title: text_or(args.title, default_title, cx),
            placement: placement(args.display, args.offset, args.show_last, args.force_overlay),
            colors: Vec::new(),
        };
        let bar = cx.frame.index;
        let (_, tint) = self.entry(site, list, describe, cx);
        tint.placement.offset = args.offset as i64;
        put_color(&mut tint.colors, bar, with_transp(args.color, args.transp));
    }
}
