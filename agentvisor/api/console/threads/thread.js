// One thread: its open questions, its tree of checkpoints, and its runs.
//
// It opens from the outline, so it takes as long on any thread. The inspector reads states on demand.

import { repeatable, threadApi } from "../lib/api.js";
import { el, fill, h, redraw } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { Inspector } from "./inspector.js";
import { threadLink, threadsLink } from "../lib/links.js";
import { keepLive } from "../lib/live.js";
import { QuestionList } from "../inbox/questions.js";
import { isUnderWay, runsView } from "./runs.js";
import { offerBranch } from "./branching.js";
import { confirmCancel } from "./cancelling.js";
import { offerEvent, waitView } from "./waits.js";
import { headOf, workView } from "./work.js";
import { Tree, stepName } from "./tree.js";
import { textView } from "../widgets/value.js";
import { action, button, messageArea, note, statusBadge, tags } from "../widgets/widgets.js";

const TABS = {
  runs: "Runs",
  change: "Change",
  conversation: "Conversation",
  state: "State",
  storage: "Storage",
};
const OF_A_CHECKPOINT = ["change", "conversation", "state"];
const RUNS = 20;
const WHILE_RUNNING = 1000;

export function threadPage(main, signal, { id }) {
  const api = threadApi(id);
  let [thread, runs, runsWanted, tab, at] = [null, [], RUNS];
  let [isStale, work, answerable] = [true, null, []];
  const once = repeatable();
  const tree = new Tree(api, draw);
  const inspector = new Inspector(api);
  const questions = new QuestionList();
  const pending = el("section.card.pending.stack", { "aria-label": "Pending work" });
  const [heading, messages, subject, runList, pane] = [
    h("div.stack"),
    messageArea(),
    h("div.subject"),
    h("div"),
    h("div.pane"),
  ];
  const tabs = el("nav.tabs", { "aria-label": "Details" });
  const details = h("section.card.details", tabs, subject, pane);
  const history = el(
    "section.card.history",
    { "aria-label": "Checkpoints" },
    h("header", h("h2", "Checkpoints")),
    tree.node,
  );
  const content = h(
    "div.page.stack",
    heading,
    messages,
    questions.node,
    pending,
    h("div.columns", history, details),
  );
  document.title = `${id} · AgentVisor`;

  function reload() {
    isStale = true;
    refresh();
  }

  async function load() {
    const askedAt = performance.now();
    const latest = await api.read();
    const hasMoved = latest.updated_at !== thread?.updated_at || latest.status !== thread?.status;
    if (hasMoved || isStale || latest.status === "busy" || runs.some(isUnderWay)) {
      isStale = false;
      // Opening an idle thread reads no state. Another's can fail, if its agent does not load.
      const working = latest.status !== "idle" && api.work().catch(() => null);
      [runs, work] = await Promise.all([api.runs(runsWanted), working, tree.refresh()]);
    }
    const open = questions.cards.length - questions.closed;
    const listed = open || Object.keys(latest.headlines).length ? await api.questions() : [];
    answerable = listed.filter(({ held }) => !held);
    thread = latest;
    if (answerable.length > open) questions.clearClosed(askedAt);
    await questions.show(listed, askedAt);
    if (at) await tree.reach(at);
    draw();
    return thread.status === "busy" ? WHILE_RUNNING : undefined;
  }

  function draw() {
    if (!thread) return;
    const selected = at ?? tree.steps[0]?.checkpoint_id;
    const isOfCheckpoint = OF_A_CHECKPOINT.includes(tab);
    const running = runs.find((run) => run.status === "running");
    redraw(heading, [thread, running?.run_id, running?.phase, work && headOf(work)], () =>
      headingView(running),
    );
    redraw(pending, [thread, work, answerable.length], pendingView);
    tree.draw(isOfCheckpoint && selected, runs, (each) =>
      threadLink(id, { at: each, tab: isOfCheckpoint ? tab : "change" }),
    );
    redraw(tabs, [tab, at], () => Object.entries(TABS).map(tabLink));
    redraw(
      subject,
      [isOfCheckpoint && selected, at, tab, thread.status, Boolean(tree.find(selected))],
      () => isOfCheckpoint && selected && subjectView(selected),
    );
    if (tab === "runs") redraw(runList, [runs, runsWanted], runListView);
    else
      inspector.show(
        tab,
        isOfCheckpoint ? selected : `${thread.updated_at} ${tree.steps[0]?.checkpoint_id}`,
        !at,
      );
    const shown = tab === "runs" ? runList : inspector.node;
    if (shown.parentNode !== pane) fill(pane, shown);
  }

  function headingView(running) {
    const agent = thread.metadata.graph_id;
    const isWaiting = Object.keys(thread.headlines).length + thread.waits.length > 0;
    const mayResume = thread.status === "error" || (thread.status === "interrupted" && !isWaiting);
    const head = work ? headOf(work) : tree.steps[0]?.checkpoint_id;
    const resume = action("primary", "Resume", messages, () => resumeFrom({ expected_head: head }));
    const facts = [
      agent && el("a", { href: threadsLink({ q: `agent=${JSON.stringify(agent)}` }) }, agent),
      h("span", "updated ", when(thread.updated_at)),
      tags(thread),
    ];
    return [
      h(
        "header.title",
        h("div", h("div.name", h("h1", id), statusBadge(thread)), h("p.about.muted", facts)),
        mayResume && resume,
        running && cancelButton(running),
      ),
      thread.error &&
        note("bad", h("strong", thread.error.error), " ", textView(thread.error.message)),
    ];
  }

  async function resumeFrom(seen) {
    try {
      await once(seen, (key) => api.resume(seen, key));
    } catch (error) {
      if (error.status !== 409) throw error;
      throw new Error("The thread had moved on from what you saw, so this resumed nothing");
    } finally {
      reload();
    }
  }

  function pendingView() {
    const isOthers = ([id]) => !answerable.some((question) => question.interrupt_id === id);
    const sending = (wait) =>
      wait.event &&
      button("small", "Send the event…", () => offerEvent(api, wait, reload), {
        "data-key": wait.id,
      });
    return [
      Object.entries(thread.headlines)
        .filter(isOthers)
        .map(([, text]) => h("p", h("strong", "Waits for others to answer: "), text)),
      thread.waits.map((wait) => h("div.spread", waitView(wait), sending(wait))),
      work?.tasks?.length > 0 &&
        h("div", h("h2", thread.status === "busy" ? "Running" : "Runs next"), workView(work)),
    ];
  }

  const cancelButton = (run) =>
    button(
      "danger",
      run.phase === "stopping" ? "Cancelling…" : "Cancel run",
      () => confirmCancel(api, run, reload),
      {
        "data-key": run.run_id,
        disabled: run.phase === "stopping",
      },
    );

  const tabLink = ([name, label], index) =>
    el(
      "a",
      {
        href: threadLink(id, { at, tab: name }),
        "data-key": name,
        "data-follow": index + 1,
        "aria-current": name === tab && "page",
      },
      label,
    );

  function subjectView(selected) {
    const step = tree.find(selected);
    const title = step ? stepName(step) : "an older checkpoint";
    const toHead = () => {
      location.hash = threadLink(id, { tab });
      reload();
    };
    async function branch() {
      const seen = { head: tree.steps[0].checkpoint_id, agent: thread.metadata.graph_id };
      const from = {
        checkpoint: selected,
        title: step ? `“${title}”` : title,
        state: await inspector.state(selected),
      };
      await offerBranch(api, { ...seen, ...from }, toHead);
    }
    const isBusy = thread.status === "busy";
    return [
      h("div", h("strong", step ? title : "Checkpoint"), h("small.id", selected)),
      at && el("a", { href: threadLink(id, { tab }) }, "Follow the head"),
      action("", "Edit and branch…", messages, branch, {
        "data-follow": "b",
        disabled: isBusy,
        title: isBusy && "The thread is running",
      }),
    ];
  }

  function runListView() {
    const more = () => {
      runsWanted += RUNS;
      reload();
    };
    return [
      runsView(runs, cancelButton),
      runs.length === runsWanted && button("quiet", "Show older runs", more),
    ];
  }

  const refresh = keepLive(main, content, load, signal);
  questions.node.addEventListener("answered", reload);
  return (options) => {
    tab = Object.hasOwn(TABS, options.tab) ? options.tab : "runs";
    at = options.at;
    draw();
    if (thread && at) details.scrollIntoView({ block: "nearest" });
  };
}
