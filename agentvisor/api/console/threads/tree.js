// A thread's checkpoints, a page at a time, drawn as a tree.

import { el, h, redraw, svg } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { layOut } from "./lanes.js";
import { CAUSES, VERDICTS, by } from "../inbox/wording.js";
import { action, messageArea } from "../widgets/widgets.js";

const PAGE = 40;
const ROW = 44; // as in thread.css
const LANE = 14;
const SOURCES = new Map([
  ["input", "Input"],
  ["update", "Edited"],
  ["fork", "Branched"],
  ["answer", "Answered"],
]);

export function stepName({ metadata, nodes, tasks, written }) {
  if (SOURCES.has(metadata.source)) return SOURCES.get(metadata.source);
  const times = (name) => nodes.filter((each) => each === name).length;
  const label = (name) => (times(name) > 1 ? `${name} ×${times(name)}` : name);
  const names = [...new Set(nodes)].map((name) => (name === "__start__" ? "Start" : label(name)));
  if (tasks > nodes.length) names.push(count(tasks - nodes.length, "task"));
  return names.join(", ") || metadata.step_name || ["Saved", ...written].join(" ");
}

export class Tree {
  node = h("div.tree");
  /** Newest first, so the first is the head. */
  steps = [];
  #hasOlder = false;
  #api;
  #onGrown;

  constructor(api, onGrown) {
    this.#api = api;
    this.#onGrown = onGrown;
  }

  find = (id) => this.steps.find((step) => step.checkpoint_id === id);

  /** Read the newest page again. Older ones are kept if they join up with it. */
  async refresh() {
    const newest = await this.#api.checkpoints({ limit: PAGE });
    const joint =
      newest.length === PAGE ? this.steps.indexOf(this.find(newest.at(-1).checkpoint_id)) : -1;
    if (joint < 0) this.#hasOlder = newest.length === PAGE;
    this.steps = joint < 0 ? newest : [...newest, ...this.steps.slice(joint + 1)];
  }

  /** Load older pages until this checkpoint is among them, if it is kept. */
  async reach(id) {
    while (!this.find(id) && this.#hasOlder) await this.#loadOlder();
  }

  async #loadOlder() {
    const before = this.steps.at(-1).checkpoint_id;
    const limit = Math.min(this.steps.length, 1000);
    const older = await this.#api.checkpoints({ limit, before });
    if (this.steps.at(-1)?.checkpoint_id !== before) return; // the thread has run on meanwhile
    this.steps = [...this.steps, ...older];
    this.#hasOlder = older.length === limit;
    this.#onGrown();
  }

  /** `linkTo` gives a checkpoint's place. */
  draw(selected, runs, linkTo) {
    const answers = answersByStep(this.steps, runs);
    const ids = this.steps.map((step) => step.checkpoint_id);
    redraw(this.node, [ids, selected, [...answers], this.#hasOlder, linkTo("")], () => {
      if (!ids.length) return h("p.muted", "Nothing is saved yet.");
      const rows = layOut(this.steps);
      const lanes = 1 + rows.reduce((most, { lane }) => Math.max(most, lane), 0);
      const item = (row, at) => {
        const id = ids[at];
        const attributes = {
          href: linkTo(id),
          "data-key": id,
          "data-item": true,
          "aria-current": id === selected && "true",
        };
        const link = el(
          row.isCurrent ? "a" : "a.abandoned",
          attributes,
          graph(row, lanes),
          caption(row, at === 0, answers.get(id)),
        );
        return h("li", link);
      };
      const messages = messageArea();
      const hasOlder = this.#hasOlder && this.steps.at(-1).parent_checkpoint_id !== null;
      return [
        h("ol", rows.map(item)),
        hasOlder && action("quiet", "Show older", messages, () => this.#loadOlder()),
        messages,
      ];
    });
  }
}

/** An answer belongs to the first checkpoint of the run that carried it. */
function answersByStep(steps, runs) {
  const firstOfRun = new Map(
    steps.map((step) => [step.run_id ?? step.metadata.run_id, step.checkpoint_id]),
  );
  const said = ({ answered, verdicts }) =>
    CAUSES[answered.cause] ??
    (VERDICTS[Object.values(verdicts)[0]] ?? VERDICTS.answered) + by(answered.by);
  const answering = runs.filter((run) => run.answered && firstOfRun.has(run.run_id));
  return new Map(answering.map((run) => [firstOfRun.get(run.run_id), said(run)]));
}

function caption({ step, isCurrent, join }, isHead, answer) {
  const mark = isHead ? "head" : !isCurrent && !join.length && "abandoned";
  return [
    h(
      "span.caption",
      h("span", h("strong", stepName(step)), mark && h(`span.mark.${mark}`, mark)),
      h(
        "small",
        answer ? h("em", answer) : step.written.length > 0 && `wrote ${step.written.join(", ")}`,
      ),
    ),
    h("small.number", step.metadata.step),
  ];
}

function graph({ lane, join, pass, continues, isCurrent, currentLane }, lanes) {
  const x = (each) => LANE * (each + 0.5);
  const middle = ROW / 2;
  const line = (along, d) => svg("path", { d, class: along === currentLane && "current" });
  return svg(
    "svg",
    { width: LANE * lanes, height: ROW, "aria-hidden": "true" },
    ...pass.map((each) => line(each, `M${x(each)} 0V${ROW}`)),
    ...join.map((each) => line(each, `M${x(each)} 0Q${x(each)} ${middle} ${x(lane)} ${middle}`)),
    ...(continues ? [line(lane, `M${x(lane)} ${middle}V${ROW}`)] : []),
    svg("circle", { cx: x(lane), cy: middle, r: 4, class: isCurrent && "current" }),
  );
}
