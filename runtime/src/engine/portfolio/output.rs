//! Makes a job's output from a portfolio that has finished its run.

use super::leg::Leg;
use super::{PortfolioJob, PortfolioOutput, PortfolioRun};
use crate::engine::{Job, JobOutput};
use crate::script::output::{self, Recorded};
use crate::trading::broker::{AccountReport, Departures, FinishedLeg, ResultParts, Results};

impl PortfolioRun {
    /// The results by TradingView's rules.
    pub fn results(&mut self, job: &Job, portfolio: &PortfolioJob) -> JobOutput {
        let legs = finished(&self.legs);
        let mut details = portfolio.describes_legs.then(|| PortfolioOutput {
            legs: self
                .legs
                .iter()
                .map(|leg| leg.as_ref().map(|leg| leg.output(ResultParts::SCORE)))
                .collect(),
            trade_legs: if job.parts.trades { self.history.trade_legs(&legs) } else { Vec::new() },
            ..PortfolioOutput::default()
        });
        let mut output = match &self.legs[..] {
            [Some(only)] if !portfolio.is_shared() => only.output(job.parts),
            all => {
                let now = all.iter().flatten().map(|leg| leg.run.cx.now).max().unwrap_or_default();
                bare_output(self.bars.clone(), now, self.history.results(&legs, job.parts))
            }
        };
        let mut outputs =
            self.legs.iter_mut().map(|leg| leg.as_mut().map(|leg| output::finish(&mut leg.run.cx)));
        if !portfolio.is_shared() {
            output.outputs = outputs.next().flatten().unwrap_or_default();
        }
        for (leg, outputs) in details.iter_mut().flat_map(|details| &mut details.legs).zip(outputs) {
            leg.iter_mut().zip(outputs).for_each(|(leg, outputs)| leg.outputs = outputs);
        }
        JobOutput { portfolio: details.map(Box::new), ..output }
    }

    /// Each leg's departures from what a trader could have done.
    pub fn departures(&self) -> Vec<Departures> {
        let of_leg = |leg: &Leg| leg.run.cx.strategy().departures(leg.run.cx.requests.sites_ahead());
        self.legs.iter().map(|leg| leg.as_ref().map(of_leg).unwrap_or_default()).collect()
    }

    /// Adds the reports of the account and of each leg's part in it. `departures` are those of the first simulation.
    pub fn add_account_reports(&mut self, job: &Job, departures: &[Departures], output: &mut JobOutput) {
        let (legs, is_shared) =
            (finished(&self.legs), job.portfolio.as_ref().is_some_and(PortfolioJob::is_shared));
        let wanted: Vec<_> = job.equity_at.iter().map(|bar| bar.saturating_sub(self.bars.start)).collect();
        let report = match &legs[..] {
            [Some(only)] if !is_shared => only.strategy.account_report(job.account, &wanted, only.heap),
            _ => self.history.account_report(&legs, job.account, &wanted),
        };
        output.account = Some(AccountReport { departures: total_departures(departures), ..report });
        let Some(details) = &mut output.portfolio else { return };
        for ((output, leg), departures) in details.legs.iter_mut().zip(&legs).zip(departures) {
            if let Some((output, leg)) = output.as_mut().zip(*leg) {
                output.account = Some(AccountReport {
                    departures: departures.clone(),
                    ..leg.strategy.leg_report(leg.heap)
                });
            }
        }
        (details.exposure, details.correlations) =
            (self.history.daily_exposure(), self.history.correlations(legs.len()));
    }
}

impl Leg {
    fn output(&self, parts: ResultParts) -> JobOutput {
        let mut results = self.run.results(parts);
        results.notes.request_warnings = self.run.cx.requests.warnings().to_vec();
        bare_output(self.setup.chart.bars.clone(), self.run.cx.now, results)
    }
}

fn bare_output(bars: std::ops::Range<usize>, now: i64, results: Results) -> JobOutput {
    JobOutput {
        bars,
        now,
        results,
        account: None,
        outputs: Recorded::default(),
        samples_ns: Vec::new(),
        portfolio: None,
    }
}

fn finished(legs: &[Option<Leg>]) -> Vec<Option<FinishedLeg<'_>>> {
    let view = |leg| -> FinishedLeg<'_> {
        let Leg { run, .. }: &Leg = leg;
        FinishedLeg { strategy: run.cx.strategy(), heap: &run.cx.heap }
    };
    legs.iter().map(|leg| leg.as_ref().map(view)).collect()
}

/// Sites belong to one script, so the total has those of the first leg that has any.
fn total_departures(legs: &[Departures]) -> Departures {
    let any = |departs: fn(&Departures) -> bool| legs.iter().any(departs);
    Departures {
        heikin_ashi: any(|leg| leg.heikin_ashi),
        coarse_path: any(|leg| leg.coarse_path),
        final_prices: any(|leg| leg.final_prices),
        sites_ahead: legs
            .iter()
            .map(|leg| &leg.sites_ahead)
            .find(|sites| !sites.is_empty())
            .cloned()
            .unwrap_or_default(),
    }
}
