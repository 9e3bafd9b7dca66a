//! What the scripts on the chart plot and draw.

use pineforge_base::error::{Error, Result, bounded};
use pineforge_base::json::Object;
use pineforge_chart::reply::{failure, time};
use pineforge_chart::source::{Line, Study, Zone};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{last, merged, with_list};
use crate::mcp::chart::tool::{Context, Expected, Row};

const MOST_DRAWINGS: usize = 1000;
const USUAL_DRAWINGS: usize = 50;

pub fn tools() -> Vec<Row> {
    vec![
        Row::reads("data_get_study_values", "Read the scripts' values", values).described(
            "Gives the value of each script's plots on the last bar, as the Data Window lists them.",
        ),
        Row::reads("data_get_pine_lines", "Read the scripts' lines", lines)
            .described("Gives the prices of the level lines that scripts drew with line.new, highest first."),
        Row::reads("data_get_pine_labels", "Read the scripts' labels", labels),
        Row::reads("data_get_pine_boxes", "Read the scripts' boxes", boxes)
            .described("Gives the price zones that scripts drew with box.new, highest first."),
        Row::reads("data_get_pine_tables", "Read the scripts' tables", tables)
            .described("Gives the text of the tables that scripts drew, row by row."),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Filter {
    /// An entity_id, or part of a script's name. Every script if absent.
    pub study_filter: Option<String>,
    #[serde(flatten)]
    pub expected: Expected,
}

impl Filter {
    /// Lists the studies about which `read` has something to say. One that fails does not hide the others.
    fn each(
        &self,
        cx: &mut Context,
        read: impl Fn(&mut Context, &str) -> Result<Option<Value>>,
    ) -> Result<Value> {
        if self.expected != Expected::default() {
            self.expected.check(&cx.source.bars(cx.call, 1)?)?;
        }
        let state = cx.source.state(cx.call)?;
        let mut found = Vec::new();
        for study in self.select(&state.studies)? {
            let said = match read(cx, &study.id) {
                Err(error) if is_the_scripts(&error) => Some(failure(&error)),
                said => said?,
            };
            found.extend(said.map(|said| merged(json!({"entity_id": study.id, "name": study.name}), said)));
        }
        Ok(json!({"symbol": state.symbol, "timeframe": state.timeframe, "studies": found}))
    }

    fn select<'a>(&self, studies: &'a [Study]) -> Result<Vec<&'a Study>> {
        self.study_filter.as_deref().map_or(Ok(studies.iter().collect()), |filter| matching(studies, filter))
    }
}

/// The study with that id, or else those whose names hold it. There is at least one.
pub fn matching<'a>(studies: &'a [Study], filter: &str) -> Result<Vec<&'a Study>> {
    let is_named = |study: &&Study| study.name.to_lowercase().contains(&filter.to_lowercase());
    let found: Vec<_> = match studies.iter().find(|study| study.id == filter) {
        Some(study) => vec![study],
        None => studies.iter().filter(is_named).collect(),
    };
    if found.is_empty() {
        return Err(Error::input("study_unknown", format!("no script on the chart matches `{filter}`"))
            .hint(format!("it has {}", names(studies))));
    }
    Ok(found)
}

