// Messages as a conversation. It reads LangChain's, OpenAI's, Bedrock's and Gemini's shapes.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { asText, isObject } from "../lib/json.js";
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

/** ADK wraps each message in an event. */
const unwrapped = (value) => (value?.content?.parts ? value.content : value);

const resultIn = (part) => part?.toolResult?.content ?? part?.function_response?.response;

export function isMessage(value) {
  const message = unwrapped(value);
  return (
    isObject(message) && Boolean(roleOf(message)) && ("content" in message || "parts" in message)
  );
}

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

/** The nearest list of messages to the top of the state, less the ADK events that say nothing. */
function findMessages(values) {
  for (let level = [values], depth = 0; depth < 4; depth++) {
    const found = level.find((each) => Array.isArray(each) && each.some(isMessage));
    if (found) return found.filter((each) => isMessage(each) || !each?.invocation_id);
    level = level.filter(isObject).flatMap((each) => [each.messages, ...Object.values(each)]);
  }
  return null;
}

export function messageView(given) {
  const message = unwrapped(given);
  const parts = [message.content ?? message.parts ?? []].flat().filter((part) => part !== "");
  // Bedrock and Gemini give a tool's result as the user's turn.
  const role = parts.length && parts.every(resultIn) ? "Tool" : roleOf(message);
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
  if (resultIn(part)) return [resultIn(part)].flat().map(partView);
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
