// The answer that a person is making to a question, whose `form` the API describes.
//
// It is in the form's controls or in JSON, and never in both. Each way of sending it is an offer,
// `{label, verdict, description, draft}`, and the request and the JSON both come from `draft`.

import { el, fill, h } from "../lib/dom.js";
import { isObject, withAt } from "../lib/json.js";
import { field } from "../widgets/fields.js";
import { schemaLike } from "../widgets/schema.js";
import { callView } from "./wording.js";
import { valueView } from "../widgets/value.js";

export class Answer {
  node = h("div.stack");
  /** Whether anything has been typed or chosen. */
  isEdited = false;
  #form;
  #calls;
  #fields = null;
  #json = null;

  constructor(form) {
    this.#form = form;
    this.#calls = form.calls.map((call) => new Decision(call));
    const slotted = form.choices.find((choice) => choice.slot);
    if (slotted) this.#fields = field("Answer", slotted.schema ?? {});
    this.node.addEventListener("input", () => (this.isEdited = true));
    this.useForm();
  }

  get isJson() {
    return this.#json !== null;
  }

  get offers() {
    if (this.#json) return [{ label: "Send answer", verdict: "answered", draft: this.#json.read }];
    if (this.#calls.length) return this.#offersForCalls();
    return this.#form.choices.map((choice) => ({
      ...choice,
      draft: (problems) => filled(choice, this.#fields, problems),
    }));
  }

  useForm() {
    this.#json = null;
    fill(
      this.node,
      this.#calls.map(({ node }) => node),
      this.#fields?.node,
    );
  }

  /** It starts from what the first button would send, mistakes and all. */
  useJson() {
    const json = field("Answer, as JSON", { default: this.offers[0]?.draft([]) ?? {} });
    this.#json = json;
    this.isEdited = true;
    const proposed = this.#form.calls.map((call) =>
      callView(call, null, valueView(call.args ?? {})),
    );
    fill(this.node, proposed, json.node);
    json.node.querySelector("textarea").focus();
  }

  /** The field that holds this part of the answer, if one does. */
  fieldAt(path) {
    const inCalls = () => this.#calls.map((call) => call.fieldAt(path)).find(Boolean);
    return this.#json ?? this.#fields?.find(path) ?? inCalls();
  }

  #offersForCalls() {
    const calls = this.#calls;
    const chosen = calls.map((call) => call.chosen);
    const whole = (decide) => (problems) =>
      calls.reduce((answer, call) => withAt(answer, call.path, decide(call, problems)), undefined);
    const asChosen = whole((call, problems) => call.draft(problems));
    const [approveAll, rejectAll] = ["approved", "rejected"].map((verdict) =>
      this.#form.choices.find((choice) => choice.verdict === verdict),
    );
    const areAll = (verdict) => chosen.every((choice) => choice?.verdict === verdict);
    if (areAll("rejected")) return [{ ...rejectAll, draft: asChosen }];
    const approval = chosen.some((choice) => choice?.slot)
      ? "Approve with edits"
      : approveAll?.label;
    const first = areAll("approved")
      ? { label: approval, verdict: "approved" }
      : { label: calls.length > 1 ? "Send decisions" : "Send decision", verdict: "answered" };
    const rejecting = whole((call, problems) => call.draft(problems, call.rejection));
    return [
      { ...first, draft: asChosen },
      ...(rejectAll ? [{ ...rejectAll, draft: rejecting }] : []),
    ];
  }
}

/** A choice's answer, with what is in `fields` in its slot. */
function filled({ answer, slot, schema, verdict }, fields, problems) {
  if (!slot) return answer;
  const isMerged = !slot.length && isObject(answer);
  // A field that is amiss is left out of a rejection, which it must not hold up.
  const amiss = isMerged && verdict === "rejected" ? [] : problems;
  const value = fields.read(amiss, { required: schema?.required });
  if (value === undefined) return answer;
  if (!isMerged) return withAt(answer, slot, value);
  const isSound = ([key]) =>
    amiss === problems || !amiss.some(({ field }) => fields.find([key]).node.contains(field.node));
  return { ...answer, ...Object.fromEntries(Object.entries(value).filter(isSound)) };
}

/** The part of an answer that decides one tool call. */
class Decision {
  #fields = new Map();

  constructor(call) {
    const args = call.args ?? {};
    this.path = call.path;
    this.chosen = call.choices[0];
    this.rejection = call.choices.find((choice) => choice.verdict === "rejected");
    for (const choice of call.choices.filter(({ slot }) => slot)) {
      const schema = choice.schema ?? (isObject(args) ? schemaLike(args) : { default: args });
      this.#fields.set(choice, field("Arguments", schema, choice !== this.rejection));
    }
    const detail = h("div.stack");
    const show = (choice) => {
      this.chosen = choice;
      const editsArguments = choice?.slot && !choice.schema;
      fill(detail, !editsArguments && valueView(args), this.#fields.get(choice)?.node);
    };
    const name = crypto.randomUUID();
    const radio = (choice, at) =>
      h(
        "label",
        el("input", { type: "radio", name, checked: at === 0, input: () => show(choice) }),
        choice.label,
      );
    const radios = el(
      "div.segments",
      { role: "radiogroup", "aria-label": "Decision" },
      call.choices.map(radio),
    );
    this.node = callView(call, radios, detail);
    show(this.chosen);
  }

  /** A field that is out of sight has no part in it. */
  draft(problems, choice = this.chosen) {
    return choice && choice === this.chosen
      ? filled(choice, this.#fields.get(choice), problems)
      : choice?.answer;
  }

  fieldAt(path) {
    const own = [...this.path, ...(this.chosen?.slot ?? [])];
    const isOwn = own.every((key, at) => key === path[at]);
    return isOwn && this.#fields.get(this.chosen)?.find(path.slice(own.length));
  }
}
