// What differs between two JSON values.

import { diffArrays } from "diff";
import { isObject, own, same } from "../lib/json.js";

const PATIENCE = 500; // milliseconds, after which two lists are shown as wholly different

/** `[{path, before, after}]`. What was added has no `before`, and what was removed no `after`. */
export function diff(before, after, path = "") {
  if (same(before, after)) return [];
  if (isObject(before) && isObject(after)) {
    const keys = [...new Set([...Object.keys(after), ...Object.keys(before)])];
    return keys.flatMap((key) =>
      diff(own(before, key), own(after, key), path ? `${path}.${key}` : key),
    );
  }
  if (Array.isArray(after) && (before === undefined ? after.length : Array.isArray(before))) {
    return hunks(before ?? [], after).flatMap((hunk) => itemChanges(hunk, path));
  }
  if ([before, after].every((text) => typeof text === "string" && text.includes("\n"))) {
    return hunks(before.split("\n"), after.split("\n")).map((hunk) => lineChange(hunk, path));
  }
  return [{ path, before, after }];
}

function itemChanges({ from, to, removed, added }, path) {
  const longer = removed.length > added.length ? removed : added;
  return longer.flatMap((_, at) =>
    diff(removed[at], added[at], `${path}[${at + (at < added.length ? to : from)}]`),
  );
}

function lineChange({ to, removed, added }, path) {
  const text = (lines) => (lines.length ? lines.join("\n") : undefined);
  return { path: `${path}, from line ${to + 1}`, before: text(removed), after: text(added) };
}

/** Each stretch that differs, and where it starts in the list that it is `from` and goes `to`. */
function hunks(before, after) {
  const texts = [before, after].map((items) => items.map((item) => JSON.stringify(item)));
  const parts = diffArrays(...texts, { timeout: PATIENCE });
  if (!parts) return [{ from: 0, to: 0, removed: before, added: after }];
  const found = [];
  let [from, to, hunk] = [0, 0, null];
  for (const { added, removed, count } of parts) {
    if (!added && !removed) hunk = null;
    else if (!hunk) found.push((hunk = { from, to, removed: [], added: [] }));
    if (removed) hunk.removed = before.slice(hunk.from, from + count);
    if (added) hunk.added = after.slice(hunk.to, to + count);
    if (!added) from += count;
    if (!removed) to += count;
  }
  return found;
}
