// Reads, writes and compiles the Pine editor's text.
//
// The editor is bound to one saved script, and new text does not change which. So any save replaces that script,
// and nothing here saves or agrees to save.

const EDITOR = ".monaco-editor.pine-editor-monaco";
const EDITOR_BUTTON = '[data-name="pine-dialog-button"]';
const MARKER_SEVERITY = { warning: 4, error: 8 };
/** How long the app may take to check a text, and so to replace the errors of the one before. */
const CHECK_MS = 2500;
/** A new script's own comments: its version, its licence and its author. */
const TEMPLATE_COMMENT = /^\/\/(@version=| This (Pine Script|source code)| ©).*$/gm;

/** Returns the visible editor, and Monaco's API. Closed editors stay in the page, with other scripts' text. */
function liveEditor() {
  const nodes = allShown(EDITOR);
  if (nodes.length === 0) throw new NotReady(`the Pine editor (${EDITOR}) has not opened`);
  const environment = nodes.map((node) => reactProp(node, (props) => props.value?.monacoEnv)).find(Boolean);
  const monaco = new PageValue(`memoizedProps.value.monacoEnv, in the React fibers above ${EDITOR},`, environment);
  const editors = new PageValue("monacoEnv", monaco.expect(environment)).get("editor");
  const live = editors
    .call("getEditors")
    .items()
    .filter((editor) => isShown(editor.call("getDomNode").value));
  if (live.length !== 1) throw new NotReady(`${live.length} Pine editors are visible, not one`);
  return { editor: live[0], editors };
}

const currentText = () => liveEditor().editor.call("getValue").text();

/** Opens the editor unless it is open. Its widget had another name before Desktop 3.3, and unknown ones are ignored. */
function* openEditor() {
  if (!shown(EDITOR)) {
    const bar = new PageValue("bottomWidgetBar", window.TradingView?.bottomWidgetBar);
    bar.callIfPresent("setWidgetAvailability", "scripteditor", true);
    ["scripteditor", "pine-editor"].forEach((name) => bar.callIfPresent("showWidget", name));
    bar.callIfPresent("activateScriptEditorTab");
    if (!(yield* within(APPEARANCE_MS, () => shown(EDITOR)))) shown(EDITOR_BUTTON)?.click();
  }
  yield* retry(liveEditor);
}

function* editorText() {
  yield* openEditor();
  return currentText();
}

function markedProblems() {
  const { editor, editors } = liveEditor();
  const resource = editor.call("getModel").get("uri");
  const markers = editors.call("getModelMarkers", { resource: resource.expect(!resource.isAbsent) }).items();
  return markers
    .filter((marker) => marker.get("severity").number() >= MARKER_SEVERITY.warning)
    .map((marker) => ({
      is_error: marker.get("severity").number() >= MARKER_SEVERITY.error,
      line: marker.get("startLineNumber").number(),
      column: marker.get("startColumn").number(),
      message: marker.get("message").text(),
    }));
}

/** What pineforge last wrote in the editor, and the text of the script or template that it last loaded. */
const editorHistory = () =>
  remembered("editor", () => ({ written: null, writtenAt: 0, oldProblems: null, loaded: "" }));

function* editorProblems() {
  yield* openEditor();
  const { writtenAt, oldProblems } = editorHistory();
  // An empty list proves nothing yet, since the old errors go before the new ones come.
  const hasNewProblems = () => !["[]", oldProblems].includes(JSON.stringify(markedProblems()));
  yield* within(writtenAt + CHECK_MS - Date.now(), hasNewProblems);
  return markedProblems();
}

const sameSource = (one, other) => one.replaceAll("\r\n", "\n") === other.replaceAll("\r\n", "\n");

/** Whether the open editor holds work that is saved nowhere. */
function* hasUnsavedText() {
  const text = currentText();
  const isBlank = ["", 'indicator("Myscript")plot(close)'].includes(
    text.replace(TEMPLATE_COMMENT, "").replace(/\s/g, ""),
  );
  const isSaved = isBlank || sameSource(text, editorHistory().loaded) || (yield* savedCopyOf(text));
  // The user may have typed while the saved scripts were fetched.
  return !isSaved || currentText() !== text;
}

