// Under `agentvisor dev` nobody signs in, so a person says who they are, as with `--as`.

import { credential } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { checked, field } from "../widgets/fields.js";
import { action, button, dialog, messageArea } from "../widgets/widgets.js";

const HEADER = "x-agentvisor-as";
const LOOPBACK = ["127.0.0.1", "localhost", "[::1]"];

/** Returns the function that brings the button up to date. */
export function offerNames(node) {
  const current = () => decodeURIComponent(credential.get()?.[HEADER] ?? "");
  node.addEventListener("click", () => askName(current()));
  return () => {
    node.hidden = !LOOPBACK.includes(location.hostname) || Boolean(credential.get() && !current());
    fill(node, current() ? `As ${current().split(",")[0]}` : "Act as…");
  };
}

function askName(current) {
  const description = "Then any groups, with commas between: ann,risk";
  const name = field("Name", { type: "string", description, default: current || undefined });
  const messages = messageArea();
  function use() {
    const parts = checked(name.read).split(",");
    credential.set({ [HEADER]: parts.map((part) => encodeURIComponent(part.trim())).join() });
    location.reload();
  }
  dialog("Act as", (close) => [
    name.node,
    messages,
    h("footer", button("quiet", "Close", close), action("primary", "Use this name", messages, use)),
  ]);
}
