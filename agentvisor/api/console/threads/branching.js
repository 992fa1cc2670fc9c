// The dialog that branches from a checkpoint. It shows the state that an edit would leave, and
// what would run next, as the graph itself computes them.

import { graphOf, repeatable } from "../lib/api.js";
import { changeView } from "./change.js";
import { el, fill, h } from "../lib/dom.js";
import { checked, field } from "../widgets/fields.js";
import { isObject, own, same } from "../lib/json.js";
import { schemaLike } from "../widgets/schema.js";
import { action, button, dialog, messageArea, note, sentence } from "../widgets/widgets.js";

const TYPING_PAUSE = 400;

/** `head` is the latest checkpoint that the person saw. */
export async function offerBranch(api, { checkpoint, title, state, head, agent }, onDone) {
  const values = isObject(state.values) ? state.values : {};
  const nodes = (await graphOf(agent).catch(() => null))?.nodes.map(({ id }) => id) ?? [];
  const targets = nodes.filter((id) => !id.startsWith("__"));
  const fields = field("State", schemaLike(values));
  const others = field("Other keys, as a JSON object", { type: "object" }, false);
  const next = field(
    "Run next",
    { enum: targets, description: "By default, what was to run from here." },
    false,
  );
  const [preview, messages, once] = [h("div.stack"), messageArea(), repeatable()];
  let [saved, timer, latest] = [null];

  /** The request, or null if nothing is changed. Values are replaced, so no reducer adds to them. */
  function editIn(problems) {
    const added = others.read(problems) ?? {};
    if (!isObject(added)) problems.push({ field: others, reason: "must be an object" });
    const entries = Object.entries({ ...fields.read(problems), ...added });
    const changed = entries.filter(([key, value]) => !same(value, own(values, key)));
    const goto = next.read(problems);
    if (!changed.length && !goto) return null;
    return {
      checkpoint_id: checkpoint,
      replace: changed.length ? Object.fromEntries(changed) : undefined,
      goto,
    };
  }

  async function resultOf(edit) {
    if (!edit) return { edit, ...state };
    const result = await api.preview(edit);
    // A node that routes with `Command(goto)` has no edges from which to tell what follows it.
    const hasLostItsWay = !edit.goto && !result.next.length && state.next.length > 0;
    return hasLostItsWay ? resultOf({ ...edit, goto: state.next }) : { edit, ...result };
  }

  async function showPreview() {
    const problems = [];
    const edit = (latest = editIn(problems));
    if (problems.length)
      return fill(preview, note("plain", `“${problems[0].field.title}” ${problems[0].reason}.`));
    const shown = await resultOf(edit).then(previewView, (error) => note("bad", sentence(error)));
    if (edit === latest) fill(preview, shown);
  }

  const previewView = (result) => [
    !same(result.values, values) && changeView(values, result.values),
    h(
      "p",
      result.next.length
        ? ["Runs next: ", h("strong", result.next.join(", "))]
        : "Nothing would run next.",
    ),
  ];

  /** Where to run from, and the head by then. A second try does not save an edit again. */
  async function save(willRun) {
    const given = checked(editIn);
    if (saved && same(saved.given, given)) return saved.from;
    const { edit, next, values: after } = await resultOf(given);
    if (willRun && !next.length) throw new Error("Nothing would run. Choose what runs next");
    if (!edit && willRun) return { checkpoint_id: checkpoint, expected_head: head };
    if (!edit?.goto && same(after, values))
      throw new Error("This changes nothing, so it is not saved");
    const made = api.edit({ ...edit, expected_head: head });
    head = (await made.catch((error) => savedAlready(error, after, next))).checkpoint_id;
    saved = { given, from: { expected_head: head } };
    return saved.from;
  }

  /** The head, if it is what this edit makes: the reply to an earlier try may have been lost. */
  async function savedAlready(error, after, next) {
    const latest = error.status === 409 && (await api.work());
    const there = latest && (await api.state(latest.checkpoint_id));
    if (there && same([there.values, there.next], [after, next])) return latest;
    throw error;
  }

  dialog(`Branch from ${title}`, (close) => {
    const finishing = (willRun) => async () => {
      const from = await save(willRun);
      if (willRun) await once(from, (key) => api.resume(from, key));
      close();
      onDone();
    };
    function input() {
      clearTimeout(timer);
      timer = setTimeout(showPreview, TYPING_PAUSE);
    }
    showPreview();
    return [
      note(
        "warn",
        h("strong", "Outside effects are not undone."),
        " Whatever later steps paid, sent or deleted stays so, and the branch may do it again.",
      ),
      el(
        "div.stack",
        { input },
        fields.node,
        targets.length > 1 && next.node,
        h("details", h("summary", "Add keys"), others.node),
      ),
      el("section.preview", { "aria-label": "Preview", "aria-live": "polite" }, preview),
      messages,
      h(
        "footer",
        button("quiet", "Close", close),
        action("", "Save without running", messages, finishing(false)),
        action("primary", "Run the branch", messages, finishing(true)),
      ),
    ];
  });
}
