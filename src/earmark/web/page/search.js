// Search by words or by example, and teaching a class from the uploads that sound alike.

import { get, send, session } from "./api.js";
import { card, chip, clock, complain, el, empty, fill, load, options, shortName, stretch, toast } from "./dom.js";
import { hitRow } from "./item.js";
import { previewButton } from "./sound.js";

const RESULTS = 30;
const LONGEST_SAID_S = 60;
const PROMPT = "Drop an audio or video file here";

export class Search {
  #again = null; // repeats the last search
  #marks = new Map(); // by upload
  #results = el("div.stack");
  #prompt = el("b", {}, PROMPT);
  #words = el("input.grows", {
    type: "search",
    placeholder: "Words that are said, or a tag",
    ariaLabel: "Words",
    required: true,
    maxLength: 2000,
  });
  #filters = {
    tag: el("select", { ariaLabel: "Tag" }, options([["", "Any tag"]])),
    topic: el("select", { ariaLabel: "Topic" }, options([["", "Any topic"]])),
    since: el("input", { type: "date", ariaLabel: "Since" }),
    where: el("input", { placeholder: "column=value", ariaLabel: "Column" }),
  };
  #name = el("input", { placeholder: "Class, old or new", ariaLabel: "Class", required: true, maxLength: 500 });
  #save = el("button.primary");

  constructor() {
    const picker = el("input.unseen", { type: "file", onchange: () => this.#search(picker.files[0]) });
    const zone = el(
      "label.drop",
      {},
      picker,
      this.#prompt,
      el("span.faint", {}, "or click to choose one. It is not stored."),
    );
    const { tag, topic, since, where } = this.#filters;
    const filters = el("div.row", { onchange: () => this.#again?.() }, tag, topic, "Since", since, where);
    const onsubmit = (event) => {
      event.preventDefault();
      picker.value = ""; // or choosing the same file again would be no change
      this.#searchWords(this.#words.value);
    };
    const words = el("form.row.words", { onsubmit, role: "search" }, this.#words, el("button.primary", {}, "Search"));
    const classes = el("datalist", { id: "classes" });
    this.#name.setAttribute("list", "classes");
    this.element = el("div.page", {}, el("section.card", {}, words, zone, filters), classes, this.#results);
    this.element.ondragover = (event) => [event.preventDefault(), zone.classList.add("over")];
    this.element.ondragleave = () => zone.classList.remove("over");
    this.element.ondrop = (event) => {
      event.preventDefault();
      zone.classList.remove("over");
      this.#search(event.dataTransfer.files[0]);
    };
    fill(
      this.#results,
      empty(
        "Search by words or by sound",
        "Find where something is said or heard. Uploads that sound like an example can be marked to teach a class.",
      ),
    );
    const choices = (names) => options(names.map((name) => [name, name]));
    get("classes").then((names) => [tag, classes].forEach((list) => list.append(...choices(names))), complain);
    get("topics").then((topics) => topic.append(...choices([...new Set(topics.map((each) => each.topic))])), complain);
  }

  get #query() {
    const filters = Object.entries(this.#filters).map(([name, field]) => [name, field.value]);
    return { ...Object.fromEntries(filters), k: RESULTS };
  }

  #searchWords(text) {
    this.#again = () => this.#searchWords(text);
    fill(this.#prompt, PROMPT);
    const query = { ...this.#query, text };
    const find = async () => {
      const hits = await get("search", query);
      return hits.length
        ? card(`Uploads for “${text}”`, el("ul.hits", {}, hits.map(textRow)))
        : empty("No upload fits", "Try other words, or fewer filters. What is said is only known with speech = true.");
    };
    load(this.#results, find, "Searching");
  }

  #search(file) {
    if (!file) return;
    this.#again = () => this.#search(file);
    this.#words.value = "";
    fill(this.#prompt, file.name);
    const query = this.#query;
    const find = async () => {
      const [hits, matches] = await Promise.all([
        send("POST", "search", { file, query }),
        send("POST", "matches", { file }),
      ]);
      this.#marks.clear();
      this.#count();
      const copies = matches.map((match) =>
        hitRow(
          match,
          el("span.faint", {}, `offset ${match.offset_s < 0 ? "−" : ""}${clock(Math.abs(match.offset_s))}`),
        ),
      );
      const similar = hits.map((hit) => hitRow(hit, session.mayReview && this.#marker(hit)));
      return [
        copies.length > 0 && card("The same recording", el("ul.hits", {}, copies)),
        similar.length
          ? card("Similar uploads", session.mayReview && this.#teacher(), el("ul.hits", {}, similar))
          : empty("No upload fits", "Try fewer filters."),
      ];
    };
    load(this.#results, find, "Listening");
  }

  #marker({ id, start_s, end_s }) {
    const buttons = [true, false].map((present) => {
      const onclick = () => {
        const wasChosen = this.#marks.get(id)?.present === present;
        wasChosen ? this.#marks.delete(id) : this.#marks.set(id, { id, start_s, end_s, present });
        buttons.forEach((each) => (each.ariaPressed = !wasChosen && each === button));
        this.#count();
      };
      const button = el(
        `button.mark.${present ? "yes" : "no"}`,
        { onclick, ariaPressed: false },
        present ? "Yes" : "No",
      );
      return button;
    });
    return buttons;
  }

  #count() {
    const count = this.#marks.size;
    Object.assign(fill(this.#save, count ? `Save ${count} label${count > 1 ? "s" : ""}` : "Save labels"), {
      disabled: !count,
    });
  }

  #teacher() {
    const onsubmit = (event) => {
      event.preventDefault();
      const json = { label: this.#name.value, examples: [...this.#marks.values()] };
      send("POST", "labels", { json }).then(({ label, examples }) => {
        toast(`Saved ${examples} for “${label}”. The model is learning them.`);
        this.#marks.clear();
        this.#count();
        this.#results.querySelectorAll(".mark").forEach((button) => (button.ariaPressed = false));
      }, complain);
    };
    const hint = el(
      "span.faint.grows",
      {},
      "Mark where the class is heard, and where it is not. Three of each is a start.",
    );
    return el("form.row.teach", { onsubmit }, hint, this.#name, this.#save);
  }
}

function textRow(hit) {
  const found = el(
    "div.found",
    {},
    hit.said && el("q", { dir: "auto" }, hit.said),
    hit.tags.length > 0 &&
      el(
        "p",
        {},
        el("span.faint", {}, "Tagged "),
        hit.tags.map((tag) => chip(tag)),
      ),
    el("small", { title: hit.source }, `${shortName(hit.id, hit.source)} · ${stretch(hit)}`),
  );
  const play = session.mayReview && previewButton(hit, LONGEST_SAID_S);
  return el("li", {}, play, found, el("span.score", {}, hit.score.toFixed(2)));
}
