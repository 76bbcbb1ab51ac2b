// The keys that work anywhere in the page, and the dialog that lists all keys.

import { button, el } from "./widgets/dom.js";
import { giveFocus } from "./widgets/host.js";

const KEYS = [
  ["1 … 6", "Choose a view"],
  ["/", "Search by name, path, FILE:LINE or /regular expression/"],
  ["m", "Next mode"],
  ["f", "Fold libraries into the code that called them"],
  ["i", "Invert the flame graph"],
  ["s", "Source of the chosen function"],
  ["t", "Go to the timeline. There, + and - resize the range, ← and → move it"],
  [", .", "In the timeline, see the memory that was alive earlier or later"],
  ["← ↑ ↓ →", "Move in the flame graph, a table or the source"],
  ["Enter", "Zoom in, or open"],
  ["Backspace", "Zoom out one level"],
  ["Esc", "Clear the search, then the zoom, then the filters"],
  ["d", "Light or dark"],
  ["?", "This list"],
];

export function makeHelp() {
  const rows = KEYS.flatMap(([keys, job]) => [
    el("dt", {}, el("kbd", {}, keys)),
    el("dd", {}, job),
  ]);
  const dialog = el(
    "dialog",
    { "aria-label": "Keys" },
    el("h2", {}, "Keys"),
    el("dl", {}, ...rows),
  );
  dialog.append(button("toggle", () => dialog.close(), "Close"));
  return dialog;
}

/** @param {import("./app.js").App} app */
function clearOneThing(app) {
  const { search, zoom, fn } = app.state;
  if (search) app.update({ search: "" });
  else if (zoom.length > 0 || fn) app.update({ zoom: [], fn: 0 });
  else app.clearFilters();
}

/** @param {import("./shell.js").Shell} shell */
export function listenForKeys(shell) {
  const { app, toolbar, help } = shell;
  const { modes } = app.profile;
  /** @type {Record<string, () => unknown>} */
  const actions = {
    "/": () => {
      giveFocus(toolbar.search);
      toolbar.search.select();
    },
    "?": () => help.showModal(),
    d: () => shell.toggleTheme(),
    f: () => toolbar.fold.hidden || toolbar.fold.click(),
    i: () => app.chooseLayout(app.state.layout === "inverted" ? "down" : "inverted"),
    m: () => app.update({ mode: modes[(modes.indexOf(app.state.mode) + 1) % modes.length] }),
    s: () => app.hasSource(app.state.fn) && app.show(app.state.fn),
    t: () => shell.timeline?.focus(),
    Escape: () => clearOneThing(app),
  };
  shell.tabs.forEach(({ name }, i) => (actions[i + 1] = () => app.update({ view: name })));

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
    if (event.target === toolbar.search) {
      if (event.key === "Escape") app.update({ search: "" });
      if (event.key === "Escape" || event.key === "Enter") shell.focusView();
    } else if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key]();
    }
  });
}
