// The scripts that are saved in the user's account, and which of them the editor is bound to.

const PINE_SERVICE = "https://pine-facade.tradingview.com/pine-facade";
const TITLE_BUTTON = '[class*="nameButton"], [data-qa-id="pine-script-title-button"]';
const MENU = '[role="menu"], [data-name="menu-inner"], [data-name="popup-menu-container"]';
/** The most saved scripts that are fetched to find the editor's text. */
const MAX_COMPARED_SCRIPTS = 10;
const SAVE_POLL_MS = 300;
const TEMPLATES = {
  indicator: '//@version=6\nindicator("My script")\nplot(close)\n',
  strategy: '//@version=6\nstrategy("My strategy", overlay = true)\n',
  library: '//@version=6\nlibrary("MyLibrary")\nexport twice(float x) =>\n    2 * x\n',
};

function* savedScripts() {
  return (yield* fetched(`${PINE_SERVICE}/list/?filter=saved`)).items().map((script) => ({
    id: script.get("scriptIdPart").text(),
    name: script.get("scriptName").text(),
    title: script.get("scriptTitle").value ?? null,
    version: script.get("version").value,
    modified: isoTime(script.get("modified").value),
  }));
}

function* listScripts() {
  const scripts = yield* savedScripts();
  return { count: scripts.length, scripts };
}

function* savedSource({ id, version }) {
  const path = [id, version].map(encodeURIComponent).join("/");
  return (yield* fetched(`${PINE_SERVICE}/get/${path}`)).get("source").text();
}

/** Returns the name of the script that the editor is bound to, or null if it shows none. */
function editorTitle() {
  const button = shown(TITLE_BUTTON);
  return button ? textOf(button) : null;
}

/** Returns the saved script that has this text, among those that `isCandidate` accepts. */
function* savedWithText(text, isCandidate) {
  for (const script of (yield* savedScripts()).filter(isCandidate).slice(0, MAX_COMPARED_SCRIPTS)) {
    if (sameSource(yield* savedSource(script), text)) return script;
  }
  return null;
}

function* savedCopyOf(text) {
  const isQuoted = ({ title }) => [`"${title}"`, `'${title}'`].some((quoted) => text.includes(quoted));
  return (yield* savedWithText(text, ({ name }) => name === editorTitle())) ?? (yield* savedWithText(text, isQuoted));
}

/** Says which script a save in the app would replace. */
function binding(expectedName) {
  const title = editorTitle();
  if (title === expectedName || /^untitled/i.test(title)) return { bound_to: title === expectedName ? title : null };
  const script = title === null ? "whichever script it had open" : `"${title}"`;
  return { bound_to: title, warnings: [`the editor is bound to ${script}, which a save in the app would replace`] };
}

/**
 * Clicks through the editor's title menu, the only way to bind it to another script. Each test picks an item by its
 * text. Returns false, with nothing changed, if the menu or an item is not there.
 */
function* chooseInTitleMenu(...tests) {
  const button = shown(TITLE_BUTTON);
  if (!button) return false;
  let chosen = button;
  for (const test of tests) {
    const matches = () => allShown(MENU).flatMap((menu) => withText(test, menu));
    // The menu also names recent scripts, so only what a click brings up can be the next item.
    const earlier = matches();
    yield* clickOn(chosen);
    chosen = yield* within(APPEARANCE_MS, () => matches().find((item) => !earlier.includes(item)));
    if (!chosen) {
      yield* pressKey("Escape");
      return false;
    }
  }
  yield* clickOn(chosen);
  return true;
}

/** Waits for the editor to switch scripts. The caller has made sure that its text may be dropped. */
function* editorSwitch(newDialog, hasSwitched, problem) {
  const isDone = () => tryRead(liveEditor) === null && hasSwitched();
  const asksToSave = () => newDialog() && /save/i.test(textOf(newDialog()));
  yield* confirmed(() => asksToSave() || isDone(), problem);
  if (asksToSave()) yield* declineToSave(newDialog());
  yield* confirmed(isDone, problem);
  Object.assign(editorHistory(), { loaded: currentText(), writtenAt: Date.now() });
}

/** Binds the editor to a new script, and returns whether the app offered a way to. */
function* createScript(type) {
  const [newDialog, before] = [watchDialogs(), [editorTitle(), currentText()]];
  const isType = (text) => text.toLowerCase().startsWith(type);
  if (!(yield* chooseInTitleMenu((text) => /^(create )?new$/i.test(text), isType))) return false;
  const isFresh = () => editorTitle() !== before[0] || currentText() !== before[1];
  // One blank script can take the place of another with no sign of it.
  yield* within(APPEARANCE_MS, () => isFresh() || newDialog());
  const isNew = () => (isFresh() || /^untitled/i.test(editorTitle())) && currentText().includes(`${type}(`);
  yield* editorSwitch(newDialog, isNew, `the editor still holds ${before[0]}`);
  return true;
}

