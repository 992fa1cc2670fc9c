// Threads, by status and metadata, the latest to have moved first.

import { countThreads, searchThreads } from "../lib/api.js";
import { el, h, redraw } from "../lib/dom.js";
import { filterFor, textOf } from "./filter.js";
import { when, clipped, number } from "../lib/format.js";
import { threadLink, threadsLink } from "../lib/links.js";
import { keepLive } from "../lib/live.js";
import { waitView } from "./waits.js";
import { THREAD_STATUSES, empty, note, statusBadge, tags } from "../widgets/widgets.js";

const PAGE = 25;

export function threadsPage(main, signal) {
  let options, meant;
  const box = el("input", {
    type: "search",
    placeholder: "agent=refund team=billing, or a thread's id",
    "aria-label": "Filter by metadata or id",
    spellcheck: "false",
    search: () => box.value || form.requestSubmit(), // its own button has cleared it
  });
  const form = el("form", { role: "search", submit }, box);
  const [statuses, table, results] = [
    el("nav.tabs", { "aria-label": "Status" }),
    h("div"),
    h("div"),
  ];
  main.replaceChildren(
    h("div.page", h("header.title", h("h1", "Threads"), form), statuses, results),
  );
  document.title = "Threads · AgentVisor";

  function submit(event) {
    event.preventDefault();
    location.hash = threadsLink({ status: options.status, q: box.value.trim() });
  }

  async function load() {
    const asked = options;
    if (!meant || meant.q !== asked.q || meant.ids) {
      meant = { q: asked.q, ...(await filterFor(asked.q, countThreads)) };
    }
    const { metadata, ids, others = [] } = meant;
    const filter = { metadata, ids };
    const counts = await countByStatus(filter);
    const offset = Math.max(0, Number.parseInt(asked.offset) || 0);
    const page = await searchThreads({ ...filter, status: asked.status, limit: PAGE, offset });
    redraw(statuses, [counts, asked], () => statusTabs(counts, asked));
    redraw(table, [page, asked], () => [others.map(otherReading), listing(page, offset, asked)]);
  }

  let refresh;
  return (given) => {
    options = given;
    box.value = options.q ?? "";
    if (refresh) refresh();
    else refresh = keepLive(results, table, load, signal);
  };
}

function countByStatus(filter) {
  const counted = Object.keys(THREAD_STATUSES).map(async (status) => [
    status,
    await countThreads({ ...filter, status }),
  ]);
  return Promise.all(counted);
}

function otherReading(metadata) {
  const q = textOf(metadata);
  return note("plain", "Other threads match as ", el("a", { href: threadsLink({ q }) }, q));
}

function statusTabs(counts, { status: current, q }) {
  const all = [undefined, counts.reduce((sum, [, found]) => sum + found, 0)];
  return [all, ...counts].map(([status, found]) => {
    const label = status ? THREAD_STATUSES[status][0] : "All";
    const attributes = {
      href: threadsLink({ status, q }),
      "data-key": label,
      "aria-current": status === current && "page",
    };
    return el("a", attributes, label, " ", h("small", number(found)));
  });
}

function listing({ threads, total }, offset, options) {
  if (!total) {
    return options.q || options.status
      ? empty(
          "No thread matches",
          "An id must be whole, and a value exact. A thread that has been archived is found only by its id. ",
          el("a", { href: threadsLink() }, "Show every thread"),
        )
      : empty(
          "No threads yet",
          "Start one with ",
          h("code", "agentvisor run AGENT"),
          ", and it appears here.",
        );
  }
  const turn = (label, to) =>
    el("a", { href: threadsLink({ ...options, offset: to }), "data-key": label }, label);
  if (offset >= total) return empty("This page is past the end", turn("Go to the first", 0));
  return [
    h("ul.card.rows", threads.map(row)),
    h(
      "footer.paging",
      h(
        "span.muted",
        `${number(offset + 1)}–${number(Math.min(offset + PAGE, total))} of ${number(total)}`,
      ),
      offset > 0 && turn("Newer", Math.max(0, offset - PAGE)),
      offset + PAGE < total && turn("Older", offset + PAGE),
    ),
  ];
}

function row(thread) {
  const id = thread.thread_id;
  const why = thread.error
    ? `${thread.error.error}: ${thread.error.message}`
    : Object.values(thread.headlines)[0];
  return h(
    "li",
    statusBadge(thread),
    el("a.id", { href: threadLink(id), "data-key": id, "data-item": true }, id),
    h("span.agent", thread.metadata.graph_id),
    h("span.why", why ? h("span", clipped(why, 160)) : thread.waits.map(waitView), tags(thread)),
    when(thread.updated_at),
  );
}
