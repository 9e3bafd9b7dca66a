// The parts that every page shares: loading its data, its heading and its theme.

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

/** The page's heading. Each of `lines` is a list of facts, of which the empty ones are left out. */
function heading(title, ...lines) {
  document.title = `${title} · pineforge`;
  const toggle = () => setTheme(document.documentElement.dataset.theme !== "dark");
  const text = el("", el("h1", title), lines.map((facts) => el("p.muted", facts.filter(Boolean).join(" · "))));
  return el("header.row.spread", text, button("◐ Theme", toggle, "Switch between light and dark"));
}

function start(render) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => setTheme(system.matches));
  setTheme(system.matches);
  const source = document.getElementById("data");
  source.remove();
  const data = JSON.parse(source.textContent);
  Object.assign(clock, data.clock);
  document.body.append(...render(data).flat().filter(Boolean));
}
