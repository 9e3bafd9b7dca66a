//! The tools that read the plots and drawings of the scripts on the chart.

use pineforge_base::error::{Error, Result, bounded};
use pineforge_base::json::{Object, joined};
use pineforge_chart::reply::{error_json, time};
use pineforge_chart::source::{BoxDrawing, LineDrawing, StudyInfo};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::ExpectedChart;
use super::context::ChartToolContext;
use super::{ChartTool, Risk, last, with_list};

const MAX_DRAWINGS: usize = 1000;
const DEFAULT_DRAWINGS: usize = 50;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("data_get_study_values", "Read the scripts' values", Risk::Read, values).described(
            "Gives the value of each script's plots on the last bar, as the Data Window lists them.",
        ),
        ChartTool::new("data_get_pine_lines", "Read the scripts' lines", Risk::Read, lines)
            .described("Gives the prices of the level lines that scripts drew with line.new, highest first."),
        ChartTool::new("data_get_pine_labels", "Read the scripts' labels", Risk::Read, labels),
        ChartTool::new("data_get_pine_boxes", "Read the scripts' boxes", Risk::Read, boxes)
            .described("Gives the price zones that scripts drew with box.new, highest first."),
        ChartTool::new("data_get_pine_tables", "Read the scripts' tables", Risk::Read, tables)
            .described("Gives the text of the tables that scripts drew, row by row."),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct StudyFilter {
    /// An entity_id, or part of a script's name. Every script if absent.
    pub study_filter: Option<String>,
    #[serde(flatten)]
    pub expected: ExpectedChart,
}

impl StudyFilter {
    /// Lists each matching study for which `read` returns something. A script's failure does not hide the others.
    fn read_each(
        &self,
        cx: &mut ChartToolContext,
        read: impl Fn(&mut ChartToolContext, &str) -> Result<Option<Value>>,
    ) -> Result<Value> {
        if self.expected != ExpectedChart::default() {
            self.expected.check(&cx.source.bars(cx.call, 1)?)?;
        }
        let state = cx.source.state(cx.call)?;
        let mut entries = Vec::new();
        for study in self.select(&state.studies)? {
            let fields = match read(cx, &study.id) {
                Err(error) if is_script_error(&error) => Some(error_json(&error)),
                fields => fields?,
            };
            entries.extend(
                fields.map(|fields| joined([json!({"entity_id": study.id, "name": study.name}), fields])),
            );
        }
        Ok(json!({"symbol": state.symbol, "timeframe": state.timeframe, "studies": entries}))
    }

    fn select<'a>(&self, studies: &'a [StudyInfo]) -> Result<Vec<&'a StudyInfo>> {
        self.study_filter.as_deref().map_or(Ok(studies.iter().collect()), |filter| matching(studies, filter))
    }
}

/// Returns the study whose id is `filter`, or else those whose names contain it. No match is an error.
pub fn matching<'a>(studies: &'a [StudyInfo], filter: &str) -> Result<Vec<&'a StudyInfo>> {
    let is_named = |study: &&StudyInfo| study.name.to_lowercase().contains(&filter.to_lowercase());
    let matches: Vec<_> = match studies.iter().find(|study| study.id == filter) {
        Some(study) => vec![study],
        None => studies.iter().filter(is_named).collect(),
    };
    if matches.is_empty() {
        return Err(Error::input("study_unknown", format!("no script on the chart matches `{filter}`"))
            .hint(format!("it has {}", names(studies))));
    }
    Ok(matches)
}

