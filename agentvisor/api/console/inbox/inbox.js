// The inbox: a page of the open questions that this person may answer, oldest first.

import { countThreads, listAssistants, listQuestions } from "../lib/api.js";
import { el, h, redraw } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { link, threadsLink } from "../lib/links.js";
import { keepLive } from "../lib/live.js";
import { unlessHidden } from "./outcome.js";
import { QuestionList } from "./questions.js";
import { selectionBar } from "./selection.js";
import { button, empty } from "../widgets/widgets.js";

const PAGE = 50;
const POLLS_FOR_EACH_COUNT = 10;

export function inboxPage(main, signal, { id: thread_id, options: { agent, offset } }) {
  let [polls, failed, listed] = [0, 0, null];
  const questions = new QuestionList();
  const [facts, below] = [h("p.muted.facts"), h("div.below")];
  const agents = el("select", {
    "aria-label": "Agent",
    change: () => (location.hash = link("approvals", { agent: agents.value })),
  });
  const clear = button("quiet", "Clear answered", () => {
    questions.clearClosed();
    main.focus();
    draw();
  });
  const heading = h(
    "header.title",
    h("div", h("h1", "Inbox"), facts),
    h("div.spread", agents, clear),
  );
  const content = h("div.page.inbox", heading, questions.node, below, selectionBar(questions));
  const names = new Set(agent && [agent]);

  /** After the first, a poll is one request. */
  async function load() {
    const isCount = polls++ % POLLS_FOR_EACH_COUNT === 0;
    await Promise.all([
      isCount && countFailed(),
      (!isCount || !listed) && loadQuestions(),
      !listed && loadAgents(),
    ]);
    draw();
  }

  async function loadQuestions() {
    const askedAt = performance.now();
    const page = await listQuestions({ thread_id, graph_id: agent, offset, limit: PAGE });
    if (signal.aborted) return;
    await questions.show(page.items, askedAt, Boolean(page.next));
    for (const { graph_id } of page.items) names.add(graph_id);
    listed = page;
  }

  async function countFailed() {
    failed = await countThreads({ status: "error" }).catch(unlessHidden);
  }

  async function loadAgents() {
    // A convenience, which the questions must not depend on.
    for (const { graph_id } of await listAssistants().catch(() => [])) names.add(graph_id);
  }

  function draw() {
    if (signal.aborted || !listed) return;
    const [closed, { next }] = [questions.closed, listed];
    const open = questions.cards.length - closed;
    const isPart = Boolean(next || offset);
    document.title = `${open ? `(${open}${isPart ? "+" : ""}) ` : ""}Inbox · AgentVisor`;
    clear.disabled = !closed;
    redraw(agents, [...names].filter(Boolean).sort(), (all) => [
      el("option", { value: "" }, "Every agent"),
      all.map((name) => el("option", { value: name, selected: name === agent }, name)),
    ]);
    redraw(facts, [open, isPart, failed], () => [
      open ? count(open, "open question") : "No open questions",
      isPart && " on this page",
      failed > 0 && [
        " · ",
        el("a", { href: threadsLink({ status: "error" }) }, `${number(failed)} failed`),
      ],
    ]);
    redraw(below, [open + closed === 0, next], ([isEmpty]) => [
      isEmpty &&
        !next &&
        empty(
          "Nothing needs your answer",
          "When an agent asks something that you may answer, it appears here.",
        ),
      h(
        "footer.paging",
        thread_id && el("a", { href: link("approvals") }, "Every thread's questions"),
        offset && el("a", { href: link("approvals", { agent }) }, "First page"),
        next &&
          el(
            "a",
            { href: link("approvals", { agent, offset: next }), "data-key": "next" },
            "Next page",
          ),
      ),
    ]);
  }

  questions.node.addEventListener("change", draw);
  keepLive(main, content, load, signal);
}
