// The parts that every page shares: loading its data, its heading and its theme.

const THEME_KEY = "pineforge-theme";

/** Does `work` on the browser's storage, which a sandboxed frame such as Jupyter's may not touch. */
function withStorage(work) {
  try {
    return work(localStorage);
  } catch {
    return null;
  }
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

/** The page's heading. Each of `lines` is a list of facts, of which the empty ones are left out. */
function heading(title, ...lines) {
  document.title = `${title} · pineforge`;
  const toggle = () => {
    setTheme(document.documentElement.dataset.theme !== "dark");
    withStorage((storage) => storage.setItem(THEME_KEY, document.documentElement.dataset.theme));
  };
  const text = el("", el("h1", title), lines.map((facts) => el("p.muted", facts.filter(Boolean).join(" · "))));
  return el("header.row.spread", text, button("◐ Theme", toggle, "Switch between light and dark"));
}

function start(render) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const applyTheme = () => {
    const chosen = withStorage((storage) => storage.getItem(THEME_KEY));
    setTheme(chosen ? chosen === "dark" : system.matches);
  };
  system.addEventListener("change", applyTheme);
  applyTheme();
  const source = document.getElementById("data");
  source.remove();
  const data = JSON.parse(source.textContent);
  Object.assign(clock, data.clock);
  document.body.append(...render(data).flat().filter(Boolean));
}
