// The tab bar, which is a page of its own. Only a layout's name links one of its tabs to a chart's page.

const barTabs = () => [...document.querySelectorAll(".tabs-container .tab")];

/** Returns the page's layout, and 0 if the page is hidden, 1 if it is visible or 2 if it has the focus too. */
function describePage() {
  let layout = null;
  tryRead(() => (layout = layoutName()));
  return [layout, document.visibilityState === "visible" ? 1 + document.hasFocus() : 0];
}

/** Returns the one of `names` that the tab shows as its layout. It also shows a symbol, after which a layout may be named. */
function layoutOfTab(tab, names) {
  const atEnd = names.filter((name) => textOf(tab).endsWith(`/ ${name}`));
  if (textOf(tab).includes("/ ")) return atEnd.sort((one, other) => other.length - one.length)[0] ?? null;
  const texts = [tab, ...tab.querySelectorAll("*")].flatMap((element) => [textOf(element), element.title ?? ""]);
  const parts = texts.flatMap((text) => [text, ...text.split(/\s*[|·—]\s*/)]);
  const named = new Set(names.filter((name) => parts.includes(name)));
  return named.size === 1 ? [...named][0] : null;
}

function describeTabs(layoutNames) {
  return barTabs().map((tab) => ({
    shell_tab_id: tab.id || tab.dataset.id || null,
    title: textOf(tab),
    layout: layoutOfTab(tab, layoutNames),
    active: tab.matches(".active"),
  }));
}

function* openTab() {
  const before = barTabs().length;
  required('[class*="create-new-tab"]').click();
  yield* confirmed(() => barTabs().length > before, "no tab opened; your plan may allow no more");
  return { tabs_before: before, tabs_after: barTabs().length };
}

function* activateTab(index) {
  barTabs()[index]?.click();
  yield* confirmed(() => barTabs()[index]?.matches(".active"), `tab ${index} did not come to the front`);
}

function* closeTab(index, count) {
  const tab = barTabs()[index];
  if (barTabs().length !== count || !tab.matches(".active")) {
    throw new PageError("STALE_CHART_STATE", "the tabs changed meanwhile, so none was closed");
  }
  const button = tab.querySelector('[class*="close"] button, button[class*="close"]');
  (button ?? new PageValue("the tab's close button").fail()).click();
  yield* confirmed(() => barTabs().length < count, "the tab is still open; the app may be asking a question");
  return { tabs_before: count, tabs_after: barTabs().length };
}
