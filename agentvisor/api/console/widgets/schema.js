// Reading JSON Schemas, as far as a form needs to. The API is the judge of what fits.

import { isObject, own, without } from "../lib/json.js";

/** A schema with its local `$ref` followed, and "or null" turned into `isNullable`. */
export function resolved(schema, root) {
  if (!isObject(schema)) return {};
  const name = String(schema.$ref).match(/^#\/\$defs\/(.+)$/)?.[1];
  if (name) return { ...own(root.$defs ?? {}, name), ...without(schema, "$ref") };
  const branches = Array.isArray(schema.type)
    ? schema.type.map((type) => ({ type }))
    : [schema.anyOf ?? []].flat();
  const others = branches.filter((each) => each?.type !== "null");
  const isNullable = others.length < branches.length;
  if (others.length !== 1) return { ...schema, isNullable };
  return { ...resolved(others[0], root), ...without(schema, "anyOf", "type"), isNullable };
}

/** A schema for editing an object: each key keeps its type, and starts at its value. */
export function schemaLike(values) {
  const like = (value) => ({
    type: ["string", "number", "boolean"].find((type) => typeof value === type),
    default: value,
    mayBeEmpty: typeof value === "string",
  });
  const entries = Object.entries(values);
  return {
    type: "object",
    properties: Object.fromEntries(entries.map(([key, value]) => [key, like(value)])),
    required: Object.keys(values),
  };
}
