// One question's card: answering it, and saying what became of that.

import { Answer } from "./answer.js";
import { repeatable, threadApi } from "../lib/api.js";
import { el, fill, h, redraw } from "../lib/dom.js";
import { checked, field } from "../widgets/fields.js";
import { when } from "../lib/format.js";
import { pretty, same } from "../lib/json.js";
import { threadLink } from "../lib/links.js";
import { complaintsIn, isOpenOnceFree, outcomeOf, winnerOf } from "./outcome.js";
import { textView } from "../widgets/value.js";
import { action, button, messageArea, note, sentence } from "../widgets/widgets.js";
import { VERDICTS, answerView, by, questionView, termsView, voteView } from "./wording.js";

const STYLES = { approved: "primary", rejected: "danger" };
const SHORTCUTS = { approved: "a", rejected: "r" };
const HELD = "Waiting for the thread to pause again.";
const TRIES = 20;

export class QuestionCard {
  /** "open", "sending", "held" while its thread runs for another reason, or "closed". */
  state = "open";
  /** By `performance.now()`. A listing that was asked for earlier knows less than the card. */
  changedAt = 0;
  box = el("input", { type: "checkbox", "aria-label": "Select", "data-shortcut": "x" });
  #api;
  #answer;
  #once = repeatable();
  /** The answer and note of a request to which no reply came. */
  #unconfirmed = null;
  #note = field(
    "Note",
    { type: "string", description: "Kept with your answer. The agent does not get it." },
    false,
  );
  #messages = messageArea();
  #terms = h("p.about.terms");
  #votes = h("ul.votes");
  #footer = h("div.stack");
  #sends = h("dl.sends");
  #fieldset;

  constructor(question) {
    const { thread_id, graph_id, asked_at, form } = question;
    this.question = question;
    this.#api = threadApi(thread_id);
    this.#answer = new Answer(form);
    const more = h(
      "details",
      h("summary", "Add a note, or see what is sent"),
      h("div.stack", this.#note.node, this.#sends),
    );
    this.#fieldset = el(
      "fieldset.stack",
      { input: () => this.#offer() },
      this.#votes,
      this.#answer.node,
      this.#footer,
      more,
    );
    const link = el("a.id", { href: threadLink(thread_id), "data-shortcut": "o" }, thread_id);
    this.node = el(
      "article.card.question",
      { tabindex: -1, "data-item": true },
      h(
        "header",
        h("div.about", this.box, h("strong", graph_id), link),
        asked_at && when(asked_at),
      ),
      questionView(form),
      this.#terms,
      this.#fieldset,
      this.#messages,
    );
    this.#offer();
  }

  /** The answers that one click gives, while the card shows nothing that they would leave out. */
  get plainOffers() {
    const isPlain = this.state === "open" && !this.#answer.isEdited && !this.#note.read([]);
    return isPlain ? this.question.form.choices.filter((choice) => !choice.slot) : [];
  }

  /** The question is listed. */
  present(question) {
    this.question = question;
    if (this.state === "held" && !question.held) this.#become("open");
    if (this.state === "open" && question.held) this.#become("held", note("plain", HELD));
    redraw(this.#terms, question, termsView);
    redraw(this.#votes, question.voted, (votes) => votes.map((vote) => this.#voteView(vote)));
  }

  /** The question is not listed, so find out why. */
  async missing() {
    if (this.#unconfirmed) return this.send(...this.#unconfirmed); // which may be the reason
    const askedAt = performance.now();
    const winner = await winnerOf(this.#api, this.question.interrupt_id);
    if (this.changedAt <= askedAt && !this.#closeIfBeaten(winner, "."))
      this.#close("plain", ["This question is no longer open to you."]);
  }

  /** It returns once the API has accepted the answer, and the card then follows it. */
  async send(answer, comment = this.#note.read([]), tries = TRIES) {
    if (this.state !== "open" && this.state !== "held") return;
    const query = { interrupt_id: this.question.interrupt_id, note: comment };
    this.#unconfirmed = null;
    this.#become("sending");
    try {
      await this.#once([query, answer], async (key) => {
        const post = (more) => this.#api.answer({ ...query, ...more }, answer, key);
        const outcome = outcomeOf(this.#api, query.interrupt_id, await post(), () =>
          post({ wait: true }),
        );
        fill(this.#messages, note("busy", "Sent. Waiting for the agent to use it…"));
        outcome.then((found) => this.#report(answer, found));
      });
    } catch (error) {
      if (error.status === 409 && tries > 1 && (await this.#awaitTurn()))
        return this.send(answer, comment, tries - 1);
      if (!error.isRefusal) this.#unconfirmed = [answer, comment];
      await this.#refused(error);
    }
  }

  /** A thread takes one answer at a time. True if this question is open once the thread is free. */
  async #awaitTurn() {
    fill(this.#messages, note("busy", `${HELD} Your answer is sent then.`));
    const isOpen = await isOpenOnceFree(this.#api, this.question.interrupt_id).catch(() => false);
    if (isOpen) this.#become("open");
    return isOpen;
  }

  #report(answer, { outcome, votes, quorum, error }) {
    this.node.dispatchEvent(new Event("answered", { bubbles: true }));
    const why = error && [" ", textView(error.message)];
    if (outcome === "counted") {
      this.#close(
        "good",
        [h("strong", "Counted."), ` Yours is vote ${votes} of the ${quorum} that must agree.`],
        answer,
      );
    } else if (outcome === "used") {
      const failure = why && [" Then its run failed:", why];
      this.#close(
        why ? "warn" : "good",
        [h("strong", "The agent used your answer."), failure],
        answer,
      );
    } else if (outcome === "unknown") {
      this.#close(
        "warn",
        [h("strong", "Your answer was accepted, but its outcome cannot be read."), why],
        answer,
      );
    } else {
      const complaints = complaintsIn(error).map((c) => [this.#answer.fieldAt(c.path), c.reason]);
      const areBeside = complaints.length > 0 && complaints.every(([field]) => field);
      const lead = h("strong", "The agent did not use this answer.");
      this.#become("open", note("bad", lead, !areBeside && why));
      for (const [field, reason] of complaints) field?.complain(reason);
    }
  }

  async #refused(error) {
    const winner =
      error.status === 409 &&
      (await winnerOf(this.#api, this.question.interrupt_id).catch(() => null));
    if (error.status === 409 && this.#closeIfBeaten(winner, ", so yours was not used.")) return;
    const culprit = error.path && this.#answer.fieldAt(error.path);
    const reason = error.reason
      ? [culprit ? `“${culprit.title}”: ` : "", error.reason].join("")
      : sentence(error);
    const lead = error.isRefusal
      ? "Refused."
      : "It may not have arrived. Sending it again is safe.";
    this.#become("open", note("bad", h("strong", lead), " ", reason));
    culprit?.complain?.(error.reason);
  }

  #offer() {
    const answer = this.#answer;
    const offers = answer.offers;
    const switchTo = (use) => () => {
      use.call(answer);
      this.#offer();
      if (!answer.isJson) this.node.focus();
    };
    const toggle = answer.isJson
      ? button("quiet", "Discard the JSON", switchTo(answer.useForm))
      : button("quiet", "Edit answer", switchTo(answer.useJson), { "data-shortcut": "e" });
    const send = (offer, at) =>
      action(
        offers.length === 1 && offer.verdict === "answered" ? "primary" : STYLES[offer.verdict],
        offer.label,
        this.#messages,
        () => this.send(checked(offer.draft)),
        {
          "data-shortcut": SHORTCUTS[offer.verdict] ?? (at === 0 && "a"),
        },
      );
    const meaning = ({ label, description }) =>
      description && h("p", h("strong", `${label}: `), textView(description));
    fill(this.#footer, offers.map(meaning), h("footer", offers.map(send), toggle));
    fill(
      this.#sends,
      offers.map(({ label, draft }) => [h("dt", label), h("dd", h("pre", pretty(draft([]))))]),
    );
    this.#offerBox();
  }

  #offerBox() {
    this.box.disabled = !this.plainOffers.length;
    this.box.checked &&= !this.box.disabled;
    this.box.dispatchEvent(new Event("change", { bubbles: true }));
  }

  /** Only equal answers make a quorum, so one that no button gives can be seconded. */
  #voteView(vote) {
    const { form } = this.question;
    const isOffered = form.choices.some(
      (choice) => !choice.slot && same(choice.answer, vote.answer),
    );
    const second = action("small", "Give this answer", this.#messages, () =>
      this.send(vote.answer),
    );
    return voteView(form, vote, !isOffered && h("footer", second));
  }

  #become(state, ...message) {
    Object.assign(this, { state, changedAt: performance.now() });
    if (this.#fieldset.contains(document.activeElement)) this.node.focus({ preventScroll: true });
    this.node.dataset.state = state;
    this.#fieldset.disabled = state !== "open";
    fill(this.#messages, message);
    this.#offerBox();
  }

  /** By another answer, or by its deadline. Returns whether it was. */
  #closeIfBeaten(winner, consequence) {
    const { deadline } = this.question;
    if (winner && !winner.cause) {
      const what = `${VERDICTS[winner.verdict] ?? VERDICTS.answered}${by(winner.by)} `;
      const lead = h("strong", `Someone else answered first${consequence}`);
      this.#close("warn", [lead, " ", what, when(winner.at)], winner.answer);
    } else if (winner || (deadline && new Date(deadline) <= Date.now())) {
      const lead = h("strong", "The deadline passed before it was decided.");
      this.#close("warn", [lead, " Its default applies, if it has one."]);
    }
    return this.state === "closed";
  }

  /** The card keeps its place and height, so that no other card's button slides under a click. */
  #close(tone, words, answer) {
    this.node.style.height = `${this.node.getBoundingClientRect().height}px`;
    this.#become("closed", note(tone, words));
    fill(this.#terms);
    fill(this.#fieldset, answer !== undefined && answerView(this.question.form, answer));
  }
}
