// The HTTP API, which is wherever the page is: `/v1/console` talks to `/v1/threads`.

import { parse } from "./json.js";

const BASE = new URL(".", location.href);
const CREDENTIAL = `agentvisor.credential ${BASE}`;
const TIMEOUT = 35_000;
const WITHOUT_VALUES = ["thread_id", "updated_at", "metadata", "status", "interrupts", "error"];

export class ApiError extends Error {
  /** `status` is 0 if nothing answered. */
  constructor(status, message, wantsToken = false) {
    super(message);
    Object.assign(this, { status, wantsToken });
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
  return { data: text ? parse(text) : null, headers: response.headers };
}

function refusal({ status, headers }, text) {
  let reason = `The API answered ${status}.`;
  try {
    const { detail, message } = JSON.parse(text); // ours, or the gateway's
    reason = detail ?? message ?? reason;
  } catch {
    // A proxy's page, for which the status must do.
  }
  // API Gateway renames this header.
  const challenge =
    headers.get("www-authenticate") ?? headers.get("x-amzn-remapped-www-authenticate");
  return new ApiError(status, reason, Boolean(challenge));
}

const call = async (...request) => (await send(...request)).data;

export const countThreads = (filter, headers) => call("POST", "threads/count", filter, headers);

export async function searchThreads(query) {
  const body = { sort_by: "updated_at", select: WITHOUT_VALUES, ...query };
  const { data, headers } = await send("POST", "threads/search", body);
  return { threads: data, total: Number(headers.get("x-pagination-total")) };
}

export function threadApi(id) {
  const at = (route, query = {}) =>
    `threads/${encodeURIComponent(id)}/${route}?${new URLSearchParams(query)}`;
  return {
    id,
    async read() {
      const { threads } = await searchThreads({ ids: [id] });
      if (!threads.length) throw new ApiError(404, `There is no thread “${id}”.`);
      return threads[0];
    },
    checkpoints: (query) => call("GET", at("checkpoints", query)),
    state: (checkpoint) =>
      call(
        "GET",
        at(`state/${encodeURIComponent(checkpoint)}`, { select: "values,parent_checkpoint" }),
      ),
    runs: (limit) => call("GET", at("runs", { limit })),
    storage: () => call("GET", at("storage")),
    answer: (interrupt_id, answer, key) =>
      call("POST", at("approve", { interrupt_id }), answer, { "idempotency-key": key }),
    resume: (checkpoint_id) => call("POST", at("resume"), { checkpoint_id }),
    cancel: (run) => call("POST", at(`runs/${run}/cancel`)),
    edit: (checkpoint_id, values, as_node) =>
      call("POST", at("state"), { checkpoint_id, values, as_node }),
  };
}
