// One question's card: answering it, and saying what became of it.

import { formFor, verdict } from "./answers.js";
import { threadApi } from "../lib/api.js";
import { el, fill, h } from "../lib/dom.js";
import { jsonField } from "../widgets/fields.js";
import { ago, clipped } from "../lib/format.js";
import { asText, own, same } from "../lib/json.js";
import { threadLink } from "../lib/links.js";
import { action, button, messageArea, note, tags } from "../widgets/widgets.js";

const RECENT_RUNS = 20;
const STYLES = { approve: "primary", reject: "danger" };

export const questionsOf = (thread) => Object.values(thread.interrupts).flat();

export const answerer = ({ by }) => (by === "api-key" ? "the API key" : by);

export class QuestionCard {
  /** When the card learned that its question is no longer open, by `performance.now()`. */
  closedAt = null;
  #api;
  #question;
  #onAnswered;
  #form;
  #unconfirmed = null;
  #isSending = false;
  #messages = messageArea();
  #controls = h("div.stack");
  #fieldset;

  constructor(thread, question, { showsThread, onAnswered }) {
    this.#api = threadApi(thread.thread_id);
    this.#question = question;
    this.#onAnswered = onAnswered;
    this.#form = formFor(question);
    this.askedAt = Date.parse(thread.updated_at);
    this.#fieldset = h("fieldset.stack", this.#form.body, this.#controls);
    const link = el(
      "a.id",
      { href: threadLink(thread.thread_id), "data-shortcut": "o" },
      thread.thread_id,
    );
    const about = showsThread
      ? [h("strong", thread.metadata.graph_id), link, tags(thread)]
      : h("strong", "Waiting for an answer");
    this.node = el(
      "article.card.question",
      { tabindex: -1, "data-item": true },
      h("header", h("div.about", about), ago(thread.updated_at)),
      thread.error && note("bad", h("strong", "The last run failed."), " ", thread.error.message),
      this.#fieldset,
      this.#messages,
    );
    if (this.#form.choices.length) this.#offerChoices();
    else this.#offerEditor();
  }

  /** The question is listed as open. */
  present() {
    if (this.#fieldset.disabled) fill(this.#messages);
    this.#fieldset.disabled = false;
  }

  /** The question is not listed. Find out why, since an index that lags is one reason. */
  async missing() {
    if (this.#isSending) return;
    const thread = await this.#api.read().catch((error) => {
      if (error.status !== 404) throw error;
    });
    if (thread && questionsOf(thread).some(({ id }) => id === this.#question.id))
      return this.present();
    const answered = thread && (await this.#findAnswer());
    if (this.#isSending || this.closedAt) return;
    if (answered) return this.#closeAsAnswered(answered, "Someone else answered first.");
    if (thread?.status !== "busy") return this.#close("plain", "This question is no longer open.");
    // Another of the thread's questions was answered. This one is back when that run pauses.
    if (!this.#fieldset.disabled)
      fill(this.#messages, note("plain", "Waiting for the thread to pause again."));
    this.#fieldset.disabled = true;
  }

  #offerChoices() {
    const { inputs, choices, hint } = this.#form;
    const labelOf = ({ label }) => (typeof label === "function" ? label() : label);
    const buttons = choices.map((choice) => {
      const send = () => this.#send(choice.answer());
      const shortcut = { "data-shortcut": choice.intent?.[0] };
      return action(STYLES[choice.intent], labelOf(choice), this.#messages, send, shortcut);
    });
    this.#fieldset.oninput = () => buttons.forEach((each, at) => fill(each, labelOf(choices[at])));
    const edit = button("quiet", "Edit answer", () => this.#offerEditor().focus(), {
      "data-shortcut": "e",
    });
    fill(this.#controls, inputs, h("footer", buttons, edit, hint && h("small", hint)));
  }

  #offerEditor() {
    const editor = jsonField("Answer, as JSON", this.#draft());
    const send = action("primary", "Send answer", this.#messages, () => this.#send(editor.read()));
    const back = button("quiet", "Back", () => {
      this.#offerChoices();
      this.node.focus();
    });
    fill(this.#controls, editor.node, h("footer", send, this.#form.choices.length > 0 && back));
    return editor.input;
  }

  #draft() {
    try {
      return this.#form.choices[0].answer();
    } catch {
      return {}; // there is no form, or it is not filled in
    }
  }

  async #send(answer) {
    if (this.#isSending) return;
    // If the reply was lost, the same key makes a second try the same answer and not a rival.
    const isRetry = this.#unconfirmed && same(this.#unconfirmed.answer, answer);
    if (!isRetry) this.#unconfirmed = { answer, key: crypto.randomUUID() };
    this.#isSending = true;
    try {
      await this.#api.answer(this.#question.id, answer, this.#unconfirmed.key);
      this.#close("good", h("strong", `${verdict(answer)}.`), " The agent is carrying on.");
    } catch (error) {
      if (error.status >= 400 && error.status < 500) this.#unconfirmed = null;
      const answered = error.status === 409 && (await this.#findAnswer());
      if (!answered) throw error;
      this.#closeAsAnswered(answered, "Someone else answered first, so yours was not used.");
    } finally {
      this.#isSending = false;
      this.#onAnswered();
    }
  }

  async #findAnswer() {
    const runs = await this.#api.runs(RECENT_RUNS);
    const { id } = this.#question;
    const settles = ({ answered }) =>
      answered && Object.hasOwn(answered.answers, id) && answered.used[id] !== false;
    return runs.find(settles)?.answered;
  }

  #closeAsAnswered(answered, lead) {
    const answer = own(answered.answers, this.#question.id);
    const isOurs = this.#unconfirmed && same(this.#unconfirmed.answer, answer);
    const by = answered.by ? ` by ${answerer(answered)}` : "";
    const what = [
      verdict(answer),
      by,
      " ",
      ago(answered.at),
      ": ",
      h("code", clipped(asText(answer), 200)),
    ];
    // With a reply lost, this may be our own answer, and nobody else's.
    if (isOurs) this.#close("good", what);
    else this.#close("warn", h("strong", lead), " ", what);
  }

  /** The card keeps its place and height, so that no other card's button slides under a click. */
  #close(tone, ...words) {
    this.closedAt = performance.now();
    this.node.style.minHeight = `${this.node.getBoundingClientRect().height}px`;
    if (this.node.contains(document.activeElement)) this.node.focus({ preventScroll: true });
    this.node.classList.add("closed");
    this.#fieldset.disabled = true;
    this.#controls.remove();
    fill(this.#messages, note(tone, words));
  }
}
