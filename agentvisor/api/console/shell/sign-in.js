// Asking for whichever credential the API's refusal calls for.

import { credential, listQuestions } from "../lib/api.js";
import { el, h } from "../lib/dom.js";
import { action, messageArea, note, sentence } from "../widgets/widgets.js";

const KEY = {
  label: "API key",
  advice: "It is the value of the secret that the stack's ApiKeySecret output names.",
  headers: (key) => ({ "x-api-key": key }),
};
const TOKEN = {
  label: "Token",
  advice:
    "A JWT from this stack's issuer. You will see its own threads, and the questions that name it.",
  headers: (token) => ({ authorization: `Bearer ${token.replace(/^Bearer +/i, "")}` }),
};

export function signInPage(main, refusal, onSignedIn) {
  const { label, advice, headers } = refusal.wantsToken ? TOKEN : KEY;
  const input = el("input", { type: "password", autocomplete: "off" });
  const messages = messageArea();
  if (credential.get()) messages.append(note("warn", sentence(refusal)));
  credential.clear();

  const submit = action("primary", "Sign in", messages, async () => {
    const secret = input.value.trim();
    if (!/^[ -~]+$/.test(secret)) throw new Error(`Paste the ${label} alone, in plain ASCII`);
    await listQuestions({ limit: 1 }, headers(secret));
    credential.set(headers(secret));
    onSignedIn();
  });
  input.addEventListener("keydown", (event) => event.key === "Enter" && submit.click());
  const field = h("label.field", h("span.label", label), input, h("small", advice));
  const kept = h("small", "It is kept in this tab only, and sent only to this API.");
  main.replaceChildren(
    h("section.card.sign-in.stack", h("h1", "Sign in"), field, messages, submit, kept),
  );
  document.title = "Sign in · AgentVisor";
  input.focus();
}
