// One queue item: what was flagged and why, and what is known of its upload.

import { get, session } from "./api.js";
import { card, chip, clock, el, empty, facts, load, percent, shortName, stretch, when } from "./dom.js";
import { previewButton } from "./sound.js";
import { topics, transcript } from "./subjects.js";

const SIMILAR = 5;
const TITLES = { match: "Copy of a blocked recording", audit: "Random check", labelling: "What is this?" };

/** Its rule names a topic or a phrase, so it asks about no class. */
export const isSubject = (item) => item.kind === "rule" && !item.label;

/** A phrase is said or is not, and no model scores it. */
export const hasScore = (item) => Boolean(item.severity) && !(isSubject(item) && !item.model);

export const titleOf = (item) =>
  item.kind === "labelling" && item.label ? `${item.label}?` : (TITLES[item.kind] ?? item.label ?? item.rule);

export function chipsOf(item) {
  return [
    item.severity && chip(item.severity, item.severity),
    item.verdict && item.state === "open" && chip("appealed", "high"),
    item.state === "decided" && chip(item.verdict.decision, item.verdict.decision),
    item.leased_by && item.leased_by !== session.me.name && chip(`with ${item.leased_by}`),
  ];
}

export function heading(item, upload) {
  const name = upload?.metadata.title || upload?.metadata.filename || shortName(item.upload_id, item.source);
  return el(
    "div.heading",
    {},
    el("div.row", {}, el("h1", {}, titleOf(item)), chipsOf(item), el("span.faint.number", {}, `Item ${item.id}`)),
    el("p.name", {}, name),
    el("p.faint", {}, item.reason),
  );
}

export const panels = (item, upload) => [
  upload && el("div.panels.subjects", {}, transcript(item, upload), topics(item, upload)),
  el("div.panels", {}, upload && details(item, upload), upload && similar(item), history(item)),
];

export function hitRow(hit, ...more) {
  const name = el("div.grows", { title: hit.source }, shortName(hit.id, hit.source), el("small", {}, stretch(hit)));
  return el("li", {}, session.mayReview && previewButton(hit), name, el("span.score", {}, hit.score.toFixed(2)), more);
}

function details(item, upload) {
  const tags = upload.tags.map(({ label, score }) => chip(`${label} ${percent(score)}`));
  return card(
    "Upload",
    facts([
      ["Id", upload.id],
      ["Length", clock(upload.duration_s)],
      ["Tags", tags.length ? tags : "None"],
      ...Object.entries(upload.metadata),
      ["Model", item.model],
    ]),
  );
}

function similar({ upload_id: id, start_s, end_s }) {
  const list = el("div");
  load(list, async () => {
    const hits = await get("search", { id, start_s, end_s, k: SIMILAR });
    return hits.length
      ? el(
          "ul.hits",
          {},
          hits.map((hit) => hitRow(hit)),
        )
      : empty("There are no other uploads");
  });
  return card("Similar uploads", list);
}

function history(item) {
  const line = (time, text, note) => ({
    time,
    row: el("li", {}, text, note && el("q", {}, note), el("small", {}, when(time))),
  });
  const said = ({ reviewer, decision, labels }) => {
    const heard = labels.filter((each) => each.present).map((each) => each.label);
    return `${reviewer}: ${decision}${heard.length ? ` (${heard.join(", ")})` : ""}`;
  };
  const list = el("div");
  load(list, async () => {
    const { items, deleted_at, blocked } = await get("history", { id: item.upload_id });
    const lines = items.flatMap((each) => [
      line(
        each.created_at,
        each.kind === "rule"
          ? `Flagged by ${each.rule}${hasScore(each) ? ` at ${percent(each.score)}` : ""}`
          : TITLES[each.kind],
      ),
      ...each.log.map((entry) => line(entry.created_at, said(entry), entry.note)),
    ]);
    if (deleted_at) lines.push(line(deleted_at, "Deleted"));
    lines.sort((one, other) => one.time.localeCompare(other.time));
    return [
      el(
        "ol.log",
        {},
        lines.map(({ row }) => row),
      ),
      blocked && chip("on the block list", "high"),
    ];
  });
  return card("History", list);
}
