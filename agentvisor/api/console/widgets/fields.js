// A form for a JSON Schema. A field is `{node, read, find, complain}`.
//
// `read(problems)` never throws. It gives the value as far as it can be told, and adds a
// `{field, reason}` to `problems` for whatever must be mended first.

import { el, fill, h } from "../lib/dom.js";
import { asText, isObject } from "../lib/json.js";
import { inputFor } from "./inputs.js";
import { resolved } from "./schema.js";

const DEEPEST = 4; // a schema may hold itself

export function field(label, given, isRequired = true, root = given, depth = 0) {
  const schema = resolved(given, root);
  const isGroup = isObject(schema.properties) && depth < DEEPEST;
  const title = asText(isGroup && depth ? label : (schema.title ?? label));
  const complaint = el("small.complaint", { role: "alert" });
  const name = [title, !isRequired && h("small", " optional")];
  const about = typeof schema.description === "string" && h("small", schema.description);
  const whole = isGroup ? group(schema, root, depth) : inputFor(schema, root);
  const mayBeAbsent = isGroup && depth && !isRequired && !isObject(schema.default);
  const control = mayBeAbsent ? onRequest(whole, title) : whole;
  const node = control.isGroup
    ? h("fieldset.field", depth > 0 && h("legend.label", name), control.node, about, complaint)
    : h("div.field", h("label", h("span.label", name), control.node), about, complaint);
  let isTouched = false;
  node.addEventListener("input", () => {
    isTouched = true;
    fill(complaint);
  });

  /** An empty control must not pass for its default, which is what leaving it out would give. */
  function emptied(isNeeded) {
    if (schema.mayBeEmpty) return "";
    if (schema.isNullable) return isNeeded || schema.default != null ? null : undefined;
    if (!isNeeded && schema.default === undefined) return undefined;
    if (!isNeeded && schema.type === "string" && !schema.enum && !schema.format) return "";
    throw new Error("is needed");
  }

  const self = {
    node,
    title,
    /** `required` stands in for the schema's own list of the keys that are needed. */
    read(problems, { isNeeded = isRequired, required = schema.required } = {}) {
      // A control would change a value that nobody edited: its line endings, for one.
      if (!isTouched && (depth || !isGroup) && (schema.default !== undefined || !isNeeded)) {
        return schema.default;
      }
      try {
        const value = control.read(problems, required);
        return value === undefined ? emptied(isNeeded) : value;
      } catch (error) {
        problems.push({ field: self, reason: error.message });
        return control.node.value || undefined;
      }
    },
    /** The field that is nearest to a path in the value. */
    find: ([key, ...rest]) => control.fields?.get(key)?.find(rest) ?? self,
    complain(reason) {
      fill(complaint, reason);
      node.querySelector("input, select, textarea")?.focus();
    },
  };
  return self;
}

function group(schema, root, depth) {
  const has = (required, key) => Array.isArray(required) && required.includes(key);
  const part = ([key, given]) => {
    const preset = isObject(schema.default) && key in schema.default;
    const own = { ...given, ...(preset && { default: schema.default[key] }) };
    return [key, field(key, own, has(schema.required, key), root, depth + 1)];
  };
  const fields = new Map(Object.entries(schema.properties).map(part));
  function read(problems, required) {
    const entries = [...fields].map(([key, each]) => [
      key,
      each.read(problems, { isNeeded: has(required, key) }),
    ]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  const nodes = [...fields.values()].map(({ node }) => node);
  return { node: h("div.fields", nodes), read, fields, isGroup: true };
}

/** A group that is out of sight, and out of the answer, until it is asked for. */
function onRequest(group, title) {
  const box = el("input", { type: "checkbox", input: () => (group.node.hidden = !box.checked) });
  group.node.hidden = true;
  return {
    ...group,
    node: h("div.stack", h("label.check", box, `Give ${title}`), group.node),
    read: (...given) => (box.checked ? group.read(...given) : undefined),
  };
}

/** What `read` gives. If there are problems, each is said beside its field, and this throws. */
export function checked(read) {
  const problems = [];
  const value = read(problems);
  for (const { field, reason } of problems.toReversed()) field.complain(`This ${reason}.`);
  if (problems.length) throw new Error(`“${problems[0].field.title}” ${problems[0].reason}`);
  return value;
}
