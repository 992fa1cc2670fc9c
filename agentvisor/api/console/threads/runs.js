// A thread's runs: what began each, who answered what, and why each attempt ended.

import { h } from "../lib/dom.js";
import { when, duration } from "../lib/format.js";
import { CAUSES, VERDICTS, by } from "../inbox/wording.js";
import { textView, valueView } from "../widgets/value.js";
import { badge, disclosure, empty, note } from "../widgets/widgets.js";

export const RUN_STATUSES = {
  pending: ["Queued", "plain"],
  running: ["Running", "busy"],
  success: ["Finished", "good"],
  error: ["Failed", "bad"],
  timeout: ["Timed out", "bad"],
  interrupted: ["Cancelled", "plain"],
};
/** The endings that need more than their reason. */
const KINDS = {
  crash: ["Crashed", "bad"],
  infrastructure: ["Lost contact", "bad"],
  not_started: ["Never began", "plain"],
  handoff: ["Handed off", "plain"],
  deadline: ["Cut by the deadline", "bad"],
  timeout: ["Timed out", "bad"],
  agent_error: ["Raised", "bad"],
  cancelled: ["Cancelled", "plain"],
  conflict: ["Met another writer", "bad"],
  damage: ["Met damage", "bad"],
};

export const isUnderWay = (run) => run.status === "pending" || run.status === "running";

/** `cancelButton` gives the button for a run that is under way. */
export function runsView(runs, cancelButton) {
  if (!runs.length)
    return empty("No runs", "A thread that your own process writes has only checkpoints.");
  const questions = new Map(
    runs.flatMap((run) =>
      run.asked.map(({ id, value }) => [id, { value, headline: run.headlines[id] }]),
    ),
  );
  return h(
    "ol.runs",
    runs.map((run) => runView(run, questions, cancelButton)),
  );
}

function runView(run, questions, cancelButton) {
  const hasPaused = run.status === "success" && run.attempts.at(-1)?.kind === "paused";
  const { input, command } = run.kwargs;
  const given = run.answered ? null : (input ?? command);
  return h(
    "li.stack",
    h(
      "header",
      h("span", h("strong", cause(run)), by(run.created_by)),
      badge(...(hasPaused ? ["Paused", "warn"] : RUN_STATUSES[run.status])),
      run.status === "pending" && cancelButton(run),
      when(run.created_at),
    ),
    Object.entries(run.answered?.answers ?? {}).map(([id, answer]) =>
      exchange(questions.get(id), answer, run.answered.used[id]),
    ),
    run.answered?.votes?.map((vote) =>
      h("p.muted", `Vote${by(vote.by)}`, vote.note && [": ", textView(vote.note)]),
    ),
    given != null && disclosure("Input", () => valueView(given)),
    run.attempts.length > 0 && h("ol.attempts", run.attempts.map(attemptView)),
    run.error && !run.attempts.at(-1).error && note("bad", run.error.message),
    run.blocked_types.length > 0 &&
      note("warn", `Loaded as plain data: ${run.blocked_types.join(", ")}`),
  );
}

function cause({ answered, verdicts, kwargs }) {
  if (answered?.cause) return CAUSES[answered.cause];
  if (answered) {
    const [first, ...others] = new Set(Object.values(verdicts));
    return (!others.length && VERDICTS[first]) || VERDICTS.answered;
  }
  if (kwargs.checkpoint_id) return "Branch run";
  return kwargs.input == null ? "Resumed" : "Started";
}

function exchange(question, answer, isUsed) {
  const asked = question && disclosure(question.headline, () => valueView(question.value));
  const unused = isUsed === false && note("warn", "This answer was not used.");
  return h("blockquote.stack", asked, valueView(answer), unused);
}

function attemptView({ number, kind, reason, started_at, ended_at, error }) {
  const [label, tone] = KINDS[kind] ?? [];
  const took = started_at && duration(new Date(ended_at) - new Date(started_at));
  const raised = error && [
    h("p", h("code", error.error), " ", textView(error.message)),
    error.traceback && disclosure("Traceback", () => h("pre", error.traceback)),
  ];
  return h(
    "li",
    h("small", `Attempt ${number}`),
    h("div", h("p", label && [h(`span.${tone}`, label), " "], h("span.muted", reason)), raised),
    h("small", took),
  );
}
