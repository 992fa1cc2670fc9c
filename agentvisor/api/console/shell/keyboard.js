// Shortcuts. None of them answers a question: they move the focus, and Enter does the rest.

import { h } from "../lib/dom.js";
import { button, dialog } from "../widgets/widgets.js";

const HELP = [
  [["j", "k"], "Next or previous question, thread or checkpoint"],
  [["a", "r", "e"], "Go to Approve, Reject or Edit answer; Enter then presses it"],
  [["x"], "Go to the box that selects a question; Space then ticks it"],
  [["s"], "Go to the bar that decides the selected questions"],
  [["o"], "Go to the question's thread"],
  [["i", "t"], "Inbox; threads"],
  [["/"], "Go to the filter"],
  [["1", "…", "5"], "A thread's tabs"],
  [["b"], "Branch from the checkpoint"],
  [["?"], "This list"],
];
const GLOBAL = new Map([
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["i", () => (location.hash = "#/")],
  ["t", () => (location.hash = "#/threads")],
  ["/", () => document.querySelector("[type=search]")?.focus()],
  ["s", () => document.querySelector(".selection button")?.focus()],
  ["?", showKeys],
]);

export function showKeys() {
  const row = ([keys, meaning]) =>
    h(
      "div",
      h(
        "dt",
        keys.map((key) => (key === "…" ? key : h("kbd", key))),
      ),
      h("dd", meaning),
    );
  dialog("Keys", (close) => [h("dl.keys", HELP.map(row)), h("footer", button("", "Close", close))]);
}

export function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (target.matches("input:not([type=radio], [type=checkbox]), textarea, select")) {
    if (key === "Escape") (target.closest("[data-item]") ?? document.querySelector("main")).focus();
    return;
  }
  if (key.length !== 1) return;
  const named = (attribute) => `[data-${attribute}="${CSS.escape(key)}"]`;
  const nearby = target.closest("[data-item]")?.querySelector(named("shortcut"));
  const followed = document.querySelector(named("follow"));
  if (GLOBAL.has(key)) GLOBAL.get(key)();
  else if (nearby) nearby.focus();
  else if (followed) followed.click();
  else return;
  event.preventDefault();
}

function move(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.indexOf(document.activeElement.closest("[data-item]"));
  items[at < 0 ? 0 : at + by]?.focus();
}
