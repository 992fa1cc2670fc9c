// Inputs for JSON values. Each is `{node, read}`, and `read` throws if what was typed will not do.

import { el, h } from "../lib/dom.js";
import { asText, isObject, isScalar, own, parse, pretty, same } from "../lib/json.js";

/** A schema with its local `$ref` followed, and "or null" taken off. */
export function resolved(schema, root = schema) {
  if (!isObject(schema)) return {};
  const name = String(schema.$ref).match(/^#\/\$defs\/(.+)$/)?.[1];
  if (name) return { ...root.$defs?.[name], ...schema };
  const kinds = schema.anyOf?.filter((each) => each.type !== "null");
  return kinds?.length === 1 ? { ...resolved(kinds[0], root), ...schema } : schema;
}

/** One input for each property of an object's schema. */
export function schemaFields(schema, root = schema) {
  const fields = Object.entries(schema.properties).map(([key, given]) => {
    const part = resolved(given, root);
    const isRequired = schema.required?.includes(key) ?? false;
    return [key, field(part.title ?? key, part.default, part, isRequired)];
  });
  return group(fields);
}

/** One input for each key of `values`. `changes` gives only those that the person altered. */
export function valueFields(values) {
  const { node, read } = group(
    Object.entries(values).map(([key, value]) => [key, field(key, value)]),
  );
  const isAltered = ([key, value]) => !same(value, own(values, key));
  return {
    node,
    read,
    changes: () => Object.fromEntries(Object.entries(read()).filter(isAltered)),
  };
}

function group(fields) {
  const entries = () => fields.map(([key, { read }]) => [key, read()]);
  return {
    node: h(
      "div.fields",
      fields.map(([, { node }]) => node),
    ),
    read: () => Object.fromEntries(entries().filter(([, value]) => value !== undefined)),
  };
}

export function field(label, value, schema = {}, isRequired = true) {
  const { input, read } = inputFor(value, schema);
  let isTouched = false;
  input.addEventListener("input", () => (isTouched = true));
  const name = h("span.label", label, !isRequired && h("small", " optional"));
  return {
    node: h("label.field", name, input, schema.description && h("small", schema.description)),
    read() {
      // An input would change a value that nobody edited: its line endings, for one.
      if (!isTouched && (value !== undefined || !isRequired)) return value;
      if (!isRequired && input.value === "") return undefined;
      try {
        return read();
      } catch (error) {
        input.focus();
        throw new Error(`“${label}” ${error.message}`);
      }
    },
  };
}

function inputFor(value, schema) {
  const type = schema.type ?? typeof value;
  if (Array.isArray(schema.enum)) return choice(value, schema.enum);
  if (type === "boolean") return choice(value, [true, false]);
  const isText = type === "string";
  const isBlock = ["object", "array"].includes(schema.type) || !isScalar(value ?? null);
  const input = el(isText ? "textarea" : "textarea.code", {
    rows: isBlock ? 3 : 1,
    spellcheck: "false",
  });
  input.value = (isText ? value : pretty(value)) ?? "";
  const wanted = ["number", "integer"].includes(type) ? "a number" : "JSON";
  return { input, read: () => (isText ? input.value : parsed(input.value, wanted)) };
}

function choice(value, values) {
  const option = (each, at) =>
    el("option", { value: at, selected: same(each, value) }, asText(each));
  const input = h(
    "select",
    value == null && el("option", { value: "" }, "Choose…"),
    values.map(option),
  );
  function read() {
    if (input.value === "") throw new Error("needs a choice");
    return values[input.value];
  }
  return { input, read };
}

function parsed(text, wanted) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(wanted === "JSON" ? `is not JSON: ${error.message}` : `needs ${wanted}`);
  }
}

export function jsonField(label, value) {
  const input = el("textarea.code", { rows: 3, spellcheck: "false" });
  input.value = pretty(value) ?? "";
  function read() {
    try {
      return parse(input.value);
    } catch (error) {
      throw new Error(`“${label}” is not JSON: ${error.message}`);
    }
  }
  return { node: h("label.field", h("span.label", label), input), read, input };
}
