// The store: its namespaces as a tree to walk, and a search of the items under one.

import { ApiError, listNamespaces, searchItems } from "../lib/api.js";
import { el, h, redraw } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { parse } from "../lib/json.js";
import { link } from "../lib/links.js";
import { filterForm, listingPage, paging, table } from "./listing.js";
import { SELDOM } from "../lib/live.js";
import { valueView } from "../widgets/value.js";
import { empty, note } from "../widgets/widgets.js";

const PAGE = 25;
const NAMESPACES = 200;
const FILTERS = [
  ["query", "Search by meaning, if the store has an index"],
  ["filter", "Filter, as JSON"],
];

export function storePage(main, signal, { options }) {
  const prefix = options.in ? options.in.split(".") : []; // a label holds no period
  const offset = Math.max(0, Number.parseInt(options.offset) || 0);
  const content = h("div.stack");

  async function load() {
    const filter = options.filter ? filterIn(options.filter) : undefined;
    const [{ namespaces }, { items }] = await Promise.all([
      listNamespaces({ prefix, max_depth: prefix.length + 1, limit: NAMESPACES }),
      searchItems({ namespace_prefix: prefix, query: options.query, filter, limit: PAGE, offset }),
    ]);
    const children = namespaces.filter((each) => each.length > prefix.length);
    redraw(content, [children, items], () => [
      el(
        "nav.about",
        { "aria-label": "Namespaces" },
        children.map((each) => el("a.tag", { href: placeOf(each) }, each.at(-1))),
        namespaces.length === NAMESPACES && h("small", `The first ${NAMESPACES}.`),
      ),
      options.query &&
        items.length > 0 &&
        items.every(({ score }) => score == null) &&
        note("warn", "These items have no index, so the search was not applied."),
      items.length
        ? table(["Namespace", "Key", "Value", "Updated"], items.map(cells))
        : empty("No items", "Agents keep what they remember across threads here."),
      paging("store", options, items.length === PAGE && offset + PAGE),
    ]);
    return SELDOM;
  }

  const crumb = (label, at) => [" / ", el("a", { href: placeOf(prefix.slice(0, at + 1)) }, label)];
  const controls = [
    h("p", el("a", { href: placeOf([]) }, "Everything"), prefix.map(crumb)),
    filterForm("store", options, FILTERS, { kept: { in: options.in } }),
  ];
  listingPage(main, signal, "Store", controls, content, load);
}

const placeOf = (namespace) => link("store", { in: namespace.join(".") });

const cells = ({ namespace, key, value, updated_at, score }) => [
  el("a", { href: placeOf(namespace), "data-item": true }, namespace.join(" / ")),
  [h("code", key), score != null && h("small", ` score ${score.toFixed(2)}`)],
  valueView(value, 1),
  when(updated_at),
];

function filterIn(text) {
  try {
    return parse(text);
  } catch {
    throw new ApiError(422, 'The filter is not JSON. Write it like {"topic": "tea"}');
  }
}
