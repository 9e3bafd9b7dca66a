// What every page of the stand-in uses.

const send = fetch.bind(window);
const post = (path, body) => send(path, { method: "POST", body: JSON.stringify(body), keepalive: true });
/** Tells the test of something that the user would care about. */
const report = (what) => post("/log", what);
const observable = (read) => ({ value: read });
/** Most of the app's calls return before they take effect. */
const later = (step) => setTimeout(step, 60);
const one = (selector) => document.querySelector(selector);
const tabChannel = new BroadcastChannel("tabs");

function add(parent, html) {
  parent.insertAdjacentHTML("beforeend", html);
  return parent.lastElementChild;
}

/** Adds an element whose text is never read as HTML. */
function addText(parent, html, text, onclick) {
  return Object.assign(add(parent, html), { textContent: text, onclick });
}

/** Opens a dialog or a menu, which Escape closes. */
function popup(html) {
  const element = add(document.body, html);
  addEventListener("keydown", (event) => event.key === "Escape" && element.remove());
  return element;
}

/** Asks whether to save, as the app does before it drops a change. */
function askToSave(question, save, discard) {
  const dialog = popup(`<div role="dialog" data-name="warning-dialog">${question}</div>`);
  const answer = (text, step) => addText(dialog, "<button></button>", text, () => (dialog.remove(), step?.()));
  answer("Save", save);
  if (discard) answer("Don't save", discard);
  answer("Cancel");
}

/** Blocks the page's thread until the test releases it. */
function hang() {
  const request = new XMLHttpRequest();
  request.open("GET", "/hang", false);
  request.send();
}

// A page's visibility is the browser's own, or always "hidden", or follows the "bar".
if (scene.visibility !== "browser") {
  let isInFront = scene.isInFront;
  tabChannel.addEventListener("message", ({ data }) => "active" in data && (isInFront = data.active === scene.key));
  const visibility = () => (scene.visibility === "bar" && isInFront ? "visible" : "hidden");
  Object.defineProperty(document, "visibilityState", { get: visibility });
  document.hasFocus = () => false;
}

addEventListener("load", () => setTimeout(() => report(["loaded"])));
