//! Checks the `request.*` calls that evaluate an expression over other bars.

use super::builtin_calls::SpecialArguments;
use super::{Checker, fold};
use crate::builtins::Builtin;
use crate::interface::{self, RequestArgument};
use crate::ir::{NodeKind, RequestCall, RequestSubject, TypedExpr};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

/// The optional arguments of a request, which are fields of the runtime's `Query`.
const OPTIONS: [(&str, Type); 6] = [
    ("gaps", Type::Bool),
    ("lookahead", Type::Bool),
    ("ignore_invalid_symbol", Type::Bool),
    ("ignore_invalid_timeframe", Type::Bool),
    ("currency", Type::String),
    ("calc_bars_count", Type::Float),
];

impl Checker<'_> {
    pub(super) fn request(&mut self, mut given: SpecialArguments, at: Location) -> TypedExpr {
        let [source, symbol, timeframe] = ["source", "symbol", "timeframe"]
            .map(|name| given.take(name).map(|text| self.convert(text, &Type::String)));
        let mut symbol = symbol.unwrap_or(TypedExpr::text("", at));
        if let Some(source) = source {
            let concat = |left, right| fold::operation("_concat", vec![left, right], Type::String, at);
            symbol = concat(concat(source, TypedExpr::text("/", at)), symbol);
        }
        let timeframe = timeframe.unwrap_or(TypedExpr::text("", at));
        let (function, line) = (given.builtin.name.to_owned(), self.sources.line(at));
        self.interface.requests.push(interface::DataRequest {
            function,
            symbol: classify_argument(&symbol),
            timeframe: classify_argument(&timeframe),
            line,
        });

        let mut query = vec![
            ("symbol", self.resolve_chart_argument(symbol, "syminfo.main_tickerid")),
            ("timeframe", self.resolve_chart_argument(timeframe, "timeframe.main_period")),
        ];
        for (name, ty) in &OPTIONS {
            query.extend(given.take(name).map(|value| (*name, self.convert(value, ty))));
        }
        // Before v3 every request looks ahead.
        if self.version() < 3 && query.iter().all(|(name, _)| *name != "lookahead") {
            query.push(("lookahead", TypedExpr::bool(true, at)));
        }
        let intrabars = given.builtin.name == "request.security_lower_tf";
        let subject = given.take("expression").unwrap_or(TypedExpr::na(&Type::Error, at));
        match self.requested_type(&subject.ty, intrabars) {
            Some(ty) => {
                request(RequestCall { intrabars, query, subject: RequestSubject::Expr(subject) }, ty, at)
            }
            None => self.fail(Problem::error(
                "type_mismatch",
                subject.at,
                format!("`{}` cannot return {}", given.builtin.name, subject.ty),
            )),
        }
    }

    fn requested_type(&self, subject: &Type, intrabars: bool) -> Option<Type> {
        Some(match subject {
            Type::Tuple(items) => Type::Tuple(
                items.iter().map(|item| self.requested_type(item, intrabars)).collect::<Option<_>>()?,
            ),
            Type::Void | Type::Drawing(_) => return None,
            Type::Na => return self.requested_type(&Type::Float, intrabars),
            collection if intrabars && collection.is_collection() => return None,
            item if intrabars => Type::Array(item.stored().into()),
            other => self.nullable(other),
        })
    }

    /// Without dynamic requests, the chart's symbol or timeframe means that of the main chart, even inside
    /// another request. This replaces such an argument with the built-in variable named `chart`.
    fn resolve_chart_argument(&mut self, argument: TypedExpr, chart: &str) -> TypedExpr {
        let (classified, at) = (classify_argument(&argument), argument.at);
        if self.declaration.dynamic_requests
            || !matches!(classified, RequestArgument::Chart | RequestArgument::Input(_))
        {
            return argument;
        }
        let chart = self.builtin_variable(chart, at).unwrap_or(TypedExpr::text("", at));
        if classified == RequestArgument::Chart {
            return chart;
        }
        let is_empty =
            TypedExpr::operation("_same", vec![argument.clone(), TypedExpr::text("", at)], Type::Bool, at);
        TypedExpr::choice(is_empty, chart, argument)
    }

    /// Wraps a plot's varying argument in a request, if the script declares `indicator(timeframe = ..)`.
    pub(super) fn on_declared_timeframe(&mut self, builtin: &Builtin, argument: TypedExpr) -> TypedExpr {
        let plotted =
            builtin.name.starts_with("plot") || ["fill", "bgcolor", "barcolor"].contains(&builtin.name);
        let varies =
            argument.qualifier > Qualifier::Simple && !matches!(argument.ty, Type::Plot | Type::Hline);
        let Some((timeframe, gaps)) = self.declaration.timeframe.as_ref().filter(|_| plotted && varies)
        else {
            return argument;
        };
        let (ty, at) = (argument.ty.clone(), argument.at);
        let query = vec![("timeframe", TypedExpr::text(timeframe, at)), ("gaps", TypedExpr::bool(*gaps, at))];
        request(RequestCall { intrabars: false, query, subject: RequestSubject::Expr(argument) }, ty, at)
    }
}

fn request(request: RequestCall, ty: Type, at: Location) -> TypedExpr {
    TypedExpr::new(NodeKind::Request(request.into()), ty, at).at_least(Qualifier::Series)
}

fn classify_argument(argument: &TypedExpr) -> RequestArgument {
    match &argument.kind {
        NodeKind::Input(index) => RequestArgument::Input(*index),
        NodeKind::Builtin { builtin, .. }
            if ["syminfo.tickerid", "syminfo.ticker", "timeframe.period"].contains(&builtin.name)
                && !builtin.is_function() =>
        {
            RequestArgument::Chart
        }
        _ => match argument.string() {
            Some("") => RequestArgument::Chart,
            Some(text) => RequestArgument::Fixed(text.to_owned()),
            None => RequestArgument::Computed,
        },
    }
}
