// From a question to the ways of answering it.
//
// A form is `{body, inputs, choices, hint}`. A choice is `{label, intent, answer}`: `intent` is
// "approve" or "reject" where that is known, and `answer()` gives the JSON to send.

import { h } from "../lib/dom.js";
import { field, resolved, schemaFields } from "../widgets/fields.js";
import { asText, isObject, without } from "../lib/json.js";
import { toolReview, toolsOf } from "./tool-review.js";
import { textView, valueView } from "../widgets/value.js";

const HEADLINES = ["question", "prompt", "message", "title", "description"];
const VERDICTS = ["approved", "approve", "confirmed", "confirm", "accepted", "accept"];

export function formFor({ value, response_schema }) {
  try {
    return toolReview(value, response_schema) ?? ordinaryForm(value, response_schema);
  } catch {
    // Both come from the agent, and may be anything. The answer can still be written as JSON.
    return { body: valueView(value), choices: [] };
  }
}

/** A question in one line. */
export function headline(value) {
  const tools = toolsOf(value);
  if (tools) return `Run ${tools.map((tool) => asText(tool.name)).join(", ")}?`;
  const key = headlineKey(value);
  return key ? value[key] : asText(value);
}

/** "Approved", "Rejected", or "Answered" where the answer is not plainly either. */
export function verdict(answer) {
  const decisions = Array.isArray(answer?.decisions) ? answer.decisions : [answer].flat();
  const said = decisions.map((each) =>
    isObject(each) ? (each[VERDICTS.find((key) => key in each)] ?? each.type) : each,
  );
  const areAll = (...words) => said.length && said.every((each) => words.includes(each));
  if (areAll(true, "approve", "accept")) return "Approved";
  if (areAll("approve", "accept", "edit")) return "Approved with edits";
  return areAll(false, "reject", "ignore") ? "Rejected" : "Answered";
}

const headlineKey = (value) =>
  isObject(value) ? HEADLINES.find((key) => typeof value[key] === "string") : undefined;

function ordinaryForm(value, schema) {
  const options = isObject(value) && Array.isArray(value.options) ? value.options : [];
  const typed = schema && resolved(schema);
  // A schema is enforced, so options that it would refuse are only shown.
  if (options.length && !typed?.properties) {
    return { body: questionView(without(value, "options")), choices: options.map(optionChoice) };
  }
  return { body: questionView(value), ...(typed ? schemaForm(typed, schema) : conventionalForm()) };
}

function questionView(value) {
  if (typeof value === "string") return h("p.ask", textView(value));
  const key = headlineKey(value);
  if (!key) return valueView(value);
  const details = without(value, key);
  return [h("p.ask", textView(value[key])), Object.keys(details).length > 0 && valueView(details)];
}

function optionChoice(option) {
  const answer = isObject(option) && "value" in option ? option.value : option;
  const intent = { Approved: "approve", Rejected: "reject" }[verdict(answer)];
  return { label: asText(option?.label ?? answer), intent, answer: () => answer };
}

const yesOrNo = (answer) => [
  { label: "Approve", intent: "approve", answer: () => answer(true) },
  { label: "Reject", intent: "reject", answer: () => answer(false) },
];

const sending = ({ node, read }) => ({
  inputs: node,
  choices: [{ label: "Send answer", intent: "approve", answer: read }],
});

function conventionalForm() {
  const hint = ["Sends ", h("code", '{"approved": true|false}')];
  return { choices: yesOrNo((approved) => ({ approved })), hint };
}

function schemaForm(schema, root) {
  if (Array.isArray(schema.enum)) {
    return { choices: schema.enum.map((value) => optionChoice({ value })) };
  }
  if (schema.type === "boolean") return { choices: yesOrNo((isApproved) => isApproved) };
  if (Object.keys(schema).join() === "not") return conventionalForm(); // Strands: anything but null
  if (!isObject(schema.properties)) return sending(field("Answer", schema.default, schema));
  const key = VERDICTS.find((each) => resolved(schema.properties[each], root).type === "boolean");
  if (!key) return sending(schemaFields(schema, root));
  const rest = schemaFields({ ...schema, properties: without(schema.properties, key) }, root);
  return { inputs: rest.node, choices: yesOrNo((said) => ({ [key]: said, ...rest.read() })) };
}
