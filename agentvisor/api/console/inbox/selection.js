// One decision for many like questions: those of one agent that offer the same plain answer.

import { el, fill, h } from "../lib/dom.js";
import { field } from "../widgets/fields.js";
import { count } from "../lib/format.js";
import { same } from "../lib/json.js";
import { button, dialog } from "../widgets/widgets.js";
import { answerView, questionView } from "./wording.js";

const AT_ONCE = 4;

const nameOf = ({ label }) => label.replace(/^(Approve|Reject) all$/, "$1");
const kindOf = ({ question, plainOffers }) => [
  question.graph_id,
  plainOffers.map(nameOf),
  question.form.calls.map(({ name }) => name),
];

/** The bar that appears while any of the list's cards is selected. */
export function selectionBar(list) {
  const node = el("footer.selection.card", {
    role: "region",
    "aria-label": "Selection",
    hidden: true,
  });

  function select(cards) {
    for (const card of list.cards) card.box.checked = cards.includes(card);
    draw();
  }

  function draw() {
    const chosen = list.cards.filter((card) => card.box.checked);
    node.hidden = !chosen.length;
    if (node.hidden) return;
    const alike = list.cards.filter((card) => same(kindOf(card), kindOf(chosen[0])));
    const decide = (offer, at) =>
      button("", `${nameOf(offer)}…`, () => confirm(chosen, at), { "data-key": at });
    fill(
      node,
      h("strong", `${chosen.length} selected`),
      chosen.every((card) => alike.includes(card))
        ? chosen[0].plainOffers.map(decide)
        : h("span.muted", "These are not alike, so they cannot be decided together."),
      button("quiet", `Select all ${alike.length} alike`, () => select(alike), {
        "data-key": "all",
      }),
      button("quiet", "Select none", () => select([])),
    );
  }

  list.node.addEventListener("change", draw);
  return node;
}

function confirm(cards, at) {
  const name = nameOf(cards[0].plainOffers[at]);
  const decisions = cards.map((card) => ({ card, answer: card.plainOffers[at].answer }));
  const note = field("Note", { type: "string" }, false);
  const row = ({ card: { question }, answer }) =>
    h(
      "li.stack",
      h("small.id", question.thread_id),
      questionView(question.form),
      answerView(question.form, answer),
    );

  // A thread takes one answer at a time.
  const byThread = [...Map.groupBy(decisions, ({ card }) => card.question.thread_id).values()];

  async function sendNext(comment) {
    for (let next; (next = byThread.shift());)
      for (const { card, answer } of next) await card.send(answer, comment);
  }

  dialog(`${name} ${count(cards.length, "question")}?`, (close) => {
    function sendAll() {
      close();
      cards[0].node.focus();
      for (let each = 0; each < AT_ONCE; each++) sendNext(note.read([]));
    }
    return [
      h("ol.listed", decisions.map(row)),
      note.node,
      h(
        "footer",
        button("quiet", "Close", close),
        button("primary", `${name} all ${cards.length}`, sendAll),
      ),
    ];
  });
}
