// A list of question cards, oldest first. A poll never rebuilds one, so a draft is never lost.

import { h } from "../lib/dom.js";
import { QuestionCard, questionsOf } from "./question.js";

export class QuestionList {
  node = h("div.cards");
  #cards = new Map();
  #options;

  constructor(options) {
    this.#options = options;
  }

  get open() {
    return [...this.#cards.values()].filter((card) => !card.closedAt).length;
  }

  get closed() {
    return this.#cards.size - this.open;
  }

  /** `askedAt` is when these threads were asked for, by `performance.now()`. */
  async show(threads, askedAt) {
    const missing = new Set(this.#cards.values());
    for (const thread of threads) {
      for (const question of questionsOf(thread)) {
        const key = JSON.stringify([thread.thread_id, question]);
        const card = this.#cards.get(key);
        missing.delete(card);
        // One that is open after it closed is being asked again, as when its run was rolled back.
        if (!card || (card.closedAt && card.closedAt < askedAt)) this.#add(key, thread, question);
        else if (!card.closedAt) card.present();
      }
    }
    await Promise.all([...missing].filter((card) => !card.closedAt).map((card) => card.missing()));
  }

  clearClosed(before = Infinity) {
    for (const [key, card] of this.#cards) {
      if (card.closedAt && card.closedAt < before) this.#remove(key);
    }
  }

  #add(key, thread, question) {
    this.#remove(key);
    const card = new QuestionCard(thread, question, this.#options);
    const later = [...this.#cards.values()].filter((other) => other.askedAt > card.askedAt);
    const next = [...this.node.children].find((node) => later.some((other) => other.node === node));
    this.node.insertBefore(card.node, next ?? null);
    this.#cards.set(key, card);
  }

  #remove(key) {
    this.#cards.get(key)?.node.remove();
    this.#cards.delete(key);
  }
}
