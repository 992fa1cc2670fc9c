// The bytes that a thread takes.

import { h } from "../lib/dom.js";
import { bytes, number } from "../lib/format.js";
import { gradually } from "../widgets/value.js";

export function storageView(usage) {
  const figure = (label, value) => h("div", h("dt", label), h("dd", value));
  const row = ([name, channel]) =>
    h(
      "tr",
      h("td", h("code", name)),
      h("td", bytes(channel.logical_bytes)),
      h("td", bytes(channel.stored_bytes)),
    );
  const channels = Object.entries(usage.channels).filter(([, each]) => each.logical_bytes > 0);
  const parts = `History ${bytes(usage.log_bytes)}, runs ${bytes(usage.run_bytes)}, awaiting collection ${bytes(usage.garbage_bytes)}.`;
  return h(
    "div.stack",
    h(
      "dl.figures",
      figure("Stored", bytes(usage.stored_bytes)),
      figure("Values at every step", bytes(usage.logical_bytes)),
      figure("Checkpoints", number(usage.checkpoints)),
      figure("Objects", number(usage.objects)),
    ),
    h("p.muted", parts),
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          h("th", "Channel"),
          h("th", "Values at every step"),
          h("th", "Share of the history"),
        ),
      ),
      gradually(h("tbody"), channels, row),
    ),
  );
}
