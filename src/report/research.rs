//! The results for a terminal. The texts hold colour codes, for `anstream` to pass on or strip.

use pineforge_base::format::{NONE, count, fixed, grouped, plain, significant, table};
use pineforge_research::results::{
    Choice, Judgement, Lookahead, Optimization, Overfitting, Parameter, WalkForward,
};
use serde_json::Value;

use crate::report::command;
use crate::report::summary::{BOLD, lead, sections};

const WIDTH: usize = 100;

pub fn optimization(found: &Optimization) -> String {
    let size = match found.total_combinations {
        size @ ..1e15 => grouped(size, 0),
        size => format!("{size:.1e}"),
    };
    let resumed =
        if found.resumed > 0 { format!(", {} from the journal", found.resumed) } else { String::new() };
    let heading = format!(
        "{BOLD}{}{BOLD:#}: {} among {size} combinations ({}, seed {}{resumed})",
        plain(&found.terms.title),
        count(found.trials as u64, "trial"),
        found.terms.method,
        found.terms.seed,
    );
    let mut parts = vec![
        lead(found.headline.as_deref(), &found.findings),
        found.overfitting.as_ref().map(|it| plain(&it.judgement.meaning)).unwrap_or_default(),
        heading,
        ranges(&found.terms.parameters),
    ];
    match &found.best {
        Some(best) => parts.extend([
            format!("{BOLD}Best by {}{BOLD:#}\n{}", plain(&found.terms.rank), leaders(found)),
            format!(
                "To run the best:\n{}",
                plain(&found.command.clone().unwrap_or_else(|| command::line(&best.options)))
            ),
        ]),
        None => parts.push(format!("No trial met {}.", plain(&found.terms.conditions.join(" and ")))),
    }
    parts.extend(found.overfitting.as_ref().map(evidence));
    sections(parts)
}

/// The figures behind the verdict on a search.
pub fn evidence(found: &Overfitting) -> String {
    let splits = found.backtest_overfitting.as_ref().map(|it| {
        explained(
            &format!("Probability of backtest overfitting: {}", pineforge_research::share(it.probability)),
            &it.meaning,
        )
    });
    let neighbours = found.neighbours.as_ref().map(|it| explained("Neighbours", &it.meaning));
    tests(&found.judgement).chain(splits).chain(neighbours).collect::<Vec<_>>().join("\n")
}

fn tests(Judgement { deflated_sharpe, stress, monte_carlo, .. }: &Judgement) -> impl Iterator<Item = String> {
    let parts = [
        deflated_sharpe
            .as_ref()
            .map(|it| explained(&format!("Deflated Sharpe ratio: {:.3}", it.probability), &it.meaning)),
        Some(explained("Harsher assumptions", &stress.meaning)),
        monte_carlo.as_ref().map(|it| explained("Monte Carlo", &it.meaning)),
    ];
    parts.into_iter().flatten()
}

pub fn walk_forward(found: &WalkForward) -> String {
    let kind = if found.anchored { "anchored window" } else { "rolling window" };
    let (title, windows_done) = (plain(&found.terms.title), count(found.windows.len() as u64, kind));
    let stability: Vec<_> = found.stability.iter().map(|it| it.meaning.as_str()).collect();
    let own = [
        explained("Out of sample", &found.out_of_sample.meaning),
        explained("Stability", &stability.join(" ")),
    ];
    sections([
        lead(found.headline.as_deref(), &found.findings),
        plain(&found.judgement.meaning),
        format!("{BOLD}{title}{BOLD:#}: {windows_done}, each the best by {}", plain(&found.terms.rank)),
        ranges(&found.terms.parameters),
        windows(found),
        own.into_iter().chain(tests(&found.judgement)).collect::<Vec<_>>().join("\n"),
    ])
}

pub fn lookahead(found: &Lookahead) -> String {
    let verdict = if found.passed { "no look-ahead found" } else { "look-ahead found" };
    sections([explained(&format!("{}: {verdict}", found.title), &found.meaning), lead(None, &found.findings)])
}

fn ranges(parameters: &[Parameter]) -> String {
    let row = |it: &Parameter| {
        let between = if it.count == 2 {
            ", "
        } else if it.numeric {
            " to "
        } else {
            ", ..., "
        };
        let origin = if it.from_script { ", from the script" } else { "" };
        let values = format!("{}{between}{}", cell(&it.first), cell(&it.last));
        vec![it.name.clone(), values, count(it.count, "value") + origin]
    };
    table(parameters.iter().map(row), 3)
}

fn leaders(found: &Optimization) -> String {
    let titles = ["Return %", "Profit", "Drawdown %", "Sharpe", "Trades", "Ranked by"];
    let is_by_return = found.top.iter().all(|it| it.figures.rank_value == it.figures.account.return_pct);
    let shown = titles.len() - usize::from(is_by_return);
    let rows = found.top.iter().map(|leader| {
        let it = &leader.figures;
        let figures = [
            fixed(it.account.return_pct, 2),
            fixed(it.account.profit, 2),
            fixed(it.account.max_drawdown_pct, 2),
            fixed(it.account.sharpe, 2),
            fixed(it.account.trades.map(|trades| trades as f64), 0),
            it.rank_value.map_or(NONE.into(), |value| significant(value, 6)),
        ];
        [
            &[leader.trial.to_string()],
            &values(&found.terms.parameters, Some(&leader.choice))[..],
            &figures[..shown],
        ]
        .concat()
    });
    table([titled("Trial", &found.terms.parameters, &titles[..shown])].into_iter().chain(rows), 0)
}

fn windows(found: &WalkForward) -> String {
    let titles = ["In sample %", "Out of sample %", "Closed trades", "Drawdown %"];
    let clock = found.terms.market.clock();
    let rows = found.windows.iter().map(|window| {
        let traded = &window.out_of_sample;
        let figures = [
            grouped(window.in_sample.return_pct, 2),
            grouped(traded.return_pct, 2),
            grouped(traded.figures.num_trades as f64, 0),
            fixed(traded.figures.account.max_drawdown_pct, 2),
        ];
        [
            &[clock.local(traded.first_time)],
            &values(&found.terms.parameters, window.choice.as_ref())[..],
            &figures,
        ]
        .concat()
    });
    table(
        [titled(&format!("Traded from ({})", clock.name), &found.terms.parameters, &titles)]
            .into_iter()
            .chain(rows),
        1,
    )
}

fn titled(first: &str, parameters: &[Parameter], last: &[&str]) -> Vec<String> {
    let names = parameters.iter().map(|parameter| parameter.name.as_str());
    [first].into_iter().chain(names).chain(last.iter().copied()).map(Into::into).collect()
}

fn values(parameters: &[Parameter], choice: Option<&Choice>) -> Vec<String> {
    let value = |name: &str| choice.and_then(|it| it.inputs.get(name).or_else(|| it.overrides.get(name)));
    parameters.iter().map(|parameter| value(&parameter.name).map_or(NONE.into(), cell)).collect()
}

fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A heading, with its sentence indented below it.
fn explained(heading: &str, sentence: &str) -> String {
    let (mut text, mut column) = (format!("{BOLD}{}{BOLD:#}", plain(heading)), WIDTH);
    for word in plain(sentence).split(' ') {
        if column + word.len() >= WIDTH {
            text += "\n ";
            column = 1;
        }
        text.extend([" ", word]);
        column += word.len() + 1;
    }
    text
}
