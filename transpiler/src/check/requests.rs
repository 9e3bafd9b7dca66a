//! The requests that evaluate an expression over other bars.

use super::builtin_calls::Given;
use super::{Checker, fold};
use crate::builtins::Row;
use crate::interface::{self, Known};
use crate::ir::{Expr, Kind, Request, Subject};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

/// The other arguments of a request, which the runtime's `Query` has as fields.
const OPTIONS: [(&str, Type); 6] = [
    ("gaps", Type::Bool),
    ("lookahead", Type::Bool),
    ("ignore_invalid_symbol", Type::Bool),
    ("ignore_invalid_timeframe", Type::Bool),
    ("currency", Type::String),
    ("calc_bars_count", Type::Float),
];

impl Checker<'_> {
    pub(super) fn request(&mut self, mut given: Given, at: Location) -> Expr {
        let [source, symbol, timeframe] = ["source", "symbol", "timeframe"]
            .map(|name| given.take(name).map(|text| self.convert(text, &Type::String)));
        let mut symbol = symbol.unwrap_or(Expr::text("", at));
        if let Some(source) = source {
            let concat = |left, right| fold::operation("_concat", vec![left, right], Type::String, at);
            symbol = concat(concat(source, Expr::text("/", at)), symbol);
        }
        let timeframe = timeframe.unwrap_or(Expr::text("", at));
        let (function, line) = (given.row.name.to_owned(), self.sources.line(at));
        self.interface.requests.push(interface::Request {
            function,
            symbol: known(&symbol),
            timeframe: known(&timeframe),
            line,
        });

        let mut query = vec![
            ("symbol", self.against_chart(symbol, "syminfo.main_tickerid")),
            ("timeframe", self.against_chart(timeframe, "timeframe.main_period")),
        ];
        for (name, ty) in &OPTIONS {
            query.extend(given.take(name).map(|value| (*name, self.convert(value, ty))));
        }
        // Before v3 every request looks ahead.
        if self.version() < 3 && query.iter().all(|(name, _)| *name != "lookahead") {
            query.push(("lookahead", Expr::bool(true, at)));
        }
        let intrabars = given.row.name == "request.security_lower_tf";
        let subject = given.take("expression").unwrap_or(Expr::na(&Type::Error, at));
        match self.requested_type(&subject.ty, intrabars) {
            Some(ty) => request(Request { intrabars, query, subject: Subject::Expr(subject) }, ty, at),
            None => self.fail(Problem::error(
                "type_mismatch",
                subject.at,
                format!("`{}` cannot return {}", given.row.name, subject.ty),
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

    /// Without dynamic requests, "the chart's" means that even inside another request.
    fn against_chart(&mut self, argument: Expr, chart: &str) -> Expr {
        let (known, at) = (known(&argument), argument.at);
        if self.declaration.dynamic_requests || !matches!(known, Known::Chart | Known::Input(_)) {
            return argument;
        }
        let chart = self.builtin_variable(chart, at).unwrap_or(Expr::text("", at));
        if known == Known::Chart {
            return chart;
        }
        let is_empty = Expr::operation("_same", vec![argument.clone(), Expr::text("", at)], Type::Bool, at);
        Expr::choice(is_empty, chart, argument)
    }

    /// An argument of a plot, as `indicator(timeframe = ..)` has it computed.
    pub(super) fn on_declared_timeframe(&mut self, row: &Row, argument: Expr) -> Expr {
        let plotted = row.name.starts_with("plot") || ["fill", "bgcolor", "barcolor"].contains(&row.name);
        let varies =
            argument.qualifier > Qualifier::Simple && !matches!(argument.ty, Type::Plot | Type::Hline);
        let Some((timeframe, gaps)) = self.declaration.timeframe.as_ref().filter(|_| plotted && varies)
        else {
            return argument;
        };
        let (ty, at) = (argument.ty.clone(), argument.at);
        let query = vec![("timeframe", Expr::text(timeframe, at)), ("gaps", Expr::bool(*gaps, at))];
        request(Request { intrabars: false, query, subject: Subject::Expr(argument) }, ty, at)
    }
}

fn request(request: Request, ty: Type, at: Location) -> Expr {
    Expr::new(Kind::Request(request.into()), ty, at).at_least(Qualifier::Series)
}

fn known(argument: &Expr) -> Known {
    match &argument.kind {
        Kind::Input(index) => Known::Input(*index),
        Kind::Builtin { row, .. }
            if ["syminfo.tickerid", "syminfo.ticker", "timeframe.period"].contains(&row.name)
                && !row.is_function() =>
        {
            Known::Chart
        }
        _ => match argument.string() {
            Some("") => Known::Chart,
            Some(text) => Known::Fixed(text.to_owned()),
            None => Known::Computed,
        },
    }
}
