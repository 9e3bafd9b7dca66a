//! Constant folding, which input defaults, titles and settings depend on. It calls the runtime's
//! own functions, so that a folded result is the one that a run would have given.

use pineforge_runtime::color::{self, Color};
use pineforge_runtime::{math, ops, text, time};

use crate::interface::Constant;
use crate::ir::TypedExpr;
use crate::sources::Location;
use crate::types::Type;

/// The length of TradingView's longest string. A longer one is not folded, so that the run reports it.
const MAX_STRING_LENGTH: usize = 40_960;

pub(super) fn operation(name: &str, args: Vec<TypedExpr>, ty: Type, at: Location) -> TypedExpr {
    folded(TypedExpr::operation(name, args, ty, at))
}

/// Replaces a call of a built-in with its value, if that can be computed before the run.
pub(super) fn folded(call: TypedExpr) -> TypedExpr {
    let value = call.builtin().and_then(|(name, args)| {
        let args = args.iter().map(TypedExpr::value).collect::<Option<Vec<_>>>()?;
        evaluate(name, &args)
    });
    match value {
        Some(Constant::Number(number)) if number.is_nan() => {
            TypedExpr::na(&call.ty, call.at).at_least(call.qualifier)
        }
        Some(value) => TypedExpr::constant(value, call.ty, call.at).at_least(call.qualifier),
        None => call,
    }
}

fn evaluate(name: &str, args: &[&Constant]) -> Option<Constant> {
    use Constant::{Bool, Number, Text};
    let colour = |color: Color| color.bits().map_or(Constant::Na, Constant::Color);
    Some(match (name.trim_end_matches("_or_na"), args) {
        ("_not", [Bool(a)]) => Bool(!a),
        ("_both", [Bool(a), Bool(b)]) => Bool(*a && *b),
        ("_either", [Bool(a), Bool(b)]) => Bool(*a || *b),
        ("_same", [a, b]) if ![a, b].contains(&&&Constant::Na) => Bool(a == b),
        ("_different", [a, b]) if ![a, b].contains(&&&Constant::Na) => Bool(a != b),
        ("_concat", [Text(a), Text(b)]) if a.len() + b.len() <= MAX_STRING_LENGTH => Text(format!("{a}{b}")),
        ("na", [value]) if !matches!(value, Number(_) | Text(_)) => Bool(**value == Constant::Na),
        ("str.tostring", [Number(number)]) => Text(text::number_to_string(*number)),
        ("str.tostring", [Text(text)]) => Text(text.clone()),
        ("str.upper", [Text(text)]) => Text(text.to_ascii_uppercase()),
        ("str.lower", [Text(text)]) => Text(text.to_ascii_lowercase()),
        ("str.length", [Text(text)]) => Number(text.encode_utf16().count() as f64),
        ("timestamp", [Text(date)]) => Number(time::parse_timestamp(date)? as f64),
        // TradingView's compiler drops the fraction of a transparency, which a run keeps.
        ("color.new", [Constant::Color(rgba), Number(transp)]) => {
            colour(color::new(Color::rgba(*rgba), transp.trunc()))
        }
        ("color.new", [Constant::Na, Number(transp)]) => colour(color::new(Color::NA, transp.trunc())),
        ("color.rgb", [Number(r), Number(g), Number(b), Number(transp)]) => {
            colour(color::rgb(*r, *g, *b, *transp))
        }
        ("int", [Constant::Na]) => Constant::Na,
        (name, [Number(a)]) => Number(unary(name)?(*a)),
        (name, [Number(a), Number(b)]) => match comparison(name) {
            Some(holds) => Bool(holds(*a, *b)),
            None => Number(binary(name)?(*a, *b)),
        },
        _ => return None,
    })
}

fn unary(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "_negate" => |a| -a,
        "int" => f64::trunc,
        "math.abs" => f64::abs,
        "math.floor" => f64::floor,
        "math.ceil" => f64::ceil,
        "math.sqrt" => f64::sqrt,
        "math.round" => math::round,
        _ => return None,
    })
}

fn binary(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "_add" => |a, b| a + b,
        "_subtract" => |a, b| a - b,
        "_multiply" => |a, b| a * b,
        "_divide" => |a, b| a / b,
        "_divide_whole" => |a, b| f64::trunc(a / b),
        "_remainder" => ops::rem,
        "math.max" => math::max,
        "math.min" => math::min,
        "math.pow" => math::pow,
        "math.round" => math::round_to,
        _ => return None,
    })
}

fn comparison(name: &str) -> Option<fn(f64, f64) -> bool> {
    Some(match name {
        "_lt" => ops::lt,
        "_le" => ops::le,
        "_gt" => ops::gt,
        "_ge" => ops::ge,
        "_eq" => ops::eq,
        "_ne" => ops::ne,
        _ => return None,
    })
}
