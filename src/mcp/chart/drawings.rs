//! The tools for the user's own drawings. Those of scripts are read by the tools in `studies`.

use pineforge_base::error::{Result, invalid};
use pineforge_base::json::Object;
use pineforge_chart::reply::time;
use pineforge_chart::shape::{Shape, ShapePoint};
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::TimeArgument;
use super::context::ChartToolContext;
use super::{ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("draw_shape", "Draw on the chart", Risk::Account, draw),
        ChartTool::new("draw_list", "List the drawings", Risk::Read, list).described(
            "Lists the id and the kind of each drawing on the chart's symbol, other than the scripts'.",
        ),
        ChartTool::new("draw_get_properties", "Read a drawing", Risk::Read, get)
            .described("Gives a drawing's points and properties."),
        ChartTool::new("draw_remove_one", "Remove a drawing", Risk::Loss, remove)
            .described("Removes one drawing."),
        ChartTool::new("draw_clear", "Remove every drawing", Risk::Loss, clear)
            .described("Removes every drawing on the chart's symbol, the user's own too."),
    ]
}

/// Draws a line, a box or a text on the chart, and returns its entity_id.
#[derive(Deserialize, JsonSchema)]
struct DrawArgs {
    /// With one point: horizontal_line, horizontal_ray, vertical_line or text. With two: trend_line, ray, extended
    /// or rectangle. Desktop has more.
    shape: String,
    point: PointArgs,
    point2: Option<PointArgs>,
    text: Option<String>,
    /// Such as {"linecolor": "#F23645", "linewidth": 2}.
    #[serde(default)]
    overrides: Object,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PointArgs {
    /// An ISO date or time, or Unix seconds. A horizontal_line needs none.
    time: Option<TimeArgument>,
    /// A vertical_line needs none.
    price: Option<f64>,
}

fn draw(cx: &mut ChartToolContext, args: DrawArgs) -> Result<Value> {
    let DrawArgs { shape: name, text, overrides: mut properties, .. } = args;
    let mut points = Vec::new();
    for point in [Some(args.point), args.point2].into_iter().flatten() {
        let time = match (point.time, point.price, name.as_str()) {
            (Some(time), Some(_), _) | (Some(time), None, "vertical_line") => time.0,
            (None, Some(_), "horizontal_line") => cx.source.visible_range(cx.call)?.axis.from,
            _ => {
                return Err(invalid("point", format!("each point of a {name} needs a `time` and a `price`")));
            }
        };
        points.push(ShapePoint { time: Some(time), price: point.price });
    }
    // A command gives every value as text, and the app ignores a width or a switch that comes so.
    for (_, value) in properties.iter_mut().filter(|(key, _)| *key != "text") {
        let literal = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        literal
            .filter(|it| it.is_number() || it.is_boolean())
            .into_iter()
            .for_each(|literal| *value = literal);
    }
    properties.extend(text.map(|text| ("text".into(), text.into())));
    let id = cx.source.add_shape(cx.call, Shape { name: name.clone(), points, properties })?;
    Ok(json!({"entity_id": id, "shape": name}))
}

fn list(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let shapes = cx.source.shapes(cx.call)?;
    Ok(json!({"count": shapes.len(), "shapes": shapes}))
}

#[derive(Deserialize, JsonSchema)]
struct ShapeArgs {
    /// As draw_list gives it.
    entity_id: String,
}

fn get(cx: &mut ChartToolContext, args: ShapeArgs) -> Result<Value> {
    let shape = cx.source.shape(cx.call, &args.entity_id)?;
    let points: Value = shape
        .points
        .iter()
        .map(|point| json!({"time": point.time.map(time), "price": point.price}))
        .collect();
    Ok(
        json!({"entity_id": args.entity_id, "name": shape.name, "points": points, "properties": shape.properties}),
    )
}

fn remove(cx: &mut ChartToolContext, args: ShapeArgs) -> Result<Value> {
    cx.source.remove_shape(cx.call, &args.entity_id)?;
    Ok(
        json!({"entity_id": args.entity_id, "removed": true, "remaining_shapes": cx.source.shapes(cx.call)?.len()}),
    )
}

fn clear(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let shapes = cx.source.shapes(cx.call)?;
    cx.source.clear_shapes(cx.call)?;
    Ok(json!({"removed_count": shapes.len()}))
}
