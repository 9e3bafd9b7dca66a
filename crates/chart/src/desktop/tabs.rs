//! Lists, switches, opens and closes the app's tabs, and loads layouts. Each of these spans several pages.

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::json::joined;
use serde_json::{Value, json};

use super::cdp::CdpTarget;
use super::front_tab::{BarTab, ChartTab};
use super::{Desktop, confirm};

/// What the caller believes to be the active tab, so that no other is closed.
pub struct ExpectedTab {
    pub shell_tab_id: Option<String>,
    pub layout: Option<String>,
}

impl Desktop {
    /// Lists the tabs in the bar's order, each with its chart where only one has that layout, and then every chart.
    pub fn list_tabs(&self, call: &Call) -> Result<Value> {
        let app = self.survey(call)?;
        let (tabs, warning) = match app.required_tab_bar() {
            Ok(bar) => (
                bar.tabs,
                app.failure.as_ref().map(|error| format!("a chart is left out: {}", error.message)),
            ),
            Err(error) => (Vec::new(), Some(error.message)),
        };
        let describe = |(index, tab): (usize, &BarTab)| {
            let chart =
                match app.charts.iter().filter(|chart| chart.layout == tab.layout).collect::<Vec<_>>()[..] {
                    [chart] if tab.has_own_layout(&tabs) => chart.to_json(),
                    _ => json!({"id": null, "url": null, "chart_id": null}),
                };
            joined([json!({"index": index}), json!(tab), chart])
        };
        let mut reply = json!({
            "tab_count": tabs.len(),
            "tabs": tabs.iter().enumerate().map(describe).collect::<Value>(),
            "charts": app.charts.iter().map(ChartTab::to_json).collect::<Value>(),
        });
        warning.into_iter().for_each(|warning| reply["warnings"] = json!([warning]));
        Ok(reply)
    }

    /// Makes later calls use the chart that is `named`, or with `None` the one in front.
    pub fn attach(&mut self, call: &Call, named: Option<&str>) -> Result<Value> {
        let chart = self.survey(call)?.choose_chart(named)?;
        self.named_chart = named.map(|_| chart.target.id.clone());
        Ok(joined([json!({"attached": named.is_some()}), self.in_use.insert(chart).to_json()]))
    }

    pub fn switch_tab(&mut self, call: &Call, index: usize) -> Result<Value> {
        let mut bar = self.survey(call)?.required_tab_bar()?;
        let Some(tab) = bar.tabs.get(index) else {
            let message = format!("there is no tab {index}: the app has {}, counted from 0", bar.tabs.len());
            return Err(invalid("index", message));
        };
        bar.page.evaluate::<()>("activateTab", json!([index]))?;
        self.named_chart = None;
        let chart =
            confirm(call, &format!("tab {index} is active, but another chart is still shown"), || {
                let front = self.survey(call)?.choose_chart(None).ok();
                let is_other =
                    front.as_ref().is_some_and(|chart| tab.layout.is_some() && chart.layout != tab.layout);
                Ok((!is_other).then_some(front.filter(|_| tab.layout.is_some())))
            })?;
        let target = chart.as_ref().map(|chart| &chart.target);
        let (id, chart_id) = (target.map(|target| &target.id), target.and_then(|target| target.chart_id()));
        Ok(
            json!({"index": index, "title": tab.title, "tab_id": id, "chart_id": chart_id, "layout": tab.layout}),
        )
    }

    pub fn open_tab(&self, call: &Call) -> Result<Value> {
        self.survey(call)?.required_tab_bar()?.page.evaluate("openTab", json!([]))
    }

