// What the pages of records share: a heading with filters, and a table that folds on a phone.

import { el, fill, h } from "../lib/dom.js";
import { link } from "../lib/links.js";
import { keepLive } from "../lib/live.js";

/** `load` returns the milliseconds until it is to be called again. Returns the way to call it now. */
export function listingPage(main, signal, title, controls, content, load) {
  const results = h("div");
  fill(main, h("div.page.stack", h("header.title", h("h1", title)), controls, results));
  document.title = `${title} · AgentVisor`;
  return keepLive(results, content, load, signal);
}

/** Each of `inputs` is `[name, label, type]`. Their values go in the address, beside those `kept`. */
export function filterForm(section, options, inputs, { kept, more } = {}) {
  function submit(event) {
    event.preventDefault();
    location.hash = link(section, { ...kept, ...Object.fromEntries(new FormData(event.target)) });
  }
  const input = ([name, label, type = "search"]) =>
    h("label.field", h("span.label", label), el("input", { name, type, value: options[name] }));
  return el(
    "form.filters",
    { submit },
    inputs.map(input),
    h("footer", h("button", "Filter"), more),
  );
}

export function table(headers, rows) {
  const cell = (content, at) => el("td", { "data-label": headers[at] }, content);
  return h(
    "table.card.records",
    h(
      "thead",
      h(
        "tr",
        headers.map((header) => h("th", header)),
      ),
    ),
    h(
      "tbody",
      rows.map((cells) => h("tr", cells.map(cell))),
    ),
  );
}

/** `next` is the next page's offset, if there may be one. */
export const paging = (section, options, next) =>
  h(
    "footer.paging",
    options.offset && el("a", { href: link(section, { ...options, offset: null }) }, "First page"),
    next && el("a", { href: link(section, { ...options, offset: next }) }, "Next page"),
  );
