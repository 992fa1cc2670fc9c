// Messages as a conversation.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { asText, isObject } from "../lib/json.js";
import { messageIn } from "./messages.js";
import { textView, valueView } from "./value.js";
import { button, empty, note } from "./widgets.js";

const LATEST = 30;

/** `opened.start` keeps how far back the person has gone. */
export function conversationView(values, opened) {
  const messages = findMessages(values);
  if (!messages) return empty("No messages", "This state holds no conversation.");
  const node = h("div.conversation");
  (function prepend(end, from) {
    const start = Math.max(0, from);
    node.prepend(...messages.slice(start, end).map(messageOrValueView));
    if (start === 0) return;
    const earlier = button("link", `Show earlier (${number(start)} more)`, () => {
      earlier.remove();
      opened.start = start - (messages.length - start);
      prepend(start, opened.start);
    });
    node.prepend(earlier);
  })(messages.length, Math.min(messages.length - LATEST, opened.start));
  return node;
}

/** The nearest list of messages to the top of the state, less the ADK events that say nothing. */
function findMessages(values) {
  for (let level = [values], depth = 0; depth < 4; depth++) {
    const found = level.find((each) => Array.isArray(each) && each.some(messageIn));
    if (found) return found.filter((each) => messageIn(each) || !each?.invocation_id);
    level = level.filter(isObject).flatMap((each) => [each.messages, ...Object.values(each)]);
  }
  return null;
}

export function messageOrValueView(value) {
  const message = messageIn(value);
  if (!message) return valueView(value);
  const { role, name, parts, isError } = message;
  return h(
    `div.message.${role.toLowerCase()}${isError ? ".refused" : ""}`,
    h("small", role, name && ` · ${asText(name)}`),
    h("div.stack", parts.length ? parts.map(partView) : h("small", "Empty")),
  );
}

function partView({ text, call, other }) {
  if (text !== undefined) return h("p", textView(text));
  if (!call) return valueView(other);
  const error = call.error && note("bad", h("strong", "Not run. "), asText(call.error));
  return h("div.call", h("code", call.name), valueView(call.args), error);
}
