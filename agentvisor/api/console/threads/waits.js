// What a thread waits for that is not a person: a time, or an event.

import { repeatable } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checked, field } from "../widgets/fields.js";
import { exactly, when } from "../lib/format.js";
import { action, button, dialog, messageArea } from "../widgets/widgets.js";

export function waitView({ kind, event, until }) {
  return h(
    "span",
    kind === "sleep" ? "Sleeps" : ["Waits for the event ", h("code", event)],
    until && [` until ${exactly(until)}, `, when(until)],
  );
}

export function offerEvent(api, wait, onDone) {
  const body = field("Its body, as JSON", { type: "object", default: {} });
  const [once, messages] = [repeatable(), messageArea()];
  dialog(`Send the event “${wait.event}”`, (close) => {
    async function send() {
      const value = checked(body.read);
      await once(value, (key) => api.sendEvent(wait, value, key));
      close();
      onDone();
    }
    return [
      body.node,
      messages,
      h(
        "footer",
        button("quiet", "Close", close),
        action("primary", "Send the event", messages, send),
      ),
    ];
  });
}