pub fn names<'a>(studies: impl IntoIterator<Item = &'a Study>) -> String {
    let names: Vec<_> = studies.into_iter().map(|study| format!("{} ({})", study.id, study.name)).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn is_the_scripts(error: &Error) -> bool {
    matches!(error.code, "strategy_runtime_error" | "feed_missing" | "loop_limit" | "timeout")
}

pub fn values(cx: &mut Context, filter: Filter) -> Result<Value> {
    let has_any = |said: &Value| said["values"] != json!({}) || said.get("warnings").is_some();
    filter.each(cx, |cx, id| Ok(Some(values_of(cx, id)?).filter(has_any)))
}

pub fn values_of(cx: &mut Context, id: &str) -> Result<Value> {
    let found = cx.source.values(cx.call, id)?;
    let mut values = Object::new();
    for (title, value) in found.plots {
        let mut names =
            std::iter::once(title.clone()).chain((2..).map(|number| format!("{title} #{number}")));
        values.insert(names.find(|name| !values.contains_key(name)).unwrap_or_default(), value);
    }
    Ok(with_list(json!({"time": found.time.map(time), "values": values}), "warnings", &found.warnings))
}

#[derive(Deserialize, JsonSchema)]
struct DrawingArgs {
    #[serde(flatten)]
    filter: Filter,
    /// How many of each script's newest drawings to read. 50 by default.
    #[schemars(range(min = 1, max = MOST_DRAWINGS))]
    limit: Option<usize>,
    /// List each drawing too, with its times and colour.
    #[serde(default)]
    verbose: bool,
}

impl DrawingArgs {
    fn limit(&self) -> Result<usize> {
        bounded("limit", self.limit, USUAL_DRAWINGS, MOST_DRAWINGS)
    }
}

fn lines(cx: &mut Context, args: DrawingArgs) -> Result<Value> {
    let limit = args.limit()?;
    args.filter.each(cx, |cx, id| {
        let all = cx.source.drawings(cx.call, id)?.lines;
        let read = last(&all, limit);
        let level = |line: &Line| line.from.price.filter(|_| line.from.price == line.to.price);
        let mut levels: Vec<_> = read.iter().filter_map(level).collect();
        let other_lines = read.len() - levels.len();
        levels.sort_by(|one, other| other.total_cmp(one));
        levels.dedup();
        let said = json!({
            "total_lines": all.len(),
            "read": read.len(),
            "horizontal_levels": levels,
            "other_lines": other_lines,
        });
        Ok((!all.is_empty()).then(|| with_list(said, "lines", if args.verbose { read } else { &[] })))
    })
}

fn boxes(cx: &mut Context, args: DrawingArgs) -> Result<Value> {
    let limit = args.limit()?;
    args.filter.each(cx, |cx, id| {
        let all = cx.source.drawings(cx.call, id)?.boxes;
        let read = last(&all, limit);
        let span = |zone: &Zone| zone.from.price.zip(zone.to.price).map(|(a, b)| (a.max(b), a.min(b)));
        let mut zones: Vec<_> = read.iter().filter_map(|zone| Some((span(zone)?, &zone.text))).collect();
        zones.sort_by(|(one, _), (other, _)| other.0.total_cmp(&one.0).then(other.1.total_cmp(&one.1)));
        zones.dedup();
        let zone = |((high, low), text): ((f64, f64), &String)| match text.is_empty() {
            true => json!({"high": high, "low": low}),
            false => json!({"high": high, "low": low, "text": text}),
        };
        let zones: Value = zones.into_iter().map(zone).collect();
        let said = json!({"total_boxes": all.len(), "read": read.len(), "zones": zones});
        Ok((!all.is_empty()).then(|| with_list(said, "boxes", if args.verbose { read } else { &[] })))
    })
}

/// Gives the text, price and time of the labels that scripts drew with label.new, oldest first.
#[derive(Deserialize, JsonSchema)]
struct LabelArgs {
    #[serde(flatten)]
    filter: Filter,
    /// How many of each script's newest labels to give. 50 by default.
    #[schemars(range(min = 1, max = MOST_DRAWINGS))]
    max_labels: Option<usize>,
    /// Add each label's colour and bar index.
    #[serde(default)]
    verbose: bool,
}

fn labels(cx: &mut Context, args: LabelArgs) -> Result<Value> {
    let limit = bounded("max_labels", args.max_labels, USUAL_DRAWINGS, MOST_DRAWINGS)?;
    args.filter.each(cx, |cx, id| {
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

fn tables(cx: &mut Context, filter: Filter) -> Result<Value> {
    filter.each(cx, |cx, id| {
        let mut tables = cx.source.drawings(cx.call, id)?.tables;
        tables.iter_mut().for_each(|rows| rows.retain(|cells| cells.iter().any(|text| !text.is_empty())));
        tables.retain(|rows| !rows.is_empty());
        let tables: Vec<_> = tables.iter().map(|rows| json!({"rows": rows})).collect();
        Ok((!tables.is_empty()).then(|| json!({"tables": tables})))
    })
}