pub fn names<'a>(studies: impl IntoIterator<Item = &'a StudyInfo>) -> String {
    let names: Vec<_> = studies.into_iter().map(|study| format!("{} ({})", study.id, study.name)).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn is_script_error(error: &Error) -> bool {
    matches!(error.code, "strategy_runtime_error" | "feed_missing" | "loop_limit" | "timeout")
}

pub fn values(cx: &mut ChartToolContext, filter: StudyFilter) -> Result<Value> {
    let has_any = |fields: &Value| fields["values"] != json!({}) || fields.get("warnings").is_some();
    filter.read_each(cx, |cx, id| Ok(Some(values_of(cx, id)?).filter(has_any)))
}

/// Returns a study's plot values by title. A repeated title gets a suffix, such as ` #2`.
pub fn values_of(cx: &mut ChartToolContext, id: &str) -> Result<Value> {
    let latest = cx.source.values(cx.call, id)?;
    let mut values = Object::new();
    for (title, value) in latest.plots {
        let mut names =
            std::iter::once(title.clone()).chain((2..).map(|number| format!("{title} #{number}")));
        values.insert(names.find(|name| !values.contains_key(name)).unwrap_or_default(), value);
    }
    Ok(with_list(json!({"time": latest.time.map(time), "values": values}), "warnings", &latest.warnings))
}

#[derive(Deserialize, JsonSchema)]
pub struct DrawingArgs {
    #[serde(flatten)]
    filter: StudyFilter,
    /// How many of each script's newest drawings to read. 50 by default.
    #[schemars(range(min = 1, max = MAX_DRAWINGS))]
    limit: Option<usize>,
    /// List each drawing too, with its times and colour.
    #[serde(default)]
    verbose: bool,
}

impl DrawingArgs {
    fn limit(&self) -> Result<usize> {
        bounded("limit", self.limit, DEFAULT_DRAWINGS, MAX_DRAWINGS)
    }
}

pub fn lines(cx: &mut ChartToolContext, args: DrawingArgs) -> Result<Value> {
    let limit = args.limit()?;
    args.filter.read_each(cx, |cx, id| {
        let all = cx.source.drawings(cx.call, id)?.lines;
        let read = last(&all, limit);
        let level = |line: &LineDrawing| line.from.price.filter(|_| line.from.price == line.to.price);
        let mut levels: Vec<_> = read.iter().filter_map(level).collect();
        let other_lines = read.len() - levels.len();
        levels.sort_by(|one, other| other.total_cmp(one));
        levels.dedup();
        let fields = json!({
            "total_lines": all.len(),
            "read": read.len(),
            "horizontal_levels": levels,
            "other_lines": other_lines,
        });
        Ok((!all.is_empty()).then(|| with_list(fields, "lines", if args.verbose { read } else { &[] })))
    })
}

fn boxes(cx: &mut ChartToolContext, args: DrawingArgs) -> Result<Value> {
    let limit = args.limit()?;
    args.filter.read_each(cx, |cx, id| {
        let all = cx.source.drawings(cx.call, id)?.boxes;
        let read = last(&all, limit);
        let span = |zone: &BoxDrawing| zone.from.price.zip(zone.to.price).map(|(a, b)| (a.max(b), a.min(b)));
        let mut zones: Vec<_> = read.iter().filter_map(|zone| Some((span(zone)?, &zone.text))).collect();
        zones.sort_by(|(one, _), (other, _)| other.0.total_cmp(&one.0).then(other.1.total_cmp(&one.1)));
        zones.dedup();
        let zone = |((high, low), text): ((f64, f64), &String)| match text.is_empty() {
            true => json!({"high": high, "low": low}),
            false => json!({"high": high, "low": low, "text": text}),
        };
        let zones: Value = zones.into_iter().map(zone).collect();
        let fields = json!({"total_boxes": all.len(), "read": read.len(), "zones": zones});
        Ok((!all.is_empty()).then(|| with_list(fields, "boxes", if args.verbose { read } else { &[] })))
    })
}

/// Gives the text, price and time of the labels that scripts drew with label.new, oldest first.
#[derive(Deserialize, JsonSchema)]
pub struct LabelArgs {
    #[serde(flatten)]
    filter: StudyFilter,
    /// How many of each script's newest labels to give. 50 by default.
    #[schemars(range(min = 1, max = MAX_DRAWINGS))]
    max_labels: Option<usize>,
    /// Add each label's colour and bar index.
    #[serde(default)]
    verbose: bool,
}

pub fn labels(cx: &mut ChartToolContext, args: LabelArgs) -> Result<Value> {
    let limit = bounded("max_labels", args.max_labels, DEFAULT_DRAWINGS, MAX_DRAWINGS)?;
    args.filter.read_each(cx, |cx, id| {
        let all = cx.source.drawings(cx.call, id)?.labels;
        let labels = last(&all, limit).iter().map(|label| match args.verbose {
            true => json!(label),
            false => {
                json!({"text": label.text, "price": label.point.price, "time": label.point.time.map(time)})
            }
        });
        Ok((!all.is_empty()).then(|| json!({"total_labels": all.len(), "labels": labels.collect::<Value>()})))
    })
}

pub fn tables(cx: &mut ChartToolContext, filter: StudyFilter) -> Result<Value> {
    filter.read_each(cx, |cx, id| {
        let mut tables = cx.source.drawings(cx.call, id)?.tables;
        tables.iter_mut().for_each(|rows| rows.retain(|cells| cells.iter().any(|text| !text.is_empty())));
        tables.retain(|rows| !rows.is_empty());
        let tables: Vec<_> = tables.iter().map(|rows| json!({"rows": rows})).collect();
        Ok((!tables.is_empty()).then(|| json!({"tables": tables})))
    })
}
