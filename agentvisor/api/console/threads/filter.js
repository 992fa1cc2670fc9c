// From what is typed in the search box to the API's filter.

import { parse, withAt } from "../lib/json.js";

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const KEY = String.raw`(?:${QUOTED}|[^\s="]+)`;
// A value runs up to the next key, so it may hold spaces.
const TERM = new RegExp(String.raw`(${KEY})=((?:${QUOTED}|.)*?)(?:\s+(?=${KEY}=)|$)`, "gy");

/**
 * The filter that `text` most likely means. Each term is tried alone, since `order=17` may mean the
 * number, the string, or an item of a list. `count` says how many threads a filter finds.
 */
export async function filterFor(text, count) {
  if (!text) return {};
  const terms = [...text.matchAll(TERM)].map(([, key, value]) => [pathOf(key), readingsOf(value)]);
  let candidates = terms.length ? [{}] : [];
  for (const [path, readings] of terms) {
    const tried = candidates.flatMap((others) =>
      readings.map((each) => withAt(others, path, each)),
    );
    const found = await Promise.all(tried.map((metadata) => count({ metadata })));
    candidates = tried.filter((_, at) => found[at] > 0);
  }
  return candidates.length
    ? { metadata: candidates[0], others: candidates.slice(1) }
    : { ids: [text] };
}

function pathOf(key) {
  if (key.startsWith('"')) return [asJson(key)];
  return key === "agent" ? ["graph_id"] : key.split(".");
}

function readingsOf(text) {
  const values = [...new Set(text.startsWith('"') ? [asJson(text)] : [asJson(text), text])];
  return [...values, ...values.map((value) => [value])];
}

function asJson(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** What would be typed to find exactly this metadata. */
export function textOf(metadata) {
  const term = ([key, value]) => `${JSON.stringify(key)}=${JSON.stringify(value)}`;
  return Object.entries(metadata).map(term).join(" ");
}
