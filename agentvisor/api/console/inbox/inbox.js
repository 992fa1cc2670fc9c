// The inbox: open questions, oldest first, and beside them whatever else has stopped.

import { countThreads, searchThreads, threadApi } from "../lib/api.js";
import { el, h, redraw } from "../lib/dom.js";
import { ago, clipped, count, number } from "../lib/format.js";
import { threadLink, threadsLink } from "../lib/links.js";
import { keepLive } from "../lib/live.js";
import { questionsOf } from "./question.js";
import { QuestionList } from "./questions.js";
import { action, button, empty, messageArea } from "../widgets/widgets.js";

const PAGE = 25;
const MOST_PAGES = 8;
const BESIDE = 5;

export function inboxPage(main, signal) {
  let pages = 1;
  const questions = new QuestionList({ showsThread: true, onAnswered: () => refresh() });
  const [heading, below, beside] = [h("header.title"), h("div.below"), h("aside.stack")];
  const content = h("div.page.inbox", heading, h("div", questions.node, below), beside);

  async function load() {
    const askedAt = performance.now();
    const [paused, failed, running] = await Promise.all([
      pausedThreads(pages),
      searchThreads({ status: "error", limit: BESIDE }),
      countThreads({ status: "busy" }),
    ]);
    await questions.show(paused.asking, askedAt);
    if (signal.aborted) return;
    const { open, closed } = questions;
    document.title = `${open ? `(${open}) ` : ""}Inbox · AgentVisor`;
    redraw(heading, { open, closed, unread: paused.unread, running }, drawHeading);
    redraw(below, { isEmpty: open + closed === 0, unread: paused.unread }, drawBelow);
    const waiting = { threads: paused.silent.slice(0, BESIDE), total: paused.silent.length };
    redraw(beside, [failed, waiting], () => [
      stopped("Failed", "error", failed, refresh),
      waiting.total > 0 && stopped("Paused with no question", "interrupted", waiting, refresh),
    ]);
  }

  function drawHeading({ open, closed, unread, running }) {
    const clear = button("quiet", "Clear answered", () => {
      questions.clearClosed();
      main.focus();
      refresh();
    });
    const facts = [
      open ? `${unread ? "The oldest " : ""}${count(open, "open question")}` : "No open questions",
      " · ",
      el("a", { href: threadsLink({ status: "busy" }) }, `${number(running)} running`),
    ];
    return [h("div", h("h1", "Inbox"), h("p.muted", facts)), closed > 0 && clear];
  }

  function drawBelow({ isEmpty, unread }) {
    if (!unread) {
      return (
        isEmpty &&
        empty("Nothing needs an answer", "When an agent pauses to ask, its question appears here.")
      );
    }
    const more = () => {
      pages += 1;
      refresh();
    };
    return button("", `Show more (${count(unread, "paused thread")} left)`, more, {
      "data-key": "more",
    });
  }

  const refresh = keepLive(main, content, load, signal);
}

/** A thread at a breakpoint is paused too, so it may take several pages to find the questions. */
async function pausedThreads(pages) {
  const found = { asking: [], silent: [], unread: Infinity };
  for (let page = 0; page < pages * MOST_PAGES; page++) {
    const query = { status: "interrupted", sort_order: "asc", limit: PAGE, offset: page * PAGE };
    const { threads, total } = await searchThreads(query);
    for (const thread of threads)
      (questionsOf(thread).length ? found.asking : found.silent).push(thread);
    found.unread = Math.max(0, total - (page + 1) * PAGE);
    if (!found.unread || found.asking.length >= pages * PAGE) break;
  }
  return found;
}

function stopped(title, status, { threads, total }, refresh) {
  function row(thread) {
    const id = thread.thread_id;
    const messages = messageArea();
    const resume = () => threadApi(id).resume().then(refresh);
    return h(
      "li",
      h(
        "div.spread",
        el("a.id", { href: threadLink(id), "data-key": id }, id),
        ago(thread.updated_at),
      ),
      thread.error && h("p.cause", clipped(`${thread.error.error}: ${thread.error.message}`, 140)),
      h(
        "div.spread",
        h("small", thread.metadata.graph_id),
        action("small", "Resume", messages, resume, { "data-key": `resume ${id}` }),
      ),
      messages,
    );
  }
  const all =
    total > threads.length && el("a", { href: threadsLink({ status }) }, `All ${number(total)}`);
  return el(
    "section.card.stopped",
    { "aria-label": title },
    h("header", h("h2", title), all),
    threads.length ? h("ul", threads.map(row)) : h("p.muted", "Nothing has failed."),
  );
}
