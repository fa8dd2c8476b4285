// The topics, largest first. The one that is open shows its examples, and what a reviewer can do with it.

import { getUpload, session } from "./api.js";
import { chip, complain, counted, el, empty, fill, load, loading, shortName, stretch, toast } from "./dom.js";
import { swatch } from "./palette.js";
import { previewButton } from "./sound.js";
import { editsOf } from "./topic-edits.js";

const KINDS = {
  given: "Given to uploads in their list.",
  label: "A class, which stands in while there are no topics.",
  discovered: "Found by clustering. Where topics are given, it is voted on only once adopted.",
  adopted: "Found by clustering and adopted, so it is voted on as a given topic is.",
};

const discovery = () => ["Run ", el("code", {}, "earmark topics discover"), " to group the uploads that are alike."];

const isSame = (one, other) => one.id === other?.id && one.topic === other.topic;

export class TopicList {
  #rows = [];
  #open = null;
  element = el("div");

  /** `onChoose` gets a topic or null, and `onEdit` the topic as an edit has left it. */
  constructor({ onChoose, onEdit }) {
    Object.assign(this, { onChoose, onEdit });
  }

  draw(topics) {
    this.#open = null;
    this.#rows = topics.map((topic) => {
      const row = { topic, key: el("span.key"), body: el("div.opened", { hidden: true }) };
      row.button = el(
        "button.topic",
        { ariaExpanded: false, title: topic.topic, onclick: () => this.onChoose(row === this.#open ? null : topic) },
        row.key,
        el("b.grows", {}, topic.topic),
        chip(topic.kind, topic.kind),
        el("span.faint.score", { title: counted(topic.size, "upload") }, topic.size.toLocaleString()),
      );
      return row;
    });
    if (!topics.length) return fill(this.element, empty("There are no topics yet", discovery()));
    const items = this.#rows.map(({ button, body }) => el("li", {}, button, body));
    const hint = !topics.some(({ id }) => id) && el("p.faint.hint", {}, "None has been discovered. ", discovery());
    fill(this.element, el("ul", {}, items), hint);
  }

  /** `groupOf` gives a topic's group on the map, if it has one. */
  showColours(groupOf) {
    for (const { topic, key } of this.#rows) fill(key, groupOf(topic) && swatch(groupOf(topic)));
  }

  open(topic) {
    const row = this.#rows.find((each) => isSame(each.topic, topic)) ?? null;
    if (row === this.#open) return;
    this.#open = row;
    for (const each of this.#rows) [each.button.ariaExpanded, each.body.hidden] = [each === row, each !== row];
    if (!row) return;
    const examples = el("div");
    fill(row.body, el("p.faint", {}, KINDS[topic.kind]), examples, session.mayReview && this.#edits(row.topic));
    load(examples, () => examplesOf(topic)).then(() => this.#reveal(row));
  }

  focus() {
    this.#open?.button.focus();
  }

  /** Only where the list scrolls by itself, so that the map never leaves the screen. */
  #reveal(row) {
    const pane = this.element.parentElement;
    if (row === this.#open && pane && pane.scrollHeight > pane.clientHeight)
      row.button.parentElement.scrollIntoView({ block: "nearest" });
  }

  #edits(topic) {
    const bar = el("div.row.edits");
    const run = async (prepare, button) => {
      const save = await prepare();
      if (!save) return;
      fill(bar, loading("Saving"));
      try {
        const { edited, message } = await save();
        toast(message);
        this.onEdit(edited);
      } catch (error) {
        complain(error);
        if (error.status === 404) return this.onEdit(); // somebody else has merged it away
        fill(bar, buttons);
        button.focus();
      }
    };
    const topics = this.#rows.map((row) => row.topic);
    const buttons = editsOf(topic, topics).map(({ text, title, prepare }) =>
      el("button", { title, onclick: (event) => run(prepare, event.target) }, text),
    );
    return buttons.length > 0 && fill(bar, buttons);
  }
}

/** Each is played where it is about the topic, or else from its start. */
async function examplesOf({ topic, examples }) {
  const rows = (await Promise.all(examples.map(getUpload))).map((upload) => {
    const whole = { start_s: upload.start_s, end_s: upload.start_s + upload.duration_s };
    const span = upload.topics.find((each) => each.topic === topic)?.stretches[0] ?? whole;
    const name = el("span.grows", { title: upload.source }, shortName(upload.id, upload.source));
    const play = session.mayReview && previewButton({ ...span, id: upload.id });
    return el("li", {}, play, name, el("small.time", {}, stretch(span)));
  });
  return rows.length ? el("ul.hits", { ariaLabel: "Examples" }, rows) : el("p.faint", {}, "It has no uploads.");
}
