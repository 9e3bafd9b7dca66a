//! Tests of the plots, shapes, alerts and logs that a run records.

use super::testing::context;
use super::*;
use crate::base::site::SiteId;
use crate::base::value::Value;

const RED: Color = Color::rgba(0xFF0000FF);

fn plot_bars(level: Level, values: &[f64]) -> Plot {
    let cx = &mut context(values.len() as i64);
    cx.outputs = Outputs::new(level);
    let mut recorder = Recorder::default();
    for (bar, &series) in values.iter().enumerate() {
        cx.frame.move_to(bar);
        recorder.plot(PlotArgs { series, color: RED, offset: 2.0, ..PlotArgs::default() }, SiteId(0), cx);
    }
    finish(cx).plots.remove(0)
}

#[test]
fn each_level_keeps_only_what_it_needs() {
    let sizes = [Level::LastValues, Level::PlotValues, Level::Everything].map(|level| {
        let plot = plot_bars(level, &[1.0, 2.0, 3.0]);
        assert_eq!((plot.title.as_str(), plot.last), ("Plot", Some(3.0)));
        (plot.values.len(), plot.colors.len())
    });
    assert_eq!(sizes, [(0, 0), (3, 0), (3, 1)]);
}

#[test]
fn values_are_unshifted_and_infinity_is_na() {
    let plot = plot_bars(Level::PlotValues, &[1.0, f64::INFINITY]);
    assert_eq!((plot.values[0], plot.placement.offset, plot.last), (1.0, 2, None));
    assert!(plot.values[1].is_nan());
}

#[test]
fn a_second_run_on_a_bar_replaces_the_first() {
    let cx = &mut context(1);
    for (series, color) in [(1.0, RED), (0.0, Color::NA)] {
        // A new recorder imitates a rollback to before the script's first bar.
        assert_eq!(
            Recorder::default().plot(PlotArgs { series, color, ..PlotArgs::default() }, SiteId(7), cx),
            0.0
        );
        Recorder::default().plotshape(
            ShapeArgs { series: series.into(), ..ShapeArgs::default() },
            SiteId(8),
            cx,
        );
        Recorder::default().alertcondition(series > 0.0, Str::NA, Str::NA, SiteId(9), cx);
    }
    let recorded = finish(cx);
    assert_eq!((recorded.plots.len(), &recorded.plots[0].values), (1, &vec![0.0]));
    assert!(recorded.plots[0].colors.is_empty() && recorded.shapes[0].marks.is_empty());
    assert!(recorded.alert_conditions[0].bars.is_empty());
}

#[test]
fn zero_marks_a_bar_only_at_an_absolute_location() {
    for (location, expected) in [("AboveBar", vec![0, 3]), ("Absolute", vec![0, 2, 3])] {
        let cx = &mut context(5);
        let (mut recorder, location) = (Recorder::default(), cx.heap.intern(location));
        for (bar, series) in
            [true.into(), false.into(), 0.0.into(), 5.0.into(), Value::NA].into_iter().enumerate()
        {
            cx.frame.move_to(bar);
            recorder.plotshape(ShapeArgs { series, location, ..ShapeArgs::default() }, SiteId(0), cx);
        }
        let bars: Vec<_> = finish(cx).shapes[0].marks.iter().map(|mark| mark.bar_index).collect();
        assert_eq!(bars, expected);
    }
}

#[test]
fn v4_numbers_are_styles_and_display_is_a_set() {
    let cx = &mut context(1);
    Recorder::default().plot(
        PlotArgs { style: 5.0.into(), display: 3.0, ..PlotArgs::default() },
        SiteId(0),
        cx,
    );
    let plot = finish(cx).plots.remove(0);
    assert_eq!(plot.style, "columns");
    assert_eq!(plot.placement.display, ["pane", "data_window"]);
}

#[test]
fn alerts_keep_to_their_frequency_across_extra_runs() {
    let cx = &mut context(2);
    let frequencies = ["all", "once_per_bar", "once_per_bar_close"].map(|name| cx.heap.intern(name));
    for (bar, run) in [(0, "fill"), (0, "close"), (1, "fill")] {
        cx.frame.move_to(bar);
        let message = cx.heap.intern(run);
        for (site, frequency) in (0..).zip(frequencies) {
            alert(message, frequency, SiteId(site), cx);
        }
        if run == "fill" {
            cx.outputs.rollback(bar);
        }
    }
    let alerts = finish(cx).alerts;
    let alerts: Vec<_> =
        alerts.iter().map(|a| format!("{} {} {:?}", a.time, a.message, a.frequency)).collect();
    let first_bar = ["1000 fill All", "1000 fill OncePerBar", "1000 close All", "1000 close OncePerBarClose"];
    assert_eq!(alerts[..4], first_bar);
    assert_eq!(alerts[4..], ["2000 fill All", "2000 fill OncePerBar"]);
}

#[test]
fn logs_keep_the_newest_and_never_fail() {
    let cx = &mut context(1);
    let (good, bad) = (cx.heap.intern("n={0,number,#}"), cx.heap.intern("{"));
    for count in 0..MAX_LOGS {
        log(LogLevel::Info, good, &[(count as f64).into()], cx);
    }
    log(LogLevel::Info, bad, &[], cx);
    log(LogLevel::Info, bad, &[Value::NA], cx);
    let Recorded { logs, logs_dropped, .. } = finish(cx);
    assert_eq!((logs.len(), logs_dropped, logs[0].message.as_str()), (MAX_LOGS, 2, "n=2"));
    assert_eq!((logs[MAX_LOGS - 2].message.as_str(), logs[MAX_LOGS - 1].level), ("{", LogLevel::Error));
}

#[test]
fn the_record_survives_postcard() {
    let cx = &mut context(1);
    let args = PlotArgs { series: 1.5, color: RED, ..PlotArgs::default() };
    let edges = [0, 1].map(|site| Recorder::default().plot(args, SiteId(site), cx));
    let args = FillArgs { color: RED, transp: 90.0, ..FillArgs::default() };
    Recorder::default().fill(Between::Plots, edges, args, SiteId(2), cx);
    let copy: Recorded = postcard::from_bytes(&postcard::to_stdvec(&finish(cx)).unwrap()).unwrap();
    assert_eq!(copy.fills[0].edges, [Some(0), Some(1)]);
    assert_eq!(copy.fills[0].colors[0].color.to_string(), "#FF00001A");
}
