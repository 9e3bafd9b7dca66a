// The parts that pages are built from. Text enters the page only through `append`, so it stays text.

const isShown = (child) => child !== null && child !== undefined && child !== false;

/** `el("p.muted", {title}, "text")`. The attributes may be left out, and `on...` ones are listeners. */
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

const card = (title, ...children) => el("section.card.stack", title && el("h2", title), children);
const notice = (kind, title, ...children) => el(`section.card.stack.notice.${kind}`, el("h2", title), children);
const button = (label, onclick, title) => el("button", { onclick, title }, label);
const toned = (number, format = fixed) => el(`span.${tone(number)}`, signed(number, format));

/** A message, with what it has between backticks as code. */
const worded = (message) => message.split(/`([^`]*)`/).map((part, at) => (at % 2 ? el("code", part) : part));

/** A cell of words, which sits to the left along with its title. */
const words = (...children) => el("td.text", children);

function figure(name, value, note) {
  return el(".figure", el(".name", name), el(".value", value), note && el(".note", note));
}

const headlineCard = (headline) => headline && card(null, el("p.headline", worded(headline)));

/** The findings come worst first. */
function findingList(findings) {
  const kinds = { critical: ["loss", "Read first"], warning: ["caution", "Read first"], note: ["muted", "Notes"] };
  const item = ({ code, message }) => el("li.finding", { "data-code": code }, worded(message));
  return findings.length > 0 && notice(...kinds[findings[0].weight], el("ul", findings.map(item)));
}

function menu(label, options, onpick) {
  const onchange = (event) => onpick(event.target.selectedIndex);
  return el("select", { "aria-label": label, onchange }, options.map((option) => el("option", option)));
}

/** A cell that is already a `td` is taken as it is. */
function tableRow(cells, attributes = {}) {
  return el("tr", attributes, cells.map((cell) => (cell instanceof HTMLTableCellElement ? cell : el("td", [cell]))));
}

function table(titles, rows) {
  const isText = (column) => rows[0]?.[column]?.classList?.contains("text");
  const head = titles && el("thead", el("tr", titles.map((title, column) => el(isText(column) ? "th.text" : "th", title))));
  return el(".scroll", el("table", head, el("tbody", rows.map((cells) => tableRow(cells)))));
}

/** Takes a function for each title, and calls it when its tab is first opened. */
function tabs(builders) {
  const [list, shown, built] = [el("nav", { role: "tablist" }), el("", { role: "tabpanel" }), new Map()];
  const open = (title) => {
    if (!built.has(title)) built.set(title, shown.appendChild(el(".stack", [builders[title]()])));
    built.forEach((panel, key) => (panel.hidden = key !== title));
    for (const tab of list.children) tab.ariaSelected = tab.textContent === title;
  };
  const titles = Object.keys(builders);
  list.append(...titles.map((title) => el("button", { role: "tab", onclick: () => open(title) }, title)));
  open(titles[0]);
  return [list, shown];
}
