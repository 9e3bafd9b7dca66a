//! `capture_screenshot`, which returns a picture of the chart.

use std::path::Path;

use pineforge_base::error::{Result, invalid};
use pineforge_base::files::write_atomically;
use pineforge_chart::source::{ScreenRegion, ScreenshotOptions};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::with_ignored;
use super::context::ChartToolContext;
use super::{ChartKind, ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("capture_screenshot", "Take a picture of the chart", Risk::View, capture)
            .replacing_files()
            .with_local_arguments(&["bars", "width", "height"]),
    ]
}

/// Returns a PNG of the chart: candles, volume, the scripts' plots and drawings, and trades.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ScreenshotArgs {
    /// Also save it under this path. `.png` is added if it has no extension.
    filename: Option<String>,
    /// On Desktop, the part of the window. The whole by default.
    #[serde(default)]
    region: ScreenRegion,
    /// Has no effect.
    #[schemars(extend("deprecated" = true))]
    method: Option<String>,
    /// How many bars to show, up to 2000. By default those in view, which are the last 120 at first.
    bars: Option<usize>,
    /// In pixels, from 400 to 3000. 1280 by default.
    width: Option<u32>,
    /// The same. By default it grows with the number of panes.
    height: Option<u32>,
}

pub fn capture(cx: &mut ChartToolContext, args: ScreenshotArgs) -> Result<Value> {
    let name = args.filename.map(|name| match Path::new(&name).extension() {
        None => Ok(format!("{name}.png")),
        Some(extension) if extension.eq_ignore_ascii_case("png") => Ok(name),
        Some(_) => Err(invalid("filename", format!("{name} does not end in .png"))),
    });
    let path = name.map(|name| cx.call.output(&name?)).transpose()?;
    let png = cx.source.screenshot(
        cx.call,
        ScreenshotOptions { region: args.region, width: args.width, height: args.height, bars: args.bars },
    )?;
    let state = cx.source.state(cx.call)?;
    let mut reply = json!({"symbol": state.symbol, "timeframe": state.timeframe, "size_bytes": png.len()});
    if let Some(path) = path {
        write_atomically(&path, |file| file.write_all(&png))?;
        reply["file_path"] = json!(cx.call.workspace().name(&path));
    }
    cx.images.push(png);
    let has_no_tester = args.region == ScreenRegion::StrategyTester && cx.access.kind == ChartKind::Local;
    let ignored = [
        ("method", args.method.is_some(), "there is one way to take the picture"),
        ("region", has_no_tester, "the local chart has no such panel; use data_get_strategy_results"),
    ];
    Ok(with_ignored(reply, &ignored))
}
