//! The results of optimisations, walk-forward tests and look-ahead tests, as text for the terminal.
//!
//! The text holds colour codes, for `anstream` to pass on or strip.

use pineforge_base::format::{NONE, count, fixed, grouped, plain, significant, table};
use pineforge_research::results::{
    Judgement, Lookahead, Optimization, Overfitting, ParameterChoice, SearchedParameter, WalkForward,
};
use serde_json::Value;

use crate::report::command;
use crate::report::summary::{BOLD, headline_and_findings, sections};

const WRAP_WIDTH: usize = 100;

pub fn optimization(result: &Optimization) -> String {
    let size = match result.total_combinations {
        size @ ..1e15 => grouped(size, 0),
        size => format!("{size:.1e}"),
    };
    let resumed =
        if result.resumed > 0 { format!(", {} from the journal", result.resumed) } else { String::new() };
    let heading = format!(
        "{BOLD}{}{BOLD:#}: {} among {size} combinations ({}, seed {}{resumed})",
        plain(&result.terms.title),
        count(result.trials as u64, "trial"),
        result.terms.method,
        result.terms.seed,
    );
    let mut parts = vec![
        headline_and_findings(result.headline.as_deref(), &result.findings),
        result
            .overfitting
            .as_ref()
            .map(|overfitting| plain(&overfitting.judgement.meaning))
            .unwrap_or_default(),
        heading,
        ranges(&result.terms.parameters),
    ];
    match &result.best {
        Some(best) => parts.extend([
            format!("{BOLD}Best by {}{BOLD:#}\n{}", plain(&result.terms.rank), leaders(result)),
            format!(
                "To run the best:\n{}",
                plain(&result.command.clone().unwrap_or_else(|| command::line(&best.options)))
            ),
        ]),
        None => parts.push(format!("No trial met {}.", plain(&result.terms.conditions.join(" and ")))),
    }
    parts.extend(result.overfitting.as_ref().map(evidence));
    sections(parts)
}

/// The figures behind the verdict on a search.
pub fn evidence(result: &Overfitting) -> String {
    let splits = result.backtest_overfitting.as_ref().map(|test| {
        titled_paragraph(
            &format!(
                "Probability of backtest overfitting: {}",
                pineforge_research::format_share(test.probability)
            ),
            &test.meaning,
        )
    });
    let neighbours = result.neighbours.as_ref().map(|test| titled_paragraph("Neighbours", &test.meaning));
    judgement_paragraphs(&result.judgement).chain(splits).chain(neighbours).collect::<Vec<_>>().join("\n")
}

fn judgement_paragraphs(
    Judgement { deflated_sharpe, stress, monte_carlo, .. }: &Judgement,
) -> impl Iterator<Item = String> {
    let parts = [
        deflated_sharpe.as_ref().map(|test| {
            titled_paragraph(&format!("Deflated Sharpe ratio: {:.3}", test.probability), &test.meaning)
        }),
        Some(titled_paragraph("Harsher assumptions", &stress.meaning)),
        monte_carlo.as_ref().map(|test| titled_paragraph("Monte Carlo", &test.meaning)),
    ];
    parts.into_iter().flatten()
}

pub fn walk_forward(result: &WalkForward) -> String {
    let kind = if result.anchored { "anchored window" } else { "rolling window" };
    let (title, windows_done) = (plain(&result.terms.title), count(result.windows.len() as u64, kind));
    let stability: Vec<_> = result.stability.iter().map(|parameter| parameter.meaning.as_str()).collect();
    let paragraphs = [
        titled_paragraph("Out of sample", &result.out_of_sample.meaning),
        titled_paragraph("Stability", &stability.join(" ")),
    ];
    sections([
        headline_and_findings(result.headline.as_deref(), &result.findings),
        plain(&result.judgement.meaning),
        format!("{BOLD}{title}{BOLD:#}: {windows_done}, each the best by {}", plain(&result.terms.rank)),
        ranges(&result.terms.parameters),
        windows(result),
        paragraphs.into_iter().chain(judgement_paragraphs(&result.judgement)).collect::<Vec<_>>().join("\n"),
    ])
}

