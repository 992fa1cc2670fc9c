// The HTTP API, which is wherever the page is: `/v1/console` talks to `/v1/threads`.

import { asText, parse, same } from "./json.js";
import { queryOf } from "./links.js";

const BASE = new URL(".", location.href);
const CREDENTIAL = `agentvisor.credential ${BASE}`;
const TIMEOUT = 35_000;
const WITHOUT_VALUES = [
  "thread_id",
  "updated_at",
  "metadata",
  "status",
  "headlines",
  "waits",
  "error",
];

export class ApiError extends Error {
  /** `status` is 0 if nothing answered. */
  constructor(status, message, more = {}) {
    super(message);
    Object.assign(this, { status }, more);
  }

  /** The request has certainly changed nothing. */
  get isRefusal() {
    return this.status >= 400 && this.status < 500;
  }
}

/** The headers that prove who is calling. They last as long as the tab. */
export const credential = {
  get: () => JSON.parse(sessionStorage.getItem(CREDENTIAL)),
  set: (headers) => sessionStorage.setItem(CREDENTIAL, JSON.stringify(headers)),
  clear: () => sessionStorage.removeItem(CREDENTIAL),
};

async function send(method, path, body, headers = {}) {
  let response, text;
  try {
    response = await fetch(new URL(path, BASE), {
      method,
      headers: { "content-type": "application/json", ...credential.get(), ...headers },
      body: JSON.stringify(body),
      cache: "no-store",
      redirect: "manual", // or the credential would follow a large response's link to S3
      signal: AbortSignal.timeout(TIMEOUT),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The API did not answer.");
  }
  if (response.type === "opaqueredirect") {
    throw new ApiError(413, "This is over Lambda's 6 MB. Read it with the command line.");
  }
  if (!response.ok) throw refusal(response, text);
  const isJson = text && response.headers.get("content-type")?.includes("json");
  return { data: isJson ? parse(text) : text, headers: response.headers };
}

function refusal({ status, headers }, text) {
  let body = {};
  try {
    body = JSON.parse(text) ?? {};
  } catch {
    // A proxy's page, for which the status must do.
  }
  // API Gateway renames this header.
  const challenge =
    headers.get("www-authenticate") ?? headers.get("x-amzn-remapped-www-authenticate");
  const { detail, message, path, reason } = body; // `message` is the gateway's
  const said = asText(detail ?? message ?? `The API answered ${status}.`);
  return new ApiError(status, said, { path, reason, wantsToken: Boolean(challenge) });
}

const call = async (...request) => (await send(...request)).data;

const at = (route, query) => `${route}?${queryOf(query)}`;

/** A page, and where the next one starts. */
async function page(route, query, headers) {
  const reply = await send("GET", at(route, query), undefined, headers);
  return { items: reply.data, next: reply.headers.get("x-pagination-next") };
}

/**
 * Makes an action safe to repeat. Until the API has given a verdict on a request, the same request
 * is sent under the same idempotency key, so that a lost reply cannot make it happen twice.
 */
export function repeatable() {
  let unsettled = null;
  return async (request, act) => {
    if (!same(unsettled?.request, request)) unsettled = { request, key: crypto.randomUUID() };
    try {
      const result = await act({ "idempotency-key": unsettled.key });
      unsettled = null;
      return result;
    } catch (error) {
      if (error.isRefusal) unsettled = null;
      throw error;
    }
  };
}

export const listQuestions = (query, headers) =>
  page("approvals", { ...query, held: true }, headers);

export const listAudit = (query) => page("audit", query);

export const countThreads = (filter) => call("POST", "threads/count", filter);

export async function searchThreads(query) {
  const body = { sort_by: "updated_at", select: WITHOUT_VALUES, ...query };
  const { data, headers } = await send("POST", "threads/search", body);
  return { threads: data, total: Number(headers.get("x-pagination-total")) };
}

export const listAssistants = () =>
  call("POST", "assistants/search", { limit: 1000, select: ["assistant_id", "graph_id", "name"] });

export const graphOf = (agent) => call("GET", `assistants/${encodeURIComponent(agent)}/graph`);

export const listCrons = (query) => call("POST", "runs/crons/search", query);

export const patchCron = (id, fields) => call("PATCH", `runs/crons/${id}`, fields);

export const listNamespaces = (query) => call("POST", "store/namespaces", query);

/** Looking at an item must not keep it from expiring. */
export const searchItems = (query) =>
  call("POST", "store/items/search", { ...query, refresh_ttl: false });

export function threadApi(id) {
  const its = (route, query) => at(`threads/${encodeURIComponent(id)}/${route}`, query);
  const select = "values,next,parent_checkpoint";
  return {
    id,
    async read() {
      const { threads } = await searchThreads({ ids: [id] });
      if (!threads.length) throw new ApiError(404, `There is no thread “${id}” that you may see.`);
      return threads[0];
    },
    checkpoints: (query) => call("GET", its("checkpoints", query)),
    state: (checkpoint) => call("GET", its(`state/${encodeURIComponent(checkpoint)}`, { select })),
    questions: async () => (await listQuestions({ thread_id: id, limit: 1000 })).items,
    work: () => call("GET", its("state", { subgraphs: true, select: "tasks,checkpoint_id" })),
    runs: (limit) => call("GET", its("runs", { limit })),
    run: (run) => call("GET", its(`runs/${run}`)),
    storage: () => call("GET", its("storage")),
    answer: (query, answer, headers) => call("POST", its("approve", query), answer, headers),
    resume: (from, headers) => call("POST", its("resume"), from, headers),
    sendEvent: ({ event, id: wait_id }, body, headers) =>
      call("POST", its(`events/${encodeURIComponent(event)}`, { wait_id }), body, headers),
    cancel: (run) => call("POST", its(`runs/${run}/cancel`)),
    preview: (edit) => call("POST", its("state/preview"), edit),
    edit: (edit) => call("POST", its("state"), edit),
  };
}
