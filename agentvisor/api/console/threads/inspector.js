// The panes that look into one checkpoint. Each fetches what it needs only when it is shown.

import { changeView } from "./change.js";
import { conversationView } from "../widgets/conversation.js";
import { fill, h } from "../lib/dom.js";
import { storageView } from "./storage.js";
import { valueView } from "../widgets/value.js";
import { empty, failure, loading, note } from "../widgets/widgets.js";

const REMEMBERED = 6;

export class Inspector {
  node = h("div");
  #api;
  #states = new Map();
  #wanted = null;
  #isLoading = false;
  /** How far back the conversation has been opened, which a new step must not undo. */
  #opened = { start: Infinity };

  constructor(api) {
    this.#api = api;
  }

  /** A checkpoint's values never change, so the last few are kept. */
  state(id) {
    const state = this.#states.get(id) ?? this.#api.state(id);
    this.#states.delete(id);
    this.#states.set(id, state);
    if (this.#states.size > REMEMBERED) this.#states.delete(this.#states.keys().next().value);
    state.catch(() => this.#states.delete(id));
    return state;
  }

  /** With `isFollowing`, the head has merely moved, and the old content stays until the new is here. */
  show(tab, id, isFollowing) {
    if (this.#wanted?.tab === tab && this.#wanted.id === id) return;
    if (!isFollowing || this.#wanted?.tab !== tab) fill(this.node, loading());
    this.#wanted = { tab, id, isFollowing };
    this.#load();
  }

  /** One load at a time, so that a fast agent or a held key cannot pile requests up. */
  async #load() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    const wanted = this.#wanted;
    const view = await this.#view(wanted).catch((error) => failure(error, () => this.#load()));
    this.#isLoading = false;
    const latest = this.#wanted;
    if (
      latest === wanted ||
      (latest.isFollowing && wanted.isFollowing && latest.tab === wanted.tab)
    ) {
      fill(this.node, view);
    }
    if (latest !== wanted) this.#load();
  }

  async #view({ tab, id }) {
    if (tab === "storage") return storageView(await this.#api.storage());
    if (!id) return empty("Nothing is saved yet", "The first run saves the first checkpoint.");
    const { values, parent_checkpoint } = await this.state(id);
    if (tab === "conversation") return conversationView(values, this.#opened);
    if (tab === "state") return valueView(values);
    if (!parent_checkpoint) return changeView({}, values);
    try {
      return changeView((await this.state(parent_checkpoint.checkpoint_id)).values, values);
    } catch (error) {
      if (error.status !== 404) throw error;
      return h(
        "div.stack",
        note("plain", "The step before is no longer kept, so this is the whole state."),
        valueView(values),
      );
    }
  }
}
