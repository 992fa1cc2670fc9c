// From the address to a page.
//
// A page is `(main, signal, {id, options})`, and `signal` aborts when the person leaves. If it
// returns a function, that is called with the options, and again whenever only they change.

import { credential } from "../lib/api.js";
import { auditPage } from "../records/audit.js";
import { cronsPage } from "../records/crons.js";
import { inboxPage } from "../inbox/inbox.js";
import { onKey, showKeys } from "./keyboard.js";
import { currentPlace } from "../lib/links.js";
import { offerNames } from "./naming.js";
import { signInPage } from "./sign-in.js";
import { storePage } from "../records/store.js";
import { offerThemes } from "./theme.js";
import { threadPage } from "../threads/thread.js";
import { threadsPage } from "../threads/threads.js";

const PAGES = new Map([
  ["approvals", inboxPage],
  ["threads", (main, signal, place) => (place.id ? threadPage : threadsPage)(main, signal, place)],
  ["audit", auditPage],
  ["crons", cronsPage],
  ["store", storePage],
]);

const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
/** By address. The browser cannot restore these, since a page is empty until it has loaded. */
const positions = new Map();
let shown = null;

function leave() {
  if (shown) positions.set(shown.hash, scrollY);
  shown?.controller.abort();
  shown = null;
  document.querySelector("dialog")?.close();
}

function route() {
  const place = currentPlace();
  if (shown?.path !== place.path || !shown.update) {
    leave();
    const section = PAGES.has(place.section) ? place.section : "approvals";
    const controller = new AbortController();
    shown = {
      path: place.path,
      controller,
      update: PAGES.get(section)(main, controller.signal, place),
    };
    for (const link of document.querySelectorAll(".bar nav a")) {
      link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    }
    byId("sign-out").hidden = !credential.get();
    showName();
    main.focus({ preventScroll: true });
  }
  shown.hash = location.hash;
  shown.update?.(place.options);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
addEventListener("keydown", onKey);
addEventListener("drawn", () => scrollTo(0, positions.get(location.hash) ?? 0));
addEventListener("refused", ({ detail: refusal }) => {
  leave();
  byId("sign-out").hidden = byId("act-as").hidden = true;
  signInPage(main, refusal, route);
});
byId("help").addEventListener("click", showKeys);
byId("sign-out").addEventListener("click", () => {
  credential.clear();
  location.reload();
});
const showName = offerNames(byId("act-as"));
offerThemes(byId("theme"));
route();
