// The change that one step made to the state.

import { messageOrValueView } from "../widgets/conversation.js";
import { diff } from "./diff.js";
import { el, h } from "../lib/dom.js";
import { gradually } from "../widgets/value.js";
import { empty } from "../widgets/widgets.js";

export function changeView(before, after) {
  const changes = diff(before, after);
  if (!changes.length) return empty("No change", "This step left the state as it found it.");
  return gradually(h("div.changes"), changes, ({ path, before, after }) =>
    h(
      "section",
      h("code", path || "state"),
      side("del", "Before", before),
      side("ins", "After", after),
    ),
  );
}

function side(tag, label, value) {
  if (value === undefined) return null;
  return el(tag, { "aria-label": label }, messageOrValueView(value));
}
