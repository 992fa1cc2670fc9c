// The dialogs that change a thread's course: cancelling a run, and branching from a checkpoint.

import { h } from "../lib/dom.js";
import { field, valueFields } from "../widgets/fields.js";
import { isObject, isScalar } from "../lib/json.js";
import { action, button, dialog, messageArea, note } from "../widgets/widgets.js";

export function confirmCancel(api, run, onDone) {
  dialog("Cancel this run?", (close) => {
    const messages = messageArea();
    async function cancel() {
      await api.cancel(run.run_id);
      close();
      onDone();
    }
    return [
      h(
        "p",
        "Its saved steps stay, and the thread can be resumed. What it has already done outside is not undone.",
      ),
      messages,
      h(
        "footer",
        button("", "Keep it", close),
        action("danger", "Cancel the run", messages, cancel),
      ),
    ];
  });
}

export function offerBranch(api, checkpoint, title, state, onDone) {
  const values = isObject(state.values) ? state.values : {};
  const fields = valueFields(values);
  const asNode = field(
    "Apply the edit as this node",
    undefined,
    {
      type: "string",
      description:
        "Its edges decide what runs next. The default is the node that wrote this checkpoint.",
    },
    false,
  );
  const others = field("Other keys, as a JSON object", undefined, { type: "object" }, false);
  let saved = null;

  /** The checkpoint to run from. An edit that was saved is not saved again by a second try. */
  async function save() {
    const [added, node] = [others.read() ?? {}, asNode.read()];
    if (!isObject(added)) throw new Error("The other keys must be a JSON object");
    const changes = { ...fields.changes(), ...added };
    if (!Object.keys(changes).length && !node) return checkpoint;
    const edit = JSON.stringify([changes, node]);
    if (saved?.edit !== edit) saved = { edit, ...(await api.edit(checkpoint, changes, node)) };
    return saved.checkpoint_id;
  }

  dialog(`Branch from ${title}`, (close) => {
    const messages = messageArea();
    const finishing = (act) => async () => {
      await act(await save());
      close();
      onDone();
    };
    const run = finishing((from) => api.resume(from));
    const keep = finishing((from) => {
      if (from === checkpoint) throw new Error("Nothing is edited, so there is nothing to save");
    });
    const hasCollections = !Object.values(values).every(isScalar);
    return [
      note(
        "warn",
        h("strong", "Outside effects are not undone."),
        " Whatever later steps paid, sent or deleted stays so, and the branch may do it again.",
      ),
      fields.node,
      hasCollections &&
        h(
          "small",
          "Only the keys that you change are sent, through the graph's reducers. If a list appends, replace it with just the new items.",
        ),
      h("details", h("summary", "Advanced"), h("div.stack", others.node, asNode.node)),
      messages,
      h(
        "footer",
        button("quiet", "Close", close),
        action("", "Save without running", messages, keep),
        action("primary", "Run the branch", messages, run),
      ),
    ];
  });
}