/** Binds the editor to a saved script, and returns whether the app offered a way to. */
function* bindEditor(name, source) {
  let newDialog = watchDialogs();
  if (!(yield* chooseInTitleMenu((text) => /^open script/i.test(text)))) return false;
  const dialog = yield* confirmed(newDialog, "the list of scripts did not open");
  const field = shown("input", dialog);
  if (field) fillField(field, name);
  const row = yield* within(patience, () => withText((text) => text === name, dialog)[0]);
  if (!row) {
    yield* cancelDialog(dialog);
    return false;
  }
  newDialog = watchDialogs();
  yield* clickOn(row);
  const isOpen = () => editorTitle() === name && sameSource(currentText(), source);
  yield* editorSwitch(newDialog, isOpen, `the editor did not open ${name}`);
  return true;
}

function* newScript({ type, discard_changes }) {
  yield* claimEditor(discard_changes);
  const created = yield* createScript(type);
  if (!created) yield* writeText((editorHistory().loaded = TEMPLATES[type]));
  return { type, created, ...binding() };
}

function* openScript({ name, discard_changes }) {
  const namesOf = (script) => [script.name, script.id, script.title];
  const saved = yield* savedScripts();
  const named = saved.filter((script) => script.name === name);
  const script = named.length === 1 ? named[0] : pickByName(saved, namesOf, name, "saved scripts");
  const source = yield* savedSource(script);
  yield* claimEditor(discard_changes);
  if (editorTitle() === script.name || !(yield* bindEditor(script.name, source))) {
    yield* writeText((editorHistory().loaded = source));
  }
  const lines = source.trimEnd().split("\n").length;
  return { name: script.name, script_id: script.id, lines, ...binding(script.name) };
}

/** Waits until the account has `text` under `name`. */
function* savedAs(name, text) {
  for (const end = Date.now() + patience; Date.now() < end; yield* pause(SAVE_POLL_MS)) {
    const script = yield* savedWithText(text, (script) => script.name === name);
    if (script) return { name, script_id: script.id, version: script.version };
  }
  throw new PageError("desktop_no_effect", `the saved scripts do not have the editor's text under ${name}`);
}

function* overwriteScript(name, text) {
  if (editorTitle() !== name) {
    const message = `the editor is bound to ${editorTitle() ?? "a script that it does not name"}, not to ${name}`;
    throw invalid(message, "nothing was saved; open that script with pine_open, or give a new `name`");
  }
  const { editor } = liveEditor();
  editor.call("focus");
  // Anywhere else, these keys would save the chart's layout.
  const hasFocus = () => editor.call("getDomNode").value.contains(document.activeElement);
  yield* confirmed(hasFocus, "the editor did not take the focus");
  yield* pressKey("s", [navigator.platform.startsWith("Mac") ? "meta" : "ctrl"]);
  return { action: "overwritten", ...(yield* savedAs(name, text)) };
}

function* saveScript({ name, overwrite }) {
  const [text, saved] = [yield* editorText(), yield* savedScripts()];
  const isTaken = (name) => saved.some((script) => sameText(script.name, name));
  if (overwrite !== null) {
    if (name !== null || !isTaken(overwrite))
      throw invalid("`overwrite` must name a saved script, and takes no `name`");
    return yield* overwriteScript(overwrite, text);
  }
  const title = editorTitle();
  if (title !== null && isTaken(title) && (name ?? title) === title) {
    const same = yield* savedWithText(text, (script) => script.name === title);
    if (same) return { action: "unchanged", name: title, script_id: same.id, version: same.version };
    name = title;
  }
  name ??= /^(?:indicator|strategy|library|study)\s*\(\s*(?:title\s*=\s*)?(["'])(.+?)\1/m.exec(text)?.[2];
  if (!name?.trim()) throw invalid("the script has no title, so give a `name`");
  if (isTaken(name)) {
    const hint = "give a new `name`, or set `overwrite` to that name to replace the script";
    throw new PageError("desktop_script_exists", `saving would replace the saved script ${name}`, hint);
  }
  const body = new FormData();
  body.set("source", text);
  yield* fetched(`${PINE_SERVICE}/save/new?name=${encodeURIComponent(name)}`, { method: "POST", body });
  const script = yield* savedAs(name, text);
  try {
    if (currentText() === text) yield* bindEditor(name, text);
  } catch (error) {
    // The script is saved all the same, and the reply says where the editor stayed.
    if (!(error instanceof PageError)) throw error;
  }
  return { action: "created", ...script, ...binding(name) };
}
