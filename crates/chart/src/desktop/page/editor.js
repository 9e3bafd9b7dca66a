// Reads, writes and compiles the Pine editor's text.
//
// The editor is bound to one saved script, and new text does not change which. So any save replaces that script,
// and nothing here saves or agrees to save.

const EDITOR = ".monaco-editor.pine-editor-monaco";
const EDITOR_BUTTON = '[data-name="pine-dialog-button"]';
const MARKER_SEVERITY = { warning: 4, error: 8 };
/** Errors that last this long after a click on the button are the new text's, and not left from the old. */
const COMPILE_ERROR_MS = 1500;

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

function* editorProblems() {
  yield* openEditor();
  return markedProblems();
}

const sameSource = (one, other) => one.replaceAll("\r\n", "\n") === other.replaceAll("\r\n", "\n");
/** The text that pineforge last put in the editor, which is not the user's work. */
const lastWritten = () => remembered("written", () => ({ text: "" }));

/** Whether the open editor holds text of the user's that is saved nowhere. */
function* hasUnsavedText() {
  const text = currentText();
  const code = text.replace(/^\s*\/\/.*$/gm, "").replace(/\s/g, "");
  const isBlankScript = text.trim() === "" || code === 'indicator("Myscript")plot(close)';
  const isSaved = isBlankScript || sameSource(text, lastWritten().text) || (yield* savedCopyOf(text));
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
  liveEditor().editor.call("setValue", text);
  yield* confirmed(() => sameSource(currentText(), text), "the editor kept its text; the script may be read-only");
  lastWritten().text = text;
}

function* setSource({ source, new: isNew, discard_changes }) {
  yield* claimEditor(discard_changes);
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

function* compileScript({ source = null, discard_changes }) {
  if (source !== null) yield* setSource({ source, discard_changes });
  yield* openEditor();
  const saveFirst = "use pine_save with a new `name`, or with `overwrite`, and compile again";
  const button = yield* within(APPEARANCE_MS, compileButton);
  if (!button && allShown(BUTTON).some((button) => /^save and/i.test(labelOf(button)))) {
    throw unsaved("the app only offers to save the script and then add it", saveFirst);
  }
  if (!button) new PageValue('the editor\'s button "Add to chart" or "Update on chart", in English,').fail();

  const hasErrors = () => markedProblems().some((problem) => problem.is_error);
  const outcome = (label, id) => ({
    button_clicked: label,
    entity_id: id,
    has_errors: hasErrors(),
    problems: markedProblems(),
  });
  if (button.disabled || button.ariaDisabled === "true") return outcome(null, null);
  const version = (id) => {
    const meta = sourceOf(id).call("metaInfo").value;
    return JSON.stringify([inputsOf(id), meta.id, meta.pine, meta.description]);
  };
  const before = new Map(studyIds().map((id) => [id, [version(id), outputsOf(sourceOf(id))]]));
  const changedStudy = () => studyIds().find((id) => !before.has(id) || before.get(id)[0] !== version(id));
  const [label, newDialog, clickedAt] = [labelOf(button), watchDialogs(), Date.now()];
  button.click();
  yield* confirmed(
    () => newDialog() || changedStudy() || (hasErrors() && Date.now() - clickedAt > COMPILE_ERROR_MS),
    `"${label}" changed no study: the chart may have this version already`,
  );
  const [dialog, id] = [newDialog(), changedStudy() ?? null];
  if (dialog && !id) {
    const message = `the app asked "${textOf(dialog).slice(0, 200)}", which was cancelled`;
    yield* cancelDialog(dialog);
    throw unsaved(message, saveFirst);
  }
  if (before.has(id)) yield* recalculation(id, before.get(id)[1]);
  else if (id) addedStudies().add(id);
  return outcome(label, id);
}
