// The Pine editor. It stays bound to one saved script, whatever text is put in it, and every save replaces that.

const EDITOR_HTML = '<div class="monaco-editor pine-editor-monaco"><textarea></textarea></div>';
const editing = { script: account.scripts[0], text: scene.script, markers: scene.markers, template: "" };
const isDirty = () => editing.text !== (editing.script?.source ?? editing.template);
const titleIn = (text) => /(?:indicator|strategy|library)\("(.*?)"/.exec(text)[1];
const studyOfEditor = () => studies.find((study) => study.metaInfo().description === titleIn(editing.text));

// Closed editors stay in the page, ahead of the live one, and have lost their React fibers.
const editors = ["oldest", "older"].map((name) => {
  const node = add(one("#closed-editors"), EDITOR_HTML);
  return {
    getDomNode: () => node,
    getValue: () => `// the ${name} script`,
    setValue: () => report(["wrote in a dead editor"]),
  };
});
const monacoEnv = {
  editor: {
    getEditors: () => editors,
    getModelMarkers: ({ resource }) => (resource === "script" ? editing.markers : []),
  },
};

function setText(text) {
  editing.text = text;
  const error = { severity: 8, startLineNumber: 3, startColumn: 6, message: "Oops" };
  setTimeout(() => (editing.markers = text.includes("oops") ? [error] : []), scene.checkDelay ?? 60);
  showToolbar();
}

function bindTo(script, template) {
  const bind = () => later(() => (Object.assign(editing, { script, template }), setText(script?.source ?? template)));
  if (isDirty()) askToSave("Save your script before switching?", save, bind);
  else bind();
}

function save() {
  if (editing.script) saveScript(editing.script, editing.text);
}

function addToChart() {
  if (editing.script && isDirty()) return askToSave("Save this script before adding?", save);
  if (editing.text.includes("oops")) return;
  const [study, value] = [studyOfEditor(), editing.text];
  later(() => (study ? (study.inputs[0] = { id: "text", value }) : studies.push(makeStudy(titleIn(value), [5]))));
}

function openScriptDialog() {
  const dialog = popup('<div role="dialog"><input><div></div></div>');
  for (const script of account.scripts) {
    addText(dialog.lastElementChild, "<div></div>", script.name, () => (dialog.remove(), bindTo(script)));
  }
}

function openTitleMenu(event) {
  if (!event.isTrusted) return;
  const menu = popup('<div role="menu"></div>');
  const item = (text, step) => addText(menu, '<div role="menuitem"></div>', text, step);
  item("Save script", save);
  item("Open script…", () => (menu.remove(), openScriptDialog()));
  account.scripts.forEach((recent) => item(recent.name, () => (menu.remove(), bindTo(recent))));
  const create = (type) => (
    menu.remove(),
    bindTo(null, `//@version=6\n${type.toLowerCase()}("My script")\nplot(close)`)
  );
  const showTypes = () => ["Indicator", "Strategy", "Library"].forEach((type) => item(type, () => create(type)));
  item("Create new", () => setTimeout(showTypes, 300));
}

function showToolbar() {
  const toolbar = one("#toolbar");
  toolbar.replaceChildren();
  if (!scene.hasNoTitleMenu) {
    addText(
      toolbar,
      '<button class="nameButton-k3"></button>',
      editing.script?.name ?? "Untitled script",
      openTitleMenu,
    );
  }
  addText(toolbar, '<button class="saveButton-k3"></button>', "Save", save);
  const isOnChart = /\("/.test(editing.text) && studyOfEditor();
  addText(toolbar, `<button aria-label="${isOnChart ? "Update on chart" : "Add to chart"}"></button>`, "", addToChart);
}

function openEditor() {
  if (one("#toolbar")) return;
  const panel = showBottomPanel(`<div><div id="toolbar"></div>${EDITOR_HTML}</div>`);
  panel["__reactFiber$k3x"] = { memoizedProps: {}, return: { memoizedProps: { value: { monacoEnv } } } };
  const node = panel.lastElementChild;
  editors.push({
    getDomNode: () => node,
    getModel: () => ({ uri: "script" }),
    getValue: () => editing.text,
    setValue: (text) => editing.isReadOnly || setText(text),
    focus: () => node.firstElementChild.focus(),
  });
  showToolbar();
}

addEventListener("keydown", (event) => {
  if (!event.ctrlKey || event.code !== "KeyS" || event.keyCode !== 83) return;
  event.preventDefault();
  if (event.target.closest(".monaco-editor")) later(save);
  else report(["saveLayout"]);
});
one('[data-name="pine-dialog-button"]').onclick = () => later(openEditor);
