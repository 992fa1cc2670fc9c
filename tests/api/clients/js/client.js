// node client.js STREAMING_URL BUFFERING_URL
import assert from "node:assert/strict";
import { Client } from "@langchain/langgraph-sdk";

async function all(stream) {
  const parts = [];
  for await (const part of stream) parts.push(part);
  return parts;
}

const dataOf = (parts, event) => parts.filter((part) => part.event === event).map((p) => p.data);
const newThread = async (client, options) => (await client.threads.create(options)).thread_id;

async function approvesAndForks(client) {
  const id = await newThread(client, { metadata: { from: "js" }, ttl: 60 });
  const parts = await all(client.runs.stream(id, "ask", { input: { log: [] } }));
  const [question] = dataOf(parts, "values").at(-1).__interrupt__;
  const paused = await client.threads.getState(id);
  assert.deepEqual(paused.next, ["ask"]);

  const command = { resume: { [question.id]: "yes" } };
  assert.deepEqual(await client.runs.wait(id, "ask", { command }), { log: ["before", "yes"] });
  await assert.rejects(client.runs.wait(id, "ask", { command }), { status: 409 });

  const edit = { values: { log: ["no"] }, asNode: "ask", checkpoint: paused.checkpoint };
  await client.threads.updateState(id, edit);
  const history = await client.threads.getHistory(id, { limit: 2 });
  assert.deepEqual(history.map((state) => state.values.log.at(-1)), ["no", "yes"]);
  const [found] = await client.threads.search({ ids: [id], metadata: { graph_id: "ask" } });
  assert.equal(found.status, "idle");
  await client.threads.delete(id);
  await assert.rejects(client.threads.get(id), { status: 404 });
}

async function streamsTokensAndRejoins(client) {
  const id = await newThread(client);
  const input = { messages: [{ role: "user", content: "hello" }] };
  const options = { input, streamMode: ["values", "messages-tuple"], streamResumable: true };
  const parts = await all(client.runs.stream(id, "chat", options));
  assert.equal(dataOf(parts, "messages").map(([chunk]) => chunk.content).join(""), "one two");

  const rest = client.runs.joinStream(id, parts[0].data.run_id, { lastEventId: parts[2].id });
  assert.deepEqual(await all(rest), parts.slice(3));
}

async function outlastsAShortResponse(client) {
  const options = { input: { log: ["slow"] }, config: { configurable: { seconds: 2 } } };
  const parts = await all(client.runs.stream(null, "echo", options));
  assert.deepEqual(dataOf(parts, "values").map((values) => values.log.length), [1, 2]);
}

async function cancels(client) {
  const id = await newThread(client);
  const { run_id } = await client.runs.create(id, "ask", { afterSeconds: 3600 });
  await client.runs.cancel(id, run_id, true);
  assert.equal((await client.runs.get(id, run_id)).status, "interrupted");
}

async function readsALargeState(client) {
  const id = await newThread(client);
  const values = await client.runs.wait(id, "grow", { input: { log: [] } });
  assert.equal(values.log[0].length, 7_000_000);
  assert.deepEqual((await client.threads.getState(id)).values, values);
}

async function readsAssistants(client) {
  const [assistant] = await client.assistants.search({ graphId: "ask" });
  assert.equal((await client.assistants.getGraph(assistant.assistant_id)).nodes.length, 4);
  assert.equal((await client.assistants.getSchemas(assistant.assistant_id)).graph_id, "ask");
}

const [streamed, buffered] = process.argv.slice(2);
for (const [delivery, apiUrl] of Object.entries({ streamed, buffered })) {
  const client = new Client({ apiUrl, apiKey: null });
  await approvesAndForks(client);
  await streamsTokensAndRejoins(client);
  await outlastsAShortResponse(client);
  await cancels(client);
  await readsALargeState(client);
  await readsAssistants(client);
  console.log(delivery);
}
