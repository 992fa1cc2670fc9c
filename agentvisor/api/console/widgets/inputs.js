// One control for one JSON value. Each is `{node, read}`.
//
// `read` gives undefined if the control is empty, and throws if what is in it will not do.

import { el, h } from "../lib/dom.js";
import { asText, isScalar, parse, pretty, same } from "../lib/json.js";
import { resolved } from "./schema.js";

const EXAMPLES = {
  time: "13:30:00",
  duration: "P3DT12H",
  email: "name@example.com",
  uri: "https://example.com",
};

export function inputFor(schema, root) {
  const { type, format, default: value } = schema;
  const items = type === "array" && resolved(schema.items, root).enum;
  if (Array.isArray(schema.enum)) return choice(value, schema.enum);
  if (Array.isArray(items)) return several(value, items);
  if (type === "boolean") return choice(value, [true, false]);
  if (type === "number" || type === "integer") return number(value);
  if (type !== "string") return json(value, type === "object" || type === "array");
  if (format === "date") return picker("date", value, (day) => day);
  if (format === "date-time") {
    return picker("datetime-local", value && local(value), (time) => new Date(time).toISOString());
  }
  return text("textarea", value, { placeholder: EXAMPLES[format] ?? format }, (typed) => typed);
}

function text(spec, value, attributes, convert) {
  const node = el(spec, { rows: 1, spellcheck: "false", ...attributes });
  node.value = value ?? "";
  return { node, read: () => (node.value.trim() ? convert(node.value) : undefined) };
}

const number = (value) =>
  text("input", value == null ? "" : pretty(value), { rows: null }, (typed) => {
    if (!/^\s*-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?\s*$/i.test(typed) || !isFinite(typed))
      throw new Error("needs a number");
    return parse(typed);
  });

const json = (value, isBlock) =>
  text(
    "textarea.code",
    pretty(value),
    { rows: isBlock || !isScalar(value ?? null) ? 3 : 1 },
    (typed) => {
      try {
        return parse(typed);
      } catch (error) {
        throw new Error(`is not JSON: ${error.message}`);
      }
    },
  );

function picker(type, value, convert) {
  const { node, read } = text("input", value, { type, rows: null }, convert);
  function readWhole() {
    if (node.validity.badInput) throw new Error("is not complete");
    return read();
  }
  return { node, read: readWhole };
}

function local(moment) {
  const date = new Date(moment);
  return new Date(date - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19);
}

function choice(value, values) {
  const option = (each, at) =>
    el("option", { value: at, selected: same(each, value) }, asText(each));
  const node = h("select", el("option", { value: "" }, "Choose…"), values.map(option));
  return { node, read: () => (node.value === "" ? undefined : values[node.value]) };
}

function several(chosen, values) {
  const isChosen = (each) => Array.isArray(chosen) && chosen.some((other) => same(each, other));
  const boxes = values.map((each) => el("input", { type: "checkbox", checked: isChosen(each) }));
  const labels = boxes.map((box, at) => h("label.check", box, asText(values[at])));
  const read = () => values.filter((_, at) => boxes[at].checked);
  return { node: h("div.about", labels), read, isGroup: true };
}
