// The dialog that cancels a run.

import { h } from "../lib/dom.js";
import { action, button, dialog, messageArea } from "../widgets/widgets.js";

export function confirmCancel(api, run, onDone) {
  dialog("Cancel this run?", (close) => {
    const messages = messageArea();
    async function cancel() {
      await api.cancel(run.run_id);
      close();
      onDone();
    }
    return [
      h(
        "p",
        "Its saved steps stay, and the thread can be resumed. What it has already done outside is not undone.",
      ),
      messages,
      h(
        "footer",
        button("", "Keep it", close),
        action("danger", "Cancel the run", messages, cancel),
      ),
    ];
  });
}