/** Opens the editor, and fails unless its text may be replaced. */
function* claimEditor(discardChanges) {
  yield* openEditor();
  if (!discardChanges && (yield* hasUnsavedText())) {
    throw unsaved("the Pine editor holds unsaved changes", "save them with pine_save, or set `discard_changes`");
  }
}

function* writeText(text) {
  const [isSame, oldProblems] = [sameSource(currentText(), text), JSON.stringify(markedProblems())];
  if (!isSame) liveEditor().editor.call("setValue", text);
  yield* confirmed(() => sameSource(currentText(), text), "the editor kept its text; the script may be read-only");
  Object.assign(editorHistory(), { written: currentText() }, !isSame && { writtenAt: Date.now(), oldProblems });
}

function* setSource({ source, new: isNew, discard_changes }) {
  yield* openEditor();
  // The next version of a script replaces pineforge's last one, which is all that the call asks for.
  yield* claimEditor(discard_changes || (!isNew && currentText() === editorHistory().written));
  if (isNew) yield* createScript(/^strategy\s*\(/m.test(source) ? "strategy" : "indicator");
  yield* writeText(source);
  return { line_count: source.trimEnd().split("\n").length, ...binding() };
}

/** Returns the button that adds or updates. One whose name speaks of saving is never taken for it. */
function compileButton() {
  const isCompile = (button) =>
    /^(add to|update on) chart/i.test(labelOf(button)) || button.matches('[data-qa-id="add-script-to-chart"]');
  return allShown(BUTTON).find((button) => isCompile(button) && !/save/i.test(labelOf(button)));
}

const requiredCompileButton = () =>
  compileButton() ?? new PageValue('the button "Add to chart" or "Update on chart", in English,').fail();

function* compileScript({ source = null, discard_changes }) {
  if (source !== null) yield* setSource({ source, discard_changes });
  yield* editorProblems();
  const saveFirst = "use pine_save with a new `name`, or with `overwrite`, and compile again";
  const button = yield* within(APPEARANCE_MS, compileButton);
  if (!button && allShown(BUTTON).some((button) => /^save and/i.test(labelOf(button)))) {
    throw unsaved("the app only offers to save the script and then add it", saveFirst);
  }
  if (!button) requiredCompileButton();

  const hasErrors = () => markedProblems().some((problem) => problem.is_error);
  const outcome = (label, id) => ({
    button_clicked: label,
    entity_id: id,
    has_errors: hasErrors(),
    problems: markedProblems(),
  });
  const unchanged = `"${labelOf(button)}" changed no study: the chart may have this version already`;
  if (button.disabled || button.ariaDisabled === "true") {
    if (hasErrors()) return outcome(null, null);
    throw new PageError("desktop_no_effect", unchanged);
  }
  const version = (id) => {
    const meta = sourceOf(id).call("metaInfo").value;
    return JSON.stringify([inputsOf(id), meta.id, meta.pine, meta.description]);
  };
  const before = new Map(studyIds().map((id) => [id, [version(id), outputsOf(sourceOf(id))]]));
  const changedStudy = () => studyIds().find((id) => !before.has(id) || before.get(id)[0] !== version(id));
  const [label, newDialog, clickedAt] = [labelOf(button), watchDialogs(), Date.now()];
  button.click();
  yield* confirmed(
    () => newDialog() || changedStudy() || (hasErrors() && Date.now() - clickedAt > APPEARANCE_MS),
    unchanged,
  );
  const [dialog, id] = [newDialog(), changedStudy() ?? null];
  if (dialog && !id) {
    const message = `the app asked "${textOf(dialog).slice(0, 200)}", which was cancelled`;
    yield* cancelDialog(dialog);
    throw /save/i.test(message) ? unsaved(message, saveFirst) : new PageError("desktop_no_effect", message);
  }
  if (before.has(id)) return { ...outcome(label, id), note: yield* recalculation(id, before.get(id)[1]) };
  if (id) addedStudies().add(id);
  return outcome(label, id);
}
