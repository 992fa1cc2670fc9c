// Frameworks' messages in one shape: `{role, name, parts, isError}`.
//
// A part is `{text}`, `{call: {name, args, error}}` or `{other}`. It reads LangChain's, OpenAI's,
// Bedrock's, Gemini's and Pydantic AI's.

import { isObject } from "../lib/json.js";

const ROLES = new Map(
  Object.entries({
    human: "User",
    user: "User",
    request: "User",
    ai: "Agent",
    assistant: "Agent",
    model: "Agent",
    response: "Agent",
    function_call: "Agent",
    tool: "Tool",
    function_call_output: "Tool",
    system: "System",
    developer: "System",
  }),
);

const listed = (value) => (Array.isArray(value) ? value : []);

/** Null if it is not a message. */
export function messageIn(value) {
  const message = value?.content?.parts ? value.content : value; // ADK wraps each in an event
  const role = isObject(message) && ROLES.get(message.role ?? message.type ?? message.kind);
  if (!role) return null;
  if (message.type === "function_call") return { role, parts: [callPart(message)] };
  const body = ["content", "parts", "output"].find((key) => key in message);
  if (!body) return null;
  const calls = [...listed(message.tool_calls), ...listed(message.invalid_tool_calls)];
  // LangChain holds a provider's call twice: among the parts, and in `tool_calls`.
  const isRepeat = (part) => part?.id && calls.some((call) => call?.id === part.id);
  const said = [message[body] ?? []].flat().filter((part) => part !== "" && !isRepeat(part));
  const refusal = message.refusal ?? message.additional_kwargs?.refusal;
  return {
    // Some give a tool's result as the user's turn.
    role: said.length && said.every((part) => resultIn(part) !== undefined) ? "Tool" : role,
    name: message.name,
    parts: [
      ...said.flatMap(partsIn),
      ...(refusal ? [refused(refusal)] : []),
      ...calls.map(callPart),
    ],
    isError: message.status === "error",
  };
}

function resultIn(part) {
  if (["tool-return", "retry-prompt"].includes(part?.part_kind)) return part.content;
  return part?.toolResult?.content ?? part?.function_response?.response;
}

function partsIn(part) {
  if (resultIn(part) !== undefined) return [resultIn(part)].flat().flatMap(partsIn);
  const text = typeof part === "string" ? part : (part?.text ?? (part?.part_kind && part.content));
  if (typeof text === "string") return { text };
  if (part?.type === "refusal") return refused(part.refusal);
  const isCall = part?.type === "tool_use" || part?.part_kind === "tool-call";
  const call = part?.toolUse ?? part?.function_call ?? (isCall && part);
  return call ? callPart(call) : { other: part };
}

const refused = (reason) => ({ text: `Refused: ${reason}` });

function callPart(given) {
  const call = given?.function ?? given;
  if (!isObject(call)) return { other: given };
  const args = call.args ?? call.input ?? call.arguments ?? {};
  const error = call.type === "invalid_tool_call" ? (call.error ?? "It is malformed.") : null;
  return { call: { name: call.name ?? call.tool_name, args, error } };
}
