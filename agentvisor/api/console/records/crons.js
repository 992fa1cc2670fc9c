// Crons: when each runs next, and what became of its last run.

import { listAssistants, listCrons, patchCron, threadApi } from "../lib/api.js";
import { el, h, redraw } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { threadLink } from "../lib/links.js";
import { listingPage, paging, table } from "./listing.js";
import { unlessHidden } from "../inbox/outcome.js";
import { RUN_STATUSES } from "../threads/runs.js";
import { action, badge, empty, messageArea } from "../widgets/widgets.js";

const PAGE = 25;
const POLL = 10_000;

export function cronsPage(main, signal, { options }) {
  const offset = Math.max(0, Number.parseInt(options.offset) || 0);
  const [content, messages] = [h("div"), messageArea()];
  let assistants;

  async function load() {
    assistants ??= (await listAssistants().catch(unlessHidden)) ?? [];
    const crons = await listCrons({
      limit: PAGE,
      offset,
      sort_by: "created_at",
      sort_order: "asc",
    });
    const rows = await Promise.all(
      crons.map(async ({ now, ...cron }) => ({ ...cron, status: await statusOf(cron.last_run) })),
    );
    redraw(content, rows, () => [
      rows.length
        ? table(["Agent", "Schedule", "Next run", "Last run", ""], rows.map(cells))
        : empty("No crons", "Make one with ", h("code", "POST /runs/crons"), "."),
      paging("crons", options, rows.length === PAGE && offset + PAGE),
    ]);
    return POLL;
  }

  function cells({
    cron_id,
    assistant_id,
    schedule,
    timezone,
    enabled,
    next_run_date,
    last_run,
    status,
  }) {
    const toggle = () => patchCron(cron_id, { enabled: !enabled }).then(refresh);
    return [
      assistants.find((each) => each.assistant_id === assistant_id)?.name ?? assistant_id,
      [h("code", schedule), " ", h("small", timezone ?? "UTC")],
      !enabled ? badge("Off", "plain") : next_run_date ? when(next_run_date) : "It has ended",
      last_run ? lastRunView(last_run, status) : "None yet",
      action("small", enabled ? "Turn off" : "Turn on", messages, toggle, {
        "data-key": cron_id,
        "data-item": true,
      }),
    ];
  }

  const refresh = listingPage(main, signal, "Crons", messages, content, load);
}

async function statusOf(last) {
  if (!last?.run_id) return last?.status;
  return (await threadApi(last.thread_id).run(last.run_id).catch(unlessHidden))?.status;
}

const lastRunView = ({ due_at, thread_id, skipped }, status) =>
  h(
    "div.about",
    status && badge(...RUN_STATUSES[status]),
    skipped && badge("Skipped", "warn"),
    status && thread_id ? el("a", { href: threadLink(thread_id) }, when(due_at)) : when(due_at),
    skipped && h("small", skipped),
  );
