// What differs between two JSON values.

import { isObject, own, same } from "../lib/json.js";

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
    return listDiff(before ?? [], after, path);
  }
  const areLines = [before, after].every((text) => typeof text === "string" && text.includes("\n"));
  return [areLines ? linesDiff(before, after, path) : { path, before, after }];
}

function listDiff(before, after, path) {
  const { start, removed, added } = middle(before, after);
  const at = (index) => `${path}[${start + index}]`;
  const [had, has] = [removed, added].map(
    (items) => new Set(items.map((item) => JSON.stringify(item))),
  );
  const changesTo = (others, side) => (item, index) =>
    others.has(JSON.stringify(item)) ? [] : [{ path: at(index), [side]: item }];
  // Items that only shifted, as in a window that slid, are no change.
  const shifted = [
    ...removed.flatMap(changesTo(has, "before")),
    ...added.flatMap(changesTo(had, "after")),
  ];
  const isShift = shifted.length > 0 && shifted.length < removed.length + added.length;
  if (isShift || !removed.length || !added.length) return shifted;
  const longer = removed.length > added.length ? removed : added;
  return longer.flatMap((_, index) => diff(removed[index], added[index], at(index)));
}

function linesDiff(before, after, path) {
  const { start, removed, added } = middle(before.split("\n"), after.split("\n"));
  const text = (lines) => (lines.length ? lines.join("\n") : undefined);
  return { path: `${path}, from line ${start + 1}`, before: text(removed), after: text(added) };
}

/** What is left of two lists without the start and the end that they share. */
function middle(before, after) {
  const most = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < most && same(before[start], after[start])) start++;
  while (start + end < most && same(before.at(-1 - end), after.at(-1 - end))) end++;
  const [removed, added] = [before, after].map((items) => items.slice(start, items.length - end));
  return { start, removed, added };
}
