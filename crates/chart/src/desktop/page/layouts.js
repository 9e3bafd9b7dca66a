// The layouts that are saved in the user's account.

const layoutName = () => api().call("layoutName").text();

/** Returns the app's own items, which `loadChart` needs whole. */
function* savedLayouts() {
  let items;
  api().call("getSavedCharts", (charts) => (items = new PageValue("getSavedCharts()", charts)));
  return (yield* until(() => items, "the app has not listed the saved layouts; are you signed in?")).items();
}

function describeLayout({ value: { id, name, symbol, resolution, interval, modified, timestamp } }) {
  return { id, name, symbol, resolution: resolution ?? interval, modified: isoTime(timestamp ?? modified) };
}

function* listLayouts() {
  const layouts = (yield* savedLayouts()).map(describeLayout);
  return { layout_count: layouts.length, layouts };
}

/** Fails if leaving this page would lose changes to its layout or to the script in its editor. */
function* requireAllSaved() {
  const hint = "save them in the app, or set `discard_changes`";
  if (api().call("hasChartChanges").value) throw unsaved(`the layout ${layoutName()} has unsaved changes`, hint);
  // An editor keeps its text behind another panel.
  if (!document.querySelector(EDITOR)) return;
  yield* openEditor();
  if (yield* hasUnsavedText()) throw unsaved("the Pine editor holds unsaved changes", hint);
}

function* findLayout(name) {
  const layouts = (yield* savedLayouts()).map((item) => ({ ...describeLayout(item), url: item.get("url").value }));
  const byId = layouts.find(({ id, url }) => String(id) === name || url === name);
  const found = byId ?? pickByName(layouts, (layout) => [layout.name], name, "saved layouts");
  return { ...found, hasNamesake: layouts.some((other) => other !== found && other.name === found.name) };
}

/** Names can repeat, and then only the page's address tells two layouts apart. */
function isLayoutOpen({ name, url, hasNamesake }) {
  return layoutName() === name && (!hasNamesake || location.pathname.split("/").includes(url));
}

/** Loads a layout. The page may reload, which ends this request. */
function* loadLayout(layout, discardChanges) {
  if (isLayoutOpen(layout)) return;
  const item = (yield* savedLayouts()).find((item) => item.get("id").value === layout.id);
  if (!discardChanges) yield* requireAllSaved();
  const [newDialog, service] = [watchDialogs(), api().get("_loadChartService")];
  snapshotBeforeChange();
  // `loadChartFromServer` often does nothing.
  const loading = service.has("loadChart")
    ? service.call("loadChart", item.value, false)
    : api().call("loadChartFromServer", layout.id);
  Promise.resolve(loading.value).catch(() => {});
  const problem = () => `the chart still has the layout ${layoutName()}`;
  yield* confirmed(() => newDialog() || isLayoutOpen(layout), problem);
  if (isLayoutOpen(layout)) return;
  if (discardChanges) return yield* declineToSave(newDialog());
  yield* cancelDialog(newDialog());
  throw unsaved("the app asked about unsaved changes, and was told to stay", "set `discard_changes` to drop them");
}

function* confirmLayout(layout) {
  const isOpen = () => tryRead(settled) === null && isLayoutOpen(layout);
  yield* confirmed(isOpen, `the chart has not loaded the layout ${layout.name}`);
}

const NEW_LAYOUT_BUTTON = ".create-new-layout-button";

/** Whether this is the page of the tab that was just opened. An older one may wait behind it. */
function isLandingPage(isNewPage) {
  return Boolean(document.querySelector(NEW_LAYOUT_BUTTON)) && (isNewPage || document.visibilityState === "visible");
}

/** Makes a layout on the page of a new tab, which then gives way to the chart. */
function* createLayout(name) {
  const fields = allShown("input");
  required(NEW_LAYOUT_BUTTON).click();
  const field = yield* confirmed(() => allShown("input").find((it) => !fields.includes(it)), "no name was asked for");
  fillField(field, name);
  const isCreate = (button) => /^create$/i.test(labelOf(button)) || button.matches('[type="submit"]');
  const button = () => allShown(BUTTON, field.closest(`${DIALOG}, [class*="dialog"]`) ?? document).find(isCreate);
  yield* confirmed(() => button() && !button().disabled, "the dialog did not take the name");
  button().click();
}
