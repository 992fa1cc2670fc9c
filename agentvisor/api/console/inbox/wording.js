// Questions and answers, laid out to be read.

import { h } from "../lib/dom.js";
import { person, when } from "../lib/format.js";
import { same, valueAt } from "../lib/json.js";
import { textView, valueView } from "../widgets/value.js";

export const VERDICTS = { approved: "Approved", rejected: "Rejected", answered: "Answered" };
/** Of a run whose answers no person gave. */
export const CAUSES = { deadline: "Deadline passed", wait: "Woken" };
const DONE = new Map([
  ["Approve", VERDICTS.approved],
  ["Reject", VERDICTS.rejected],
]);

export const by = (name) => (name ? ` by ${person(name)}` : "");

export const questionView = ({ headline, details }) => [
  headline && h("p.ask", textView(headline)),
  details != null && valueView(details),
];

export const callView = ({ name, description }, corner, ...detail) =>
  h(
    "section.review",
    h("header", h("code", name), corner),
    description && h("p", textView(description)),
    detail,
  );

/** An answer in its question's own terms: for tool calls, what was decided of each. */
export function answerView({ calls, choices }, answer) {
  const decided = calls.map((call) => {
    const decision = valueAt(answer, call.path);
    const choice = call.choices.find((each) => each.answer.type === decision?.type);
    if (!choice) return null;
    const given = choice.slot ? valueAt(decision, choice.slot) : undefined;
    const isEdit = choice.slot && !choice.schema;
    return callView(
      call,
      h("strong", choice.label),
      !isEdit && valueView(call.args ?? {}),
      given !== undefined && valueView(given),
    );
  });
  if (calls.length && decided.every(Boolean)) return decided;
  const choice = choices.find((each) => !each.slot && same(each.answer, answer));
  return h("div.given", choice ? (DONE.get(choice.label) ?? choice.label) : valueView(answer));
}

/** Who asked, whom it is for, and how long and how many it takes. */
export function termsView({ requested_by, approvers, deadline, quorum, votes }) {
  return [
    requested_by && h("span", `Requested${by(requested_by)}`),
    approvers.length > 0 && h("span", `For ${approvers.join(", ")}`),
    quorum > 1 && h("strong", `${votes} of ${quorum} votes`),
    deadline && h("strong", "Due ", when(deadline)),
  ];
}

export const voteView = (form, vote, ...more) =>
  h(
    "li.stack",
    h("p", h("strong", person(vote.by)), " ", when(vote.at)),
    answerView(form, vote.answer),
    vote.note && h("p.muted", textView(vote.note)),
    more,
  );
