// One thread: its open questions, its tree of checkpoints, and its runs.
//
// Opening it reads no state, so it takes as long on any thread. The inspector does, on demand.

import { threadApi } from "../lib/api.js";
import { el, fill, h, redraw } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { Inspector } from "./inspector.js";
import { threadLink, threadsLink } from "../lib/links.js";
import { keepLive } from "../lib/live.js";
import { questionsOf } from "../inbox/question.js";
import { QuestionList } from "../inbox/questions.js";
import { isUnderWay, runsView } from "./runs.js";
import { confirmCancel, offerBranch } from "./steering.js";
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

export function threadPage(main, signal, id) {
  const api = threadApi(id);
  let [thread, runs, runsWanted, tab, at] = [null, [], RUNS];
  let isStale = true;
  const tree = new Tree(api, draw);
  const inspector = new Inspector(api);
  const questions = new QuestionList({ showsThread: false, onAnswered: reload });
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
      [runs] = await Promise.all([api.runs(runsWanted), tree.refresh()]);
    }
    thread = latest;
    if (questionsOf(thread).length > questions.open) questions.clearClosed(askedAt);
    await questions.show([thread], askedAt);
    draw();
    return thread.status === "busy" ? WHILE_RUNNING : undefined;
  }

  function draw() {
    if (!thread) return;
    const selected = at ?? tree.steps[0]?.checkpoint_id;
    const isOfCheckpoint = OF_A_CHECKPOINT.includes(tab);
    const running = runs.find((run) => run.status === "running");
    redraw(heading, [thread, running?.run_id], () => headingView(running));
    tree.draw(isOfCheckpoint && selected, runs, (each) =>
      threadLink(id, { at: each, tab: isOfCheckpoint ? tab : "change" }),
    );
    redraw(tabs, [tab, at], () => Object.entries(TABS).map(tabLink));
    redraw(
      subject,
      [isOfCheckpoint && selected, at, tab, thread.status],
      () => isOfCheckpoint && selected && subjectView(selected),
    );
    if (tab === "runs") redraw(runList, [runs, runsWanted], runListView);
    else inspector.show(tab, isOfCheckpoint ? selected : thread.updated_at, !at);
    const shown = tab === "runs" ? runList : inspector.node;
    if (shown.parentNode !== pane) fill(pane, shown);
  }

  function headingView(running) {
    const agent = thread.metadata.graph_id;
    const mayResume =
      thread.status === "error" || (thread.status === "interrupted" && !questionsOf(thread).length);
    const resume = action("primary", "Resume", messages, () => api.resume().then(reload));
    const facts = [
      agent && el("a", { href: threadsLink({ q: `agent=${JSON.stringify(agent)}` }) }, agent),
      h("span", "updated ", ago(thread.updated_at)),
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

  const cancelButton = (run) =>
    button("danger", "Cancel run", () => confirmCancel(api, run, reload), {
      "data-key": run.run_id,
    });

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
    const branch = async () =>
      offerBranch(
        api,
        selected,
        step ? `“${title}”` : title,
        await inspector.state(selected),
        toHead,
      );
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
  return (options) => {
    tab = Object.hasOwn(TABS, options.tab) ? options.tab : "runs";
    at = options.at;
    draw();
    if (thread && at) details.scrollIntoView({ block: "nearest" });
  };
}
