// The audit trail: who asked and who decided, oldest first.

import { listAudit } from "../lib/api.js";
import { el, h, redraw } from "../lib/dom.js";
import { exactly } from "../lib/format.js";
import { threadLink } from "../lib/links.js";
import { filterForm, listingPage, paging, table } from "./listing.js";
import { SELDOM } from "../lib/live.js";
import { action, empty, messageArea } from "../widgets/widgets.js";

const PAGE = 100;
const LARGEST_PAGE = 20_000;
const FILTERS = [
  ["from", "From", "date"],
  ["to", "To", "date"],
  ["by", "Person"],
  ["thread_id", "Thread"],
];

export function auditPage(main, signal, { options }) {
  const { by, thread_id, offset } = options;
  const wanted = {
    by,
    thread_id,
    since: midnight(options.from, 0),
    until: midnight(options.to, 1),
  };
  const isFiltered = Object.values(wanted).some(Boolean);
  const [content, messages] = [h("div"), messageArea()];
  const more = action("", "Download CSV", messages, () => download(wanted));

  async function load() {
    redraw(content, await listAudit({ ...wanted, offset, limit: PAGE }), ({ items, next }) => [
      items.length
        ? table(["Time", "Event", "Verdict", "Person", "Thread", "Question"], items.map(cells))
        : empty(
            next ? "Nothing on this page" : isFiltered ? "Nothing matches" : "Nothing is recorded",
            "Questions, votes, answers and overrides appear here.",
          ),
      paging("audit", options, next),
    ]);
    return SELDOM;
  }

  const controls = [filterForm("audit", options, FILTERS, { more }), messages];
  listingPage(main, signal, "Audit trail", controls, content, load);
}

const cells = ({ at, event, verdict, by, thread_id, interrupt_id }) => [
  exactly(at),
  event,
  verdict,
  by,
  el("a.id", { href: threadLink(thread_id), "data-item": true }, thread_id),
  el("code", { title: interrupt_id }, interrupt_id?.slice(0, 8)),
];

/** In the person's own time zone, so many days after that day begins. */
function midnight(day, later) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.toJSON();
}

async function download(wanted) {
  const parts = ["\ufeff"]; // the API's own byte order mark is dropped as its text is read
  let offset;
  do {
    const { items, next } = await listAudit({
      ...wanted,
      offset,
      limit: LARGEST_PAGE,
      format: "csv",
    });
    parts.push(items);
    offset = next;
  } while (offset);
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  el("a", { href, download: "audit.csv" }).click();
  URL.revokeObjectURL(href);
}
