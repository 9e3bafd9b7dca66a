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

/** Fails if leaving this page would lose changes to its layout or to the script in its open editor. */
function* requireAllSaved() {
  const hint = "save them in the app, or set `discard_changes`";
  if (api().call("hasChartChanges").value) throw unsaved(`the layout ${layoutName()} has unsaved changes`, hint);
  if (shown(EDITOR) && (yield* hasUnsavedText())) throw unsaved("the Pine editor holds unsaved changes", hint);
}

function* findLayout(name) {
  const layouts = (yield* savedLayouts()).map((item) => ({ ...describeLayout(item), url: item.get("url").value }));
  const byId = layouts.find(({ id, url }) => String(id) === name || url === name);
  return byId ?? pickByName(layouts, (layout) => [layout.name], name, "saved layouts");
}

/** Loads a layout. The page may reload, which ends this request. */
function* loadLayout({ id, name }, discardChanges) {
  const item = (yield* savedLayouts()).find((item) => item.get("id").value === id);
  if (!discardChanges) yield* requireAllSaved();
  const [newDialog, service] = [watchDialogs(), api().get("_loadChartService")];
  snapshotBeforeChange();
  // `loadChartFromServer` often does nothing.
  const loading = service.has("loadChart")
    ? service.call("loadChart", item.value, false)
    : api().call("loadChartFromServer", id);
  Promise.resolve(loading.value).catch(() => {});
  const problem = () => `the chart still has the layout ${layoutName()}`;
  yield* confirmed(() => newDialog() || layoutName() === name, problem);
  if (layoutName() === name) return;
  if (discardChanges) return yield* declineToSave(newDialog());
  yield* cancelDialog(newDialog());
  throw unsaved("the app asked about unsaved changes, and was told to stay", "set `discard_changes` to drop them");
}

function* confirmLayout(name) {
  const isOpen = () => tryRead(settled) === null && layoutName() === name;
  yield* confirmed(isOpen, `the chart has not loaded the layout ${name}`);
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
