// What an upload is about: its transcript around an item, and its topics with their stretches.

import { session } from "./api.js";
import { card, clock, el, fill, percent, stretch } from "./dom.js";
import { plays } from "./sound.js";

const LINES_AROUND = 3; // on either side of the item
const PLAYED_S = 60;
const STRETCHES = 8; // shown for each topic, until all are asked for

const overlap = (one, other) => one.start_s < other.end_s && other.start_s < one.end_s;

/** A button for a reviewer, and plain text for a reader. */
const playable = (classes, clip, ...children) =>
  session.mayReview
    ? plays(el(`button.${classes}`, {}, children), clip, PLAYED_S)
    : el(`span.${classes}`, {}, children);

export function transcript(item, { id, start_s, duration_s, transcript: lines }) {
  if (!lines.length) return null;
  const row = (line) => {
    const words = el(overlap(line, item) ? "mark" : "span", { lang: line.language, dir: "auto" }, line.text);
    const clip = { id, start_s: line.start_s, end_s: start_s + duration_s };
    return el("li", {}, playable("line", clip, el("span.time", {}, clock(line.start_s)), words));
  };
  const first = Math.max(0, lines.filter((line) => line.end_s <= item.start_s).length - LINES_AROUND);
  const last = lines.filter((line) => line.start_s < item.end_s).length + LINES_AROUND;
  const list = el("ol.transcript", {}, lines.slice(first, last).map(row));
  const showAll = () => {
    list.prepend(...lines.slice(0, first).map(row));
    list.append(...lines.slice(last).map(row));
    list.scrollTop = list.children[first].offsetTop;
    list.children[first].firstChild.focus();
    more.remove();
  };
  const more = el("button.quiet", { onclick: showAll }, `Show all ${lines.length} lines`);
  return card("Transcript", list, list.children.length < lines.length && more);
}

export function topics(item, { id, topics: found }) {
  const button = (span) => playable(overlap(span, item) ? "stretch.here" : "stretch", { ...span, id }, stretch(span));
  const row = ({ topic, score, stretches }) => {
    const spans = stretches.toSorted((one, other) => one.start_s - other.start_s);
    const more = el("button.quiet", { onclick: () => fill(times, spans.map(button)) }, `All ${spans.length}`);
    const times = el("div.row", {}, spans.slice(0, STRETCHES).map(button), spans.length > STRETCHES && more);
    return el("li", {}, el("p", {}, el("b", {}, topic), " ", el("span.faint.score", {}, percent(score))), times);
  };
  return found.length > 0 && card("Topics", el("ul.about", {}, found.map(row)));
}
