//! Records `plotshape`, `plotchar` and `plotarrow`.

use super::arguments::{arguments, non_na};
use super::{Mark, Recorder, Shapes, names, placement, text_or};
use crate::base::color::{Color, with_transp};
use crate::base::ops::truthy;
use crate::base::site::SiteId;
use crate::base::value::{NaBool, Str, Value, ValueKind};
use crate::script::context::Context;

arguments!(ShapeArgs {
    series: Value,
    title: Str,
    style: Str,
    char: Str,
    location: Str,
    color: Color,
    transp: f64,
    offset: f64,
    text: Str,
    textcolor: Color,
    editable: bool,
    size: Str,
    show_last: f64,
    display: f64,
    format: Str,
    precision: f64,
    force_overlay: bool,
});

arguments!(ArrowArgs {
    series: f64,
    title: Str,
    colorup: Color,
    colordown: Color,
    transp: f64,
    offset: f64,
    minheight: f64,
    maxheight: f64,
    editable: bool,
    show_last: f64,
    display: f64,
    format: Str,
    precision: f64,
    force_overlay: bool,
});

fn as_number(series: Value) -> Option<f64> {
    match series.kind() {
        ValueKind::Bool => (series.get::<NaBool>() != NaBool::Na).then(|| series.get::<bool>().into()),
        _ => non_na(series.get()),
    }
}

impl Recorder {
    pub fn plotshape(&mut self, args: ShapeArgs, site: SiteId, cx: &mut Context) {
        self.mark("Shapes", |cx| names::SHAPES.of(args.style, cx), args, site, cx);
    }

    pub fn plotchar(&mut self, args: ShapeArgs, site: SiteId, cx: &mut Context) {
        self.mark("Chars", |_| "char", args, site, cx);
    }

    pub fn plotarrow(&mut self, args: ArrowArgs, site: SiteId, cx: &mut Context) {
        let ArrowArgs { series, title, transp, offset, show_last, display, force_overlay, .. } = args;
        let color = if series > 0.0 { args.colorup } else { args.colordown };
        let shared_args =
            ShapeArgs { title, offset, show_last, display, force_overlay, ..ShapeArgs::default() };
        self.mark(
            "Arrows",
            |_| "arrow",
            ShapeArgs { series: series.into(), color, transp, ..shared_args },
            site,
            cx,
        );
    }

    fn mark(
        &mut self,
        default_title: &str,
        style: impl FnOnce(&Context) -> &'static str,
        args: ShapeArgs,
        site: SiteId,
        cx: &mut Context,
    ) {
        let describe = |cx: &Context| Shapes {
            title: text_or(args.title, default_title, cx),
            style: style(cx).into(),
            char: cx.heap.text(args.char).into(),
            text: cx.heap.text(args.text).into(),
            location: names::LOCATIONS.of(args.location, cx).into(),
            size: names::SIZES.of(args.size, cx).into(),
            placement: placement(args.display, args.offset, args.show_last, args.force_overlay),
            ..Shapes::default()
        };
        let (keeps_everything, bar_index, time) =
            (cx.outputs.keeps_everything(), cx.frame.index, cx.bar().time);
        let (_, shapes) = self.entry(site, |recorded| &mut recorded.shapes, describe, cx);
        shapes.last = as_number(args.series);
        shapes.placement.offset = args.offset as i64;
        if !keeps_everything {
            return;
        }
        shapes.marks.pop_if(|mark| mark.bar_index == bar_index);
        // Zero is a price like any other at an absolute location, and false elsewhere.
        let is_price = args.series.kind() == ValueKind::Number && shapes.location == "absolute";
        if let Some(value) = shapes.last.filter(|&value| is_price || truthy(value)) {
            let color = with_transp(args.color, args.transp);
            shapes.marks.push(Mark { bar_index, time, value, color, text_color: args.textcolor });
        }
    }
}
