// The elements that pages are built from. Text is added only through `append`, so it is never parsed as HTML.

const isShown = (child) => child !== null && child !== undefined && child !== false;

/** Creates an element, as in `el("p.muted", {title}, "text")`. Attributes are optional; `on...` ones are listeners. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isShown));
  return element;
}

/** Returns a listener that does the action of each key in `actions`, and leaves other keys and shortcuts to the browser. */
const onKeys = (actions) => (event) => {
  if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[event.key]();
};

const card = (title, ...children) => el("section.card.stack", title && el("h2", title), children);
const notice = (kind, title, ...children) => el(`section.card.stack.notice.${kind}`, el("h2", title), children);
const button = (label, onclick, title) => el("button", { onclick, title }, label);
const signedSpan = (number, format = fixed) => el(`span.${signClass(number)}`, signed(number, format));

/** Splits a message into plain text and, for the parts between backticks, `code` elements. */
const withCodeSpans = (message) => message.split(/`([^`]*)`/).map((part, at) => (at % 2 ? el("code", part) : part));

/** A left-aligned table cell. If it is in the first row, the column's title is aligned to the left too. */
const textCell = (...children) => el("td.text", children);

function figure(name, value, note) {
  return el(".figure", el(".name", name), el(".value", value), note && el(".note", note));
}

const headlineCard = (headline) => headline && card(null, el("p.headline", withCodeSpans(headline)));

/** Lists the findings. They are sorted by severity, so the first decides the card's colour and title. */
function findingList(findings) {
  const kinds = { critical: ["loss", "Read first"], warning: ["caution", "Read first"], note: ["muted", "Notes"] };
  const item = ({ code, message }) => el("li.finding", { "data-code": code }, withCodeSpans(message));
  return findings.length > 0 && notice(...kinds[findings[0].weight], el("ul", findings.map(item)));
}

function menu(label, options, onpick) {
  const onchange = (event) => onpick(event.target.selectedIndex);
  return el("select", { "aria-label": label, onchange }, options.map((option) => el("option", option)));
}

/** Wraps each cell in a `td`, unless it is one already. */
function tableRow(cells, attributes = {}) {
  return el("tr", attributes, cells.map((cell) => (cell instanceof HTMLTableCellElement ? cell : el("td", [cell]))));
}

/** Keeps the cells of a row at `column` in sight when a table is wider than the screen. */
function pinColumn(row, column) {
  row.cells[column]?.classList.add("pinned");
  return row;
}

/** `pinned` is the index of the column that matters most, if one does. */
function table(titles, rows, pinned) {
  const isText = (column) => rows[0]?.[column]?.classList?.contains("text");
  const head = titles && el("thead", pinColumn(el("tr", titles.map((title, column) => el(isText(column) ? "th.text" : "th", title))), pinned));
  return el(".scroll", el("table", head, el("tbody", rows.map((cells) => pinColumn(tableRow(cells), pinned)))));
}

/** `builders` maps each tab's title to a function that builds its content when the tab is first opened. */
function tabs(builders) {
  const [list, shown, built] = [el("nav", { role: "tablist" }), el("", { role: "tabpanel" }), new Map()];
  const open = (title) => {
    if (!built.has(title)) built.set(title, shown.appendChild(el(".stack", [builders[title]()])));
    built.forEach((panel, key) => (panel.hidden = key !== title));
    for (const tab of list.children) [tab.ariaSelected, tab.tabIndex] = tab.textContent === title ? [true, 0] : [false, -1];
  };
  const titles = Object.keys(builders);
  const goTo = (at) => {
    const tab = list.children[(at + titles.length) % titles.length];
    tab.focus();
    tab.click();
  };
  const keys = (at) => ({ ArrowLeft: () => goTo(at - 1), ArrowRight: () => goTo(at + 1), Home: () => goTo(0), End: () => goTo(-1) });
  list.append(...titles.map((title, at) => el("button", { role: "tab", onclick: () => open(title), onkeydown: onKeys(keys(at)) }, title)));
  open(titles[0]);
  return [list, shown];
}
