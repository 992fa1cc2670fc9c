// What became of an answer, as the API tells it. That a request was accepted says nothing yet.

const RECENT_RUNS = 20;
const SLOWEST_POLL = 3000;

/**
 * Follow an accepted answer to `{outcome}`: "counted", with `votes` and `quorum`; "used"; or
 * "unused", with the run's `error` if this person may see it.
 *
 * `reply` is a run, or a receipt. `again` repeats the call under its key, and waits.
 */
export async function outcomeOf(api, id, reply, again) {
  for (let pause = 100; ; pause = Math.min(pause * 1.5, SLOWEST_POLL)) {
    if (reply.outcome && reply.outcome !== "accepted") return reply;
    if (reply.answered?.used[id]) return { outcome: "used", error: reply.error };
    if (reply.phase === "ended") return { outcome: "unused", error: reply.error };
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    try {
      reply = await (reply.outcome ? again() : api.run(reply.run_id));
    } catch (error) {
      if (error.isRefusal) return { outcome: "unknown", error };
    }
  }
}

/** Wait while a question's thread is busy. Returns whether the question is then still open. */
export async function isOpenOnceFree(api, id) {
  for (let pause = 100; ; pause = Math.min(pause * 1.5, SLOWEST_POLL)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const question = (await api.questions()).find((each) => each.interrupt_id === id);
    if (!question?.held) return Boolean(question);
  }
}

/** The answer that has settled a question, or is about to. Only the thread's readers can tell. */
export async function winnerOf(api, id) {
  const runs = await api.runs(RECENT_RUNS).catch(unlessHidden);
  const run = runs?.find(
    ({ answered }) => answered && id in answered.answers && answered.used[id] !== false,
  );
  return (
    run && {
      ...run.answered,
      answer: run.answered.answers[id],
      verdict: run.verdicts[id],
      isUsed: run.answered.used[id],
    }
  );
}

export function unlessHidden(error) {
  if (error.status !== 403 && error.status !== 404) throw error;
}

/** The `{path, reason}` of each complaint in the text of pydantic's `ValidationError`. */
export function complaintsIn(error) {
  const found =
    error?.error === "ValidationError" ? error.message.matchAll(/^(\S+)\n {2}(.+?) \[type=/gm) : [];
  return [...found].map(([, path, reason]) => ({ path: path.split("."), reason }));
}
