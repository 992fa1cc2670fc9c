// JSON that survives a round trip through a form.

/** An integer past 2^53, such as an id, keeps its digits wherever the browser allows. */
export function parse(text) {
  return JSON.rawJSON && /\d{16}/.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

function keepDigits(_, value, { source }) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded ? JSON.rawJSON(source) : value;
}

export const isScalar = (value) =>
  value === null || typeof value !== "object" || Boolean(JSON.isRawJSON?.(value));

export const isObject = (value) => !isScalar(value) && !Array.isArray(value);

export const same = (a, b) => a === b || JSON.stringify(a) === JSON.stringify(b);

export const pretty = (value) => JSON.stringify(value, null, 2);

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const without = (object, ...keys) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));

/** An agent may well have a key called `constructor`. */
export const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

export const valueAt = (whole, path) => path.reduce((part, key) => part?.[key], whole);

/** A copy of `whole` that has `value` at `path`. */
export function withAt(whole, [key, ...rest], value) {
  if (key === undefined) return value;
  const outer = whole ?? (typeof key === "number" ? [] : {});
  const inner = withAt(own(outer, key), rest, value);
  return Array.isArray(outer)
    ? Object.assign([...outer], { [key]: inner })
    : { ...outer, [key]: inner };
}
