// Reads the Pine editor. It is never written, because it stays bound to the user's saved script.

const EDITOR = ".monaco-editor.pine-editor-monaco";
const MARKER_SEVERITY = { warning: 4, error: 8 };

/** Finds Monaco's `editor` API in the React props above the editor's element. Opens the editor if necessary. */
function monaco() {
  let element = document.querySelector(EDITOR);
  if (!element) {
    bottomBar().call("showWidget", "pine-editor");
    throw new NotReady(`the Pine editor (${EDITOR}) has not opened`);
  }
  for (; element; element = element.parentElement) {
    const key = Object.keys(element).find((key) => key.startsWith("__reactFiber$"));
    for (let fiber = key && element[key]; fiber; fiber = fiber.return) {
      const environment = fiber.memoizedProps?.value?.monacoEnv;
      if (environment) return new PageValue("monacoEnv", environment).get("editor");
    }
  }
  return new PageValue(`memoizedProps.value.monacoEnv, in the React fibers above ${EDITOR},`).fail();
}

function editor() {
  const [first] = monaco().call("getEditors").items();
  if (!first) throw new NotReady("the Pine editor has no script yet");
  return first;
}

function editorText() {
  return editor().call("getValue").text();
}

function editorProblems() {
  const resource = editor().call("getModel").get("uri");
  const markers = monaco().call("getModelMarkers", { resource: resource.expect(!resource.isAbsent) }).items();
  return markers
    .filter((marker) => marker.get("severity").number() >= MARKER_SEVERITY.warning)
    .map((marker) => [
      marker.get("severity").number() >= MARKER_SEVERITY.error,
      marker.get("startLineNumber").number(),
      marker.get("startColumn").number(),
      marker.get("message").text(),
    ]);
}
