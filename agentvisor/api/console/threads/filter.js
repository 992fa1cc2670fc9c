// From what is typed in the search box to the API's filter.

import { parse } from "../lib/json.js";

const WORD = String.raw`"(?:[^"\\]|\\.)*"`;
const TERM = new RegExp(String.raw`(${WORD}|[^\s="]+)=(${WORD}|(?:${WORD}|\S)*)`, "g");

/**
 * The readings of `text`, likeliest first. `order=17` may mean the number or the string, and
 * anything may be a thread's id.
 */
export function readingsOf(text) {
  if (!text) return [{}];
  const terms = [...text.matchAll(TERM)];
  const isOnlyTerms = !text.replace(TERM, "").trim();
  const byMetadata = [asJson, unquoted].map((read) => ({ metadata: metadataOf(terms, read) }));
  const readings = [...(isOnlyTerms ? byMetadata : []), { ids: [text] }];
  return [...new Map(readings.map((each) => [JSON.stringify(each), each])).values()];
}

function metadataOf(terms, read) {
  const metadata = Object.create(null);
  for (const [, key, value] of terms) {
    const path = key.startsWith('"')
      ? [unquoted(key)]
      : key === "agent"
        ? ["graph_id"]
        : key.split(".");
    const last = path.pop();
    const holder = path.reduce(
      (outer, name) => (outer[name] = { __proto__: null, ...outer[name] }),
      metadata,
    );
    holder[last] = read(value);
  }
  return metadata;
}

const unquoted = (text) => (text.startsWith('"') ? asJson(text) : text);

function asJson(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}
