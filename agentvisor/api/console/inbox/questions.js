// A list of question cards. A poll never rebuilds one, and a new one comes last, so none moves.

import { h } from "../lib/dom.js";
import { QuestionCard } from "./question.js";

/** Cards outlive their page, so that a draft survives Back and a new sign-in. */
const kept = new Map();

export class QuestionList {
  node = h("div.cards");
  #shown = new Map();

  get cards() {
    return [...this.#shown.values()];
  }

  get closed() {
    return this.cards.filter((card) => card.state === "closed").length;
  }

  /**
   * `askedAt` is when the questions were asked for, by `performance.now()`. If they are not all
   * that there are, `isCut` says so, since a later question may then be merely on the next page.
   */
  async show(questions, askedAt, isCut = false) {
    const missing = new Set(this.cards);
    for (const question of questions) {
      const key = JSON.stringify([question.thread_id, question.interrupt_id, question.form]);
      let card = this.#shown.get(key) ?? kept.get(key);
      missing.delete(card);
      if (question.held && (!card || card.state === "closed")) continue;
      // One that is open after it closed is being asked again, as when its run was rolled back.
      if (!card || (card.state === "closed" && card.changedAt < askedAt)) {
        const fresh = new QuestionCard(question);
        if (this.#shown.has(key)) card.node.replaceWith(fresh.node);
        kept.set(key, (card = fresh));
      }
      this.#shown.set(key, card);
      if (card.node.parentNode !== this.node) this.node.append(card.node);
      if (card.changedAt < askedAt) card.present(question);
    }
    const isGone = ({ state, changedAt, question }) =>
      ["open", "held"].includes(state) &&
      changedAt < askedAt &&
      !(isCut && question.asked_at >= questions.at(-1)?.asked_at);
    await Promise.all([...missing].filter(isGone).map((card) => card.missing()));
  }

  clearClosed(before = Infinity) {
    for (const [key, card] of this.#shown) {
      if (card.state !== "closed" || card.changedAt >= before) continue;
      card.node.remove();
      this.#shown.delete(key);
      kept.delete(key);
    }
  }
}