pub fn lookahead(result: &Lookahead) -> String {
    let verdict = if result.passed { "no look-ahead found" } else { "look-ahead found" };
    sections([
        titled_paragraph(&format!("{}: {verdict}", result.title), &result.meaning),
        headline_and_findings(None, &result.findings),
    ])
}

fn ranges(parameters: &[SearchedParameter]) -> String {
    let row = |parameter: &SearchedParameter| {
        let between = if parameter.count == 2 {
            ", "
        } else if parameter.numeric {
            " to "
        } else {
            ", ..., "
        };
        let origin = if parameter.from_script { ", from the script" } else { "" };
        let values = format!("{}{between}{}", cell(&parameter.first), cell(&parameter.last));
        vec![parameter.name.clone(), values, count(parameter.count, "value") + origin]
    };
    table(parameters.iter().map(row), 3)
}

fn leaders(result: &Optimization) -> String {
    let titles = ["Return %", "Profit", "Drawdown %", "Sharpe", "Trades", "Ranked by"];
    let is_by_return =
        result.top.iter().all(|leader| leader.figures.rank_value == leader.figures.account.return_pct);
    let shown = titles.len() - usize::from(is_by_return);
    let rows = result.top.iter().map(|leader| {
        let metrics = &leader.figures;
        let figures = [
            fixed(metrics.account.return_pct, 2),
            fixed(metrics.account.profit, 2),
            fixed(metrics.account.max_drawdown_pct, 2),
            fixed(metrics.account.sharpe, 2),
            fixed(metrics.account.trades.map(|trades| trades as f64), 0),
            metrics.rank_value.map_or(NONE.into(), |value| significant(value, 6)),
        ];
        [
            &[leader.trial.to_string()],
            &values(&result.terms.parameters, Some(&leader.choice))[..],
            &figures[..shown],
        ]
        .concat()
    });
    table([header_row("Trial", &result.terms.parameters, &titles[..shown])].into_iter().chain(rows), 0)
}

fn windows(result: &WalkForward) -> String {
    let titles = ["In sample %", "Out of sample %", "Closed trades", "Drawdown %"];
    let clock = result.terms.market.clock();
    let rows = result.windows.iter().map(|window| {
        let traded = &window.out_of_sample;
        let figures = [
            grouped(window.in_sample.return_pct, 2),
            grouped(traded.return_pct, 2),
            grouped(traded.figures.num_trades as f64, 0),
            fixed(traded.figures.account.max_drawdown_pct, 2),
        ];
        [
            &[clock.local(traded.first_time)],
            &values(&result.terms.parameters, window.choice.as_ref())[..],
            &figures,
        ]
        .concat()
    });
    table(
        [header_row(&format!("Traded from ({})", clock.name), &result.terms.parameters, &titles)]
            .into_iter()
            .chain(rows),
        1,
    )
}

fn header_row(first: &str, parameters: &[SearchedParameter], last: &[&str]) -> Vec<String> {
    let names = parameters.iter().map(|parameter| parameter.name.as_str());
    [first].into_iter().chain(names).chain(last.iter().copied()).map(Into::into).collect()
}

fn values(parameters: &[SearchedParameter], choice: Option<&ParameterChoice>) -> Vec<String> {
    let value = |name: &str| choice.and_then(|it| it.inputs.get(name).or_else(|| it.overrides.get(name)));
    parameters.iter().map(|parameter| value(&parameter.name).map_or(NONE.into(), cell)).collect()
}

fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A bold heading, with `sentence` wrapped and indented below it.
fn titled_paragraph(heading: &str, sentence: &str) -> String {
    let (mut text, mut column) = (format!("{BOLD}{}{BOLD:#}", plain(heading)), WRAP_WIDTH);
    for word in plain(sentence).split(' ') {
        if column + word.len() >= WRAP_WIDTH {
            text += "\n ";
            column = 1;
        }
        text.extend([" ", word]);
        column += word.len() + 1;
    }
    text
}