    /// Closes the active tab.
    pub fn close_tab(&mut self, call: &Call, expected: ExpectedTab, discard_changes: bool) -> Result<Value> {
        let app = self.survey(call)?;
        let mut bar = app.required_tab_bar()?;
        let Some(index) = bar.tabs.iter().position(|tab| tab.active).filter(|_| bar.tabs.len() > 1) else {
            return Err(Error::input("run_request_invalid", "the last tab cannot be closed"));
        };
        let tab = &bar.tabs[index];
        for (wanted, actual) in [(expected.shell_tab_id, &tab.shell_tab_id), (expected.layout, &tab.layout)] {
            if let Some(wanted) = wanted.filter(|wanted| Some(wanted) != actual.as_ref()) {
                let message =
                    format!("the active tab is `{}`, and not `{wanted}`, so none was closed", tab.title);
                return Err(Error::input("STALE_CHART_STATE", message).hint("tab_list lists them"));
            }
        }
        if let Some(name) = &self.named_chart
            && (app.choose_chart(Some(name))?.layout != tab.layout || !tab.has_own_layout(&bar.tabs))
        {
            let message =
                format!("the active tab is `{}`, which may not be the chart that tools use", tab.title);
            return Err(
                Error::input("STALE_CHART_STATE", message).hint("choose the tab to close with tab_switch")
            );
        }
        if !discard_changes {
            // A chart that cannot be matched to another tab may be this one's.
            let is_elsewhere = |chart: &ChartTab| {
                chart.layout != tab.layout
                    && bar.tabs.iter().any(|other| other.layout.is_some() && other.layout == chart.layout)
            };
            if let Some(failure) = app.failure.clone().filter(|_| !tab.has_own_layout(&bar.tabs)) {
                return Err(failure.during("cannot tell whether the tab has unsaved changes"));
            }
            for chart in app.charts.iter().filter(|chart| !is_elsewhere(chart)) {
                app.open(&chart.target)?.evaluate::<()>("requireAllSaved", json!([]))?;
            }
        }
        let counts = bar.page.evaluate("closeTab", json!([index, bar.tabs.len()]))?;
        Ok(joined([json!({"closed": tab.title}), counts]))
    }

    /// Loads a saved layout in the chart's tab.
    pub fn switch_layout(&mut self, call: &Call, name: &str, discard_changes: bool) -> Result<Value> {
        let layout = self.request(call, "findLayout", json!([name]))?;
        ignore_reload(self.request(call, "loadLayout", json!([layout, discard_changes])))?;
        confirm(call, "the page keeps loading again", || {
            ignore_reload(self.request(call, "confirmLayout", json!([layout])))
        })?;
        self.in_use.iter_mut().for_each(|tab| tab.layout = layout["name"].as_str().map(Into::into));
        Ok(json!({"layout": layout["name"], "layout_id": layout["id"]}))
    }

    /// Makes a layout in a new tab.
    pub fn create_layout(&mut self, call: &Call, name: &str) -> Result<Value> {
        let before = self.survey(call)?;
        self.open_tab(call)?;
        let mut landing_page = confirm(call, "the new tab does not offer to make a layout", || {
            let app = self.survey(call)?;
            let open = |target: &CdpTarget| {
                let is_new = before.other_pages.iter().all(|old| old.id != target.id);
                let mut page = app.open(target).ok()?;
                page.evaluate::<bool>("isLandingPage", json!([is_new])).ok()?.then_some(page)
            };
            Ok(app.other_pages.iter().find_map(open))
        })?;
        ignore_reload(landing_page.evaluate("createLayout", json!([name])))?;
        let chart = confirm(call, &format!("no chart has opened with the layout {name}"), || {
            let is_new = |chart: &ChartTab| before.charts.iter().all(|old| old.target.id != chart.target.id);
            Ok(self
                .survey(call)?
                .charts
                .into_iter()
                .find(|chart| is_new(chart) && chart.layout.as_deref() == Some(name)))
        })?;
        self.named_chart = None;
        Ok(self.in_use.insert(chart).to_json())
    }
}

/// Loading a layout may replace the page, and so end the request that asked for it.
fn ignore_reload(outcome: Result<Value>) -> Result<Option<Value>> {
    match outcome {
        Err(error) if error.code == "desktop_connection_lost" => Ok(None),
        outcome => outcome.map(Some),
    }
}
