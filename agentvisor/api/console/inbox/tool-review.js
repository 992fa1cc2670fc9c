// LangChain's human-in-the-loop questions: a batch of tool calls, or one call (`per_call` mode).
// Agent Inbox's requests are shown as such a batch, and answered in their own words.

import { el, fill, h } from "../lib/dom.js";
import { field, resolved, valueFields } from "../widgets/fields.js";
import { isObject } from "../lib/json.js";
import { textView, valueView } from "../widgets/value.js";

const DECISIONS = { approve: "As proposed", edit: "Edit", reject: "Reject", respond: "Reply" };
// The middleware's own description only repeats the name and the arguments.
const STOCK_DESCRIPTION = /^Tool execution requires approval|\n\nTool: .*\nArgs: .*$/gs;

const INBOX_FLAGS = {
  approve: "allow_accept",
  edit: "allow_edit",
  reject: "allow_ignore",
  respond: "allow_respond",
};

function inboxRequests(value) {
  const requests = [value].flat();
  const isRequest = (each) => isObject(each?.action_request) && isObject(each.config);
  return requests.length && requests.every(isRequest) ? requests : null;
}

function inboxTool({ action_request: { action, args }, config, description }) {
  const allowed = Object.keys(INBOX_FLAGS).filter((type) => config[INBOX_FLAGS[type]]);
  return { name: action, args, description, allowed: allowed.length ? allowed : undefined };
}

function inboxResponse({ type, edited_action: edited, message }) {
  if (type === "edit") return { type, args: { action: edited.name, args: edited.args } };
  if (type === "respond") return { type: "response", args: message };
  return { type: type === "approve" ? "accept" : "ignore", args: null };
}

export function toolsOf(value) {
  if (inboxRequests(value)) return inboxRequests(value).map(inboxTool);
  if (value?.type === "tool_approval") return [value];
  const tools = value?.action_requests;
  return Array.isArray(tools) && tools.length && tools.every(isObject) ? tools : null;
}

export function toolReview(value, schema) {
  const tools = toolsOf(value);
  if (!tools) return null;
  const isBatch = value.type !== "tool_approval";
  const isInbox = inboxRequests(value) !== null;
  const reviews = tools.map((tool) => {
    if (isInbox) return review(tool, tool.allowed, false);
    return review(tool, isBatch ? allowedInBatch(value, tool) : allowedBySchema(schema));
  });
  function answer(type) {
    const decisions = reviews.map((each) => each.decision(type));
    if (isInbox) return decisions.map(inboxResponse);
    return isBatch ? { decisions } : decisions[0];
  }
  const all = reviews.length > 1 ? " all" : "";
  function label() {
    const types = reviews.map((each) => each.chosen());
    if (types.every((type) => type === "approve")) return `Approve${all}`;
    const isApproval = types.every((type) => type === "approve" || type === "edit");
    return isApproval ? "Approve with edits" : `Send decision${all && "s"}`;
  }
  const choices = [{ label, intent: "approve", answer: () => answer() }];
  if (reviews.every((each) => each.allowed.includes("reject"))) {
    choices.push({ label: `Reject${all}`, intent: "reject", answer: () => answer("reject") });
  }
  const ask = reviews.length > 1 ? `Run these ${reviews.length} tools?` : "Run this tool?";
  return { body: [h("p.ask", ask), reviews.map((each) => each.node)], choices };
}

function allowedInBatch({ review_configs }, tool) {
  return review_configs?.find((each) => each.action_name === tool.name)?.allowed_decisions;
}

function allowedBySchema(schema) {
  const branches = schema && (schema.oneOf ?? schema.anyOf ?? [schema]);
  return branches?.map((branch) => resolved(branch, schema).properties.type.const);
}

function review(tool, permitted = ["approve", "reject"], takesReason = true) {
  const allowed = Object.keys(DECISIONS).filter((type) => permitted.includes(type));
  const args = valueFields(tool.args ?? {});
  const reason = field("Reason, for the model", undefined, { type: "string" }, false);
  const reply = field("Reply, in place of the tool's result", undefined, { type: "string" });
  const proposed = valueView(tool.args ?? {});
  const details = {
    approve: proposed,
    edit: args.node,
    reject: [proposed, takesReason && reason.node],
    respond: [proposed, reply.node],
  };
  let chosen = allowed[0];
  const detail = h("div.stack", details[chosen]);
  const name = crypto.randomUUID();
  function radio(type) {
    const input = () => fill(detail, details[(chosen = type)]);
    return h(
      "label",
      el("input", { type: "radio", name, checked: type === chosen, input }),
      DECISIONS[type],
    );
  }
  const radios = el(
    "div.segments",
    { role: "radiogroup", "aria-label": "Decision" },
    allowed.map(radio),
  );
  const description = (tool.description ?? "").replace(STOCK_DESCRIPTION, "").trim();

  function decision(type = chosen) {
    if (type === "edit") return { type, edited_action: { name: tool.name, args: args.read() } };
    if (type === "approve") return { type };
    return { type, message: (type === "reject" ? reason : reply).read() };
  }
  const head = h("header", h("code", tool.name), radios);
  const node = h(
    "section.review",
    head,
    description ? h("p", textView(description)) : null,
    detail,
  );
  return { node, allowed, decision, chosen: () => chosen };
}
