// The work that is under way or comes next, down through subgraphs.

import { h } from "../lib/dom.js";
import { valueView } from "../widgets/value.js";

const subgraphsOf = (tasks) => tasks.map((task) => task.state).filter((state) => state?.tasks);

/** The checkpoint that the next step will move on from. A subgraph's steps move only its own. */
export function headOf(state) {
  const [inner] = subgraphsOf(state.tasks);
  return (inner && headOf(inner)) ?? state.checkpoint_id ?? undefined;
}

export function workView({ tasks }) {
  const taskView = ({ name, state, result }) =>
    h(
      "li",
      h("code", name),
      result != null && h("small", " finished"),
      state?.tasks && h("div.stack.subgraph", valueView(state.values, 1), workView(state)),
    );
  return h("ul.work", tasks.map(taskView));
}
