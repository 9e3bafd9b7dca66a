//! Finds the app's charts and its tab bar, and chooses the chart that the tools work on.

use std::time::Duration;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cdp::{self, CdpTarget};
use super::page::{AppPage, page_changed};
use super::{Desktop, timeout};

/// A tab in the background may be frozen, and must not hold up the one in front.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(2);
const TAB_BAR_PATH: &str = "/window/index.html";

#[derive(Clone)]
pub struct ChartTab {
    pub target: CdpTarget,
    pub layout: Option<String>,
    /// 0 if the page is hidden, 1 if it is visible, and 2 if it also has the focus.
    pub prominence: u8,
}

/// The app's pages at one time.
pub struct AppSurvey<'a> {
    call: &'a Call,
    port: u16,
    pub charts: Vec<ChartTab>,
    /// Why a chart is missing from `charts`.
    pub failure: Option<Error>,
    pub other_pages: Vec<CdpTarget>,
}

pub struct TabBar<'a> {
    pub page: AppPage<'a>,
    pub tabs: Vec<BarTab>,
}

#[derive(Serialize, Deserialize)]
pub struct BarTab {
    pub shell_tab_id: Option<String>,
    pub title: String,
    /// The name of an open chart's layout, if the tab shows one.
    pub layout: Option<String>,
    pub active: bool,
}

impl Desktop {
    pub(super) fn survey<'a>(&self, call: &'a Call) -> Result<AppSurvey<'a>> {
        let (charts, other_pages): (Vec<_>, _) =
            cdp::pages(self.port, timeout()?)?.into_iter().partition(|page| page.chart_id().is_some());
        let mut app = AppSurvey { call, port: self.port, charts: Vec::new(), failure: None, other_pages };
        let timeout = if charts.len() > 1 { timeout()?.min(BACKGROUND_TIMEOUT) } else { timeout()? };
        for target in charts {
            match app.describe(target, timeout) {
                Ok(chart) => app.charts.push(chart),
                Err(error) => app.failure = Some(error),
            }
        }
        call.check_cancelled().map(|()| app)
    }
}

impl BarTab {
    /// Whether the tab shows a layout that none of the other `tabs` has, which then links it to a chart.
    pub fn has_own_layout(&self, tabs: &[Self]) -> bool {
        self.layout.is_some() && tabs.iter().filter(|tab| tab.layout == self.layout).count() == 1
    }
}

impl ChartTab {
    pub fn to_json(&self) -> Value {
        let Self { target, layout, .. } = self;
        json!({"id": target.id, "url": target.url, "chart_id": target.chart_id(), "layout": layout})
    }
}

impl<'a> AppSurvey<'a> {
    pub fn open(&self, target: &CdpTarget) -> Result<AppPage<'a>> {
        AppPage::open(self.call, self.port, target, timeout()?)
    }

    fn describe(&self, target: CdpTarget, timeout: Duration) -> Result<ChartTab> {
        let mut page = AppPage::open(self.call, self.port, &target, timeout)?;
        let (layout, prominence) = page.evaluate("describePage", json!([]))?;
        Ok(ChartTab { target, layout, prominence })
    }

    /// Returns the chart that is `named`, or else the one that the user is looking at.
    pub fn choose_chart(&self, named: Option<&str>) -> Result<ChartTab> {
        let (candidates, cause) = match named {
            _ if self.charts.is_empty() => (Vec::new(), "the app has no chart open".into()),
            Some(name) => {
                let is_named = |chart: &&ChartTab| {
                    [Some(&*chart.target.id), chart.target.chart_id(), chart.layout.as_deref()]
                        .contains(&Some(name))
                };
                (
                    self.charts.iter().filter(is_named).collect(),
                    format!("`{name}` does not name one open chart"),
                )
            }
            None => self.charts_in_front()?,
        };
        match (&candidates[..], &self.failure) {
            ([chart], _) => Ok((*chart).clone()),
            ([], Some(failure)) => Err(failure.clone()),
            _ if self.charts.is_empty() => {
                Err(Error::input("desktop_no_chart", cause).hint("open one in it"))
            }
            _ => {
                let name = |chart: &ChartTab| {
                    format!("{} ({})", chart.target.id, chart.layout.as_deref().unwrap_or("?"))
                };
                let names: Vec<_> = self.charts.iter().map(name).collect();
                let hint = "bring a chart to the front, or name one with tab_attach or --desktop-chart";
                Err(Error::input("desktop_no_chart", cause).hint(format!("{hint}: {}", names.join(", "))))
            }
        }
    }

    /// Returns the charts that may be in front, and what to say unless there is just one.
    fn charts_in_front(&self) -> Result<(Vec<&ChartTab>, String)> {
        let best = self.charts.iter().map(|chart| chart.prominence).max().unwrap_or_default();
        let mut foremost: Vec<_> = self.charts.iter().filter(|chart| chart.prominence == best).collect();
        let undecided = format!("of {} open charts, no single one is in front", self.charts.len());
        if best > 0 && foremost.len() == 1 {
            return Ok((foremost, undecided));
        }
        // On some builds every tab says that it is hidden, and only the tab bar knows.
        let tabs = self.tab_bar()?.map(|bar| bar.tabs).unwrap_or_default();
        match tabs.iter().find(|tab| tab.active) {
            Some(active) if tabs.len() > 1 => {
                // Of two tabs with one layout, the chart that answered may be the one behind.
                foremost.retain(|chart| chart.layout == active.layout && active.has_own_layout(&tabs));
                Ok((
                    foremost,
                    format!("the tab in front, `{}`, cannot be matched to one chart", active.title),
                ))
            }
            // The chart that did not answer may be the one in front.
            _ if self.failure.is_some() => Ok((Vec::new(), undecided)),
            _ => Ok((foremost, undecided)),
        }
    }

    /// Returns the tab bar of the window in front. Several pages have its address, but only a real one has tabs.
    fn tab_bar(&self) -> Result<Option<TabBar<'a>>> {
        let names: Vec<_> = self.charts.iter().filter_map(|chart| chart.layout.as_ref()).collect();
        let mut bars = Vec::new();
        for target in self.other_pages.iter().filter(|page| page.url.contains(TAB_BAR_PATH)) {
            let Ok(window) = self.describe(target.clone(), BACKGROUND_TIMEOUT) else { continue };
            let mut page = self.open(target)?;
            let tabs: Vec<BarTab> = page.evaluate("describeTabs", json!([names]))?;
            bars.extend((!tabs.is_empty()).then_some((window.prominence, TabBar { page, tabs })));
        }
        bars.sort_by_key(|&(prominence, _)| prominence);
        match bars.pop() {
            Some((best, _)) if bars.iter().any(|&(other, _)| other == best) => {
                Err(Error::input("desktop_no_chart", "the app has several windows, and none is in front")
                    .hint("bring one to the front, or name a chart with tab_attach or --desktop-chart"))
            }
            front => Ok(front.map(|(_, bar)| bar)),
        }
    }

    pub fn required_tab_bar(&self) -> Result<TabBar<'a>> {
        self.tab_bar()?
            .ok_or_else(|| page_changed(format_args!("no page at {TAB_BAR_PATH} has `.tabs-container .tab`")))
    }
}
