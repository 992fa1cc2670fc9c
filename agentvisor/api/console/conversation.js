// Messages as a conversation. It reads LangChain's, OpenAI's, Bedrock's and Gemini's shapes.

import { h } from "./dom.js";
import { number } from "./format.js";
import { asText, isObject } from "./json.js";
import { textView, valueView } from "./value.js";
import { button, empty } from "./widgets.js";

const LATEST = 30;
const ROLES = new Map(
  Object.entries({
    human: "User",
    user: "User",
    ai: "Agent",
    assistant: "Agent",
    model: "Agent",
    tool: "Tool",
    system: "System",
    developer: "System",
  }),
);

const roleOf = (message) => ROLES.get(message.role ?? message.type);

export const isMessage = (value) =>
  isObject(value) && Boolean(roleOf(value)) && ("content" in value || "parts" in value);

export function conversationView(values) {
  const messages = findMessages(values);
  if (!messages) return empty("No messages", "This state holds no conversation.");
  const node = h("div.conversation");
  (function prepend(end, batch) {
    const start = Math.max(0, end - batch);
    node.prepend(
      ...messages
        .slice(start, end)
        .map((each) => (isMessage(each) ? messageView(each) : valueView(each))),
    );
    if (start === 0) return;
    const earlier = button("link", `Show earlier (${number(start)} more)`, () => {
      earlier.remove();
      prepend(start, batch * 2);
    });
    node.prepend(earlier);
  })(messages.length, LATEST);
  return node;
}

/** The nearest list of messages to the top of the state, and `messages` before any other. */
function findMessages(values) {
  for (let level = [values], depth = 0; depth < 4; depth++) {
    const found = level.find((each) => Array.isArray(each) && each.some(isMessage));
    if (found) return found;
    level = level.filter(isObject).flatMap((each) => [each.messages, ...Object.values(each)]);
  }
  return null;
}

export function messageView(message) {
  const role = roleOf(message);
  const parts = [message.content ?? message.parts ?? []].flat().filter((part) => part !== "");
  const calls = Array.isArray(message.tool_calls) ? message.tool_calls : [];
  // LangChain holds a provider's call twice: among the parts, and in `tool_calls`.
  const said = parts.filter((part) => !(part?.id && calls.some((call) => call?.id === part.id)));
  return h(
    `div.message.${role.toLowerCase()}${message.status === "error" ? ".refused" : ""}`,
    h("small", role, message.name && ` · ${asText(message.name)}`),
    h("div.stack", said.map(partView), calls.map(callView)),
  );
}

function partView(part) {
  const text = typeof part === "string" ? part : part?.text;
  if (typeof text === "string") return h("p", textView(text));
  const call = part?.toolUse ?? part?.function_call ?? (part?.type === "tool_use" && part);
  return call ? callView(call) : valueView(part);
}

function callView(given) {
  const call = given?.function ?? given;
  if (!isObject(call)) return valueView(given);
  return h(
    "div.call",
    h("code", call.name),
    valueView(call.args ?? call.input ?? call.arguments ?? {}),
  );
}
