// The small parts that every page uses.

import { el, fill, h } from "../lib/dom.js";
import { clipped } from "../lib/format.js";
import { asText, without } from "../lib/json.js";
import { threadsLink } from "../lib/links.js";

export const THREAD_STATUSES = {
  interrupted: ["Paused", "warn"],
  busy: ["Running", "busy"],
  error: ["Failed", "bad"],
  idle: ["Idle", "plain"],
};

export const badge = (label, tone) => h(`span.badge.${tone}`, label);

export function statusBadge({ status, waits, headlines }) {
  const onlyWaits = status === "interrupted" && waits.length && !Object.keys(headlines).length;
  if (!onlyWaits) return badge(...THREAD_STATUSES[status]);
  return badge(waits.every(({ kind }) => kind === "sleep") ? "Asleep" : "Waiting", "plain");
}

export const note = (tone, ...children) => h(`div.note.${tone}`, children);

export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p", advice));

export const button = (spec, label, click, attributes = {}) =>
  el(spec ? `button.${spec}` : "button", { type: "button", click, ...attributes }, label);

export function loading() {
  return el("div.loading", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));
}

export function failure(error, retry) {
  const title = error.status === 404 ? "Not found" : "This could not be loaded";
  const again = button("", "Try again", retry, { "data-key": "retry" });
  return el("div.empty.failed", { role: "alert" }, h("h2", title), h("p", sentence(error)), again);
}

/** The API's messages are clauses. */
export function sentence({ message }) {
  return message
    .replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/\.?$/, ".");
}

/** A thread's metadata, each a link to the threads that share it. */
export function tags(thread) {
  const given = Object.entries(without(thread.metadata, "graph_id", "assistant_id"));
  return given.map(([key, value]) => {
    const href = threadsLink({ q: `${JSON.stringify(key)}=${JSON.stringify(value)}` });
    return el("a.tag", { href }, h("span", key), clipped(asText(value), 40));
  });
}

/** Content that is built only when it is first opened. */
export function disclosure(summary, build) {
  const node = h("details", h("summary", summary));
  node.addEventListener("toggle", () => node.append(build()), { once: true });
  return node;
}

/** A button that is off while `act` runs. What `act` throws is said in `messages`. */
export function action(spec, label, messages, act, attributes) {
  const node = button(spec, label, run, { "data-key": label, ...attributes });
  async function run() {
    if (node.ariaDisabled === "true") return;
    node.ariaDisabled = "true"; // `disabled` would drop the focus
    fill(messages);
    try {
      await act();
    } catch (error) {
      fill(messages, note("bad", sentence(error)));
    } finally {
      node.ariaDisabled = null;
    }
  }
  return node;
}

export const messageArea = () => el("div.messages", { role: "alert" });

/** Open a modal. `build` is given the function that closes it. */
export function dialog(title, build) {
  const node = el("dialog", { "aria-label": title, close: () => node.remove() });
  document.body.append(
    fill(
      node,
      h("h2", title),
      build(() => node.close()),
    ),
  );
  node.showModal();
}
