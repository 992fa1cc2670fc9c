// Keeping a page current. It polls, since a buffered Lambda has no way to push.

import { fill, h } from "./dom.js";
import { failure, loading } from "../widgets/widgets.js";

export const SELDOM = 60_000;
const USUAL = 3000;
const UNATTENDED = 30_000;
const ATTENTION_SPAN = 5 * 60_000;

let lastTouched = Date.now();
for (const type of ["pointermove", "keydown"]) {
  addEventListener(type, () => (lastTouched = Date.now()));
}

/**
 * Call `refresh` until `signal` aborts, and not while the tab is hidden. It may return the
 * milliseconds to the next call. `content` goes into `node` once a call has succeeded.
 * Returns a function that asks for a call now.
 */
export function keepLive(node, content, refresh, signal) {
  let wake = () => {};
  let isWanted = false;
  const now = () => {
    isWanted = true;
    wake();
  };

  async function once() {
    try {
      const pause = await refresh();
      if (signal.aborted) return;
      if (content.parentNode !== node) {
        fill(node, content);
        dispatchEvent(new Event("drawn"));
      }
      report("live");
      return pause;
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 401)
        return void dispatchEvent(new CustomEvent("refused", { detail: error }));
      const isRefused = error.status >= 400 && error.status < 429;
      const isStillUseful = content.parentNode === node && !isRefused;
      if (!isStillUseful) fill(node, failure(error, now));
      report(isRefused ? "live" : "lost", isStillUseful && error);
    }
  }

  async function loop() {
    while (!signal.aborted) {
      isWanted = false;
      const pause = (await once()) ?? USUAL;
      if (isWanted) continue;
      await new Promise((resolve) => {
        wake = resolve;
        const isAttended = Date.now() - lastTouched < ATTENTION_SPAN;
        setTimeout(
          () => document.hidden || resolve(),
          Math.max(pause, isAttended ? 0 : UNATTENDED),
        );
      });
    }
  }

  document.addEventListener("visibilitychange", () => document.hidden || now(), { signal });
  signal.addEventListener("abort", () => report(""));
  fill(node, loading());
  loop();
  return now;
}

function report(state, error) {
  const [pulse, outage] = ["pulse", "outage"].map((id) => document.getElementById(id));
  if (pulse.className !== state) {
    pulse.className = state;
    fill(pulse, h("span", { live: "Live", lost: "Reconnecting" }[state]));
  }
  const text = error ? `What you see may be out of date. ${error.message}` : "";
  if (outage.textContent !== text) outage.textContent = text;
}
