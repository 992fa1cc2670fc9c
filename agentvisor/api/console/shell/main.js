// From the address to a page.
//
// A page is `(main, signal, id)`. It may return a function that takes the address's options, which
// is called again when only those change. `signal` aborts when the person leaves.

import { credential } from "../lib/api.js";
import { inboxPage } from "../inbox/inbox.js";
import { onKey, showKeys } from "./keyboard.js";
import { currentPlace } from "../lib/links.js";
import { signInPage } from "./sign-in.js";
import { offerThemes } from "./theme.js";
import { threadPage } from "../threads/thread.js";
import { threadsPage } from "../threads/threads.js";

const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
let shown = null;

function leave() {
  shown?.controller.abort();
  shown = null;
  document.querySelector("dialog")?.close();
}

function route() {
  const { path, section, id, options } = currentPlace();
  if (shown?.path !== path) {
    leave();
    const page = section !== "threads" ? inboxPage : id ? threadPage : threadsPage;
    const controller = new AbortController();
    shown = { path, controller, update: page(main, controller.signal, id) };
    byId("to-inbox").ariaCurrent = page === inboxPage ? "page" : null;
    byId("to-threads").ariaCurrent = page === inboxPage ? null : "page";
    byId("sign-out").hidden = !credential.get();
    main.focus({ preventScroll: true });
  }
  shown.update?.(options);
}

addEventListener("hashchange", route);
addEventListener("keydown", onKey);
addEventListener("refused", ({ detail: refusal }) => {
  leave();
  byId("sign-out").hidden = true;
  signInPage(main, refusal, route);
});
byId("help").addEventListener("click", showKeys);
byId("sign-out").addEventListener("click", () => {
  credential.clear();
  location.reload();
});
offerThemes(byId("theme"));
route();
