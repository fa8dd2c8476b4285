// The map of the archive with its legend, beside the list of topics. A topic is chosen in either.

import { get, session } from "./api.js";
import { counted, el, empty, fill, load, shortName, stretch } from "./dom.js";
import { ArchiveMap } from "./map.js";
import { groupsOf, swatch } from "./palette.js";
import { previewButton } from "./sound.js";
import { TopicList } from "./topic-list.js";

const FIELDS = { topic: ["Topic", "No topic"], cluster: ["Discovered cluster", "No cluster"] };

const describe = ({ topic, cluster }) =>
  [topic, cluster !== topic && cluster && `Cluster: ${cluster}`].filter(Boolean).join(" · ") || "No topic";

export class Topics {
  #topics = [];
  #points = [];
  #groups = [];
  #field = null; // of a point, by which it is coloured
  #chosen = null; // { name, topic }, without a topic for a group that is not in the list
  #map = new ArchiveMap({ onPick: (point, shouldPlay) => this.#showPoint(point, shouldPlay), describe });
  #list = new TopicList({ onChoose: (topic) => this.#chooseTopic(topic), onEdit: (topic) => this.#load(topic) });
  #switch = el("div.row.switch", { role: "group", ariaLabel: "Colour by" });
  #legend = el("div.legend", { role: "group", ariaLabel: "Legend" });
  #point = el("div.point", { role: "status" });
  #mapPane = el("section.card.atlas");
  #listPane = el("div.listed");

  constructor() {
    const side = el("section.card.side", {}, el("h2", {}, "Topics"), this.#listPane);
    this.element = el("div.topics", {}, this.#mapPane, side);
    const hint = session.mayReview ? "hear it" : "see which upload it is";
    fill(this.#point, el("span.faint", {}, `Uploads that are alike lie close. Click a point to ${hint}.`));
    this.#load();
  }

  close() {
    this.#map.close();
  }

  onKey(key) {
    if (key !== "escape") return this.#map.onKey(key);
    this.#choose(null);
    return true;
  }

  /** The list does not wait for the map. The topic that was `edited` is chosen again. */
  async #load(edited) {
    this.#chosen = edited ? { name: edited.topic, topic: edited } : null;
    this.#points = [];
    const list = async () => {
      this.#list.draw((this.#topics = await get("topics")));
      this.#colour();
      return this.#list.element;
    };
    const listed = load(this.#listPane, list);
    const map = async () => {
      [this.#points] = await Promise.all([get("map"), listed]);
      if (!this.#points.length) return empty("There is nothing to map", "Uploads appear here once they are indexed.");
      this.#colour();
      const title = el("h2.grows", {}, `Map of ${counted(this.#points.length, "upload")}`);
      const bar = el("div.row", {}, title, this.#switch, this.#map.zoomButtons);
      return [bar, this.#map.element, this.#point, this.#legend];
    };
    load(this.#mapPane, map, "Placing the uploads on the map. The first time, this can take several seconds.");
    await listed;
    if (edited) this.#list.focus();
  }

  /** Those that say something, and not the same. */
  get #fields() {
    const named = Object.keys(FIELDS).filter((field) => this.#points.some((point) => point[field] !== null));
    return named.length && this.#points.some(({ topic, cluster }) => topic !== cluster) ? named : ["topic"];
  }

  /** Discovered topics are voted on too while none is given, so a point's topic can be one of them. */
  #fieldsShowing({ topic: name, kind, id }) {
    const hasNamesake = kind === "discovered" && this.#topics.some((each) => each.topic === name && each.id !== id);
    const isVoted = kind !== "discovered" || (!hasNamesake && this.#points.some(({ topic }) => topic === name));
    return [isVoted && "topic", id && "cluster"].filter(Boolean);
  }

  #isShown(topic) {
    return this.#fieldsShowing(topic).includes(this.#field);
  }

  /** By the field that was asked for, or else by one that shows the chosen topic, or else those of the list. */
  #colour(wanted) {
    if (!this.#points.length) return this.#highlight();
    const [fields, topic] = [this.#fields, this.#chosen?.topic];
    const showing = (topic ? [topic] : this.#topics).flatMap((each) => this.#fieldsShowing(each));
    this.#field =
      wanted ?? [this.#field, ...fields].find((x) => fields.includes(x) && showing.includes(x)) ?? fields[0];
    this.#groups = groupsOf(this.#points, this.#field);
    this.#map.draw(this.#groups);
    this.#list.showColours((each) => this.#isShown(each) && this.#groups.find(({ name }) => name === each.topic));
    this.#drawSwitch(fields);
    fill(
      this.#legend,
      this.#groups.map((group) => this.#legendEntry(group)),
    );
    this.#highlight();
  }

  #drawSwitch(fields) {
    const button = (value) => {
      const onclick = () => {
        this.#chosen = null;
        this.#colour(value);
      };
      return el("button", { value, onclick }, FIELDS[value][0]);
    };
    if (!this.#switch.firstChild)
      fill(this.#switch, el("span.faint", {}, "Colour by"), Object.keys(FIELDS).map(button));
    this.#switch.hidden = fields.length < 2;
    for (const each of this.#switch.querySelectorAll("button")) each.ariaPressed = each.value === this.#field;
  }

  #legendEntry(group) {
    const { name, points } = group;
    const text = name ?? FIELDS[this.#field][1];
    const onclick = () => {
      const topic = this.#topics.find((each) => each.topic === name && this.#isShown(each));
      this.#choose(this.#chosen?.name === name ? null : { name, topic });
    };
    const count = el("span.faint.score", {}, points.length);
    return el("button", { onclick, title: text }, swatch(group), el("span.grows", {}, text), count);
  }

  #chooseTopic(topic) {
    this.#chosen = topic && { name: topic.topic, topic };
    topic && !this.#isShown(topic) ? this.#colour() : this.#highlight();
  }

  #choose(chosen) {
    this.#chosen = chosen;
    this.#highlight();
  }

  /** A topic of which no upload is in the map's sample dims every point. */
  #highlight() {
    const chosen = this.#chosen;
    const group = chosen && (this.#groups.find(({ name }) => name === chosen.name) ?? { name: null, points: [] });
    this.#map.highlight(group);
    this.#groups.forEach((each, n) => (this.#legend.children[n].ariaPressed = each === group));
    this.#list.open(chosen?.topic);
  }

  #showPoint(point, shouldPlay) {
    const button = session.mayReview && previewButton(point);
    const about = el("small", {}, `${stretch(point)} · ${describe(point)}`);
    const name = el("div.grows", { title: point.source }, el("b", {}, shortName(point.id, point.source)), about);
    fill(this.#point, button, name, !button && el("span.faint", {}, "Listening needs the role of a reviewer"));
    if (button && shouldPlay) button.click();
  }
}
