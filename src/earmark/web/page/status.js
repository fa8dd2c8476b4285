// The home's counts, how the rules do, and the block list.

import { get, request, send, session } from "./api.js";
import { card, chip, clock, complain, el, empty, facts, load, percent, table, when } from "./dom.js";

const WHY_IDLE = { tag: "not a class", topic: "not voted on", phrase: "speech is off" };

export class Status {
  element = el("div.page.wide");

  constructor() {
    this.#load();
  }

  #load() {
    load(this.element, async () => {
      const [status, rules, blocks] = await Promise.all(["status", "rules", "blocks"].map((path) => get(path)));
      return [tiles(status), ruleCard(rules), el("div.panels", {}, modelCard(status), this.#blockCard(blocks))];
    });
  }

  #blockCard(blocks) {
    const remove = (id) => {
      if (confirm(`Stop queueing copies of ${id}?`))
        send("DELETE", `blocks/${encodeURIComponent(id)}`).then(() => this.#load(), complain);
    };
    const rows = blocks.map(({ id, cause, created_at, duration_s }) => [
      id,
      cause,
      when(created_at),
      clock(duration_s),
      session.me.role === "admin" && el("button.quiet", { onclick: () => remove(id) }, "Remove"),
    ]);
    const none = empty("Nothing is blocked", "Confirmed uploads are listed here, and their copies are queued.");
    return card("Block list", rows.length ? table(["Upload", "Cause", "Since", "Sound", ""], rows) : none);
  }
}

function tiles({ uploads, queue, labeled, transcribed }) {
  const counts = {
    Uploads: Object.values(uploads).reduce((sum, count) => sum + count, 0),
    Labelled: labeled,
    ...(transcribed && { Transcribed: transcribed }),
    "Open items": queue.open,
    "Over the daily cap": queue.overflow,
    Decided: queue.decided,
    "Failed uploads": uploads.failed,
  };
  const tile = ([name, count]) => el("div.card", {}, el("b", {}, count.toLocaleString()), el("span.faint", {}, name));
  return el("div.tiles", {}, Object.entries(counts).map(tile));
}

function subjectOf(rule) {
  const kind = Object.keys(WHY_IDLE).find((each) => rule[each]);
  const idle = !rule.is_known && chip(`cannot fire: ${WHY_IDLE[kind]}`, "critical");
  return [el("span.faint", {}, kind), " ", kind === "phrase" ? `“${rule.phrase}”` : rule[kind], " ", idle];
}

function ruleCard(rules) {
  const unknown = () => el("span.faint", {}, "Not measured yet");
  const rows = rules.map((rule) => [
    rule.name,
    subjectOf(rule),
    rule.shadow ? chip("shadow") : chip(rule.severity, rule.severity),
    rule.shadow ? rule.items.shadow : rule.items.open,
    rule.items.overflow,
    rule.precision === null ? unknown() : `${percent(rule.precision)} of ${rule.right + rule.wrong}`,
    !rule.tag
      ? el("span.faint", {}, "Only for tags")
      : rule.audited
        ? `${rule.missed} of ${rule.audited}, about ${rule.estimated_misses} in all`
        : unknown(),
  ]);
  const columns = ["Rule", "Looks for", "Severity", "Waiting", "Over the cap", "Precision", "Missed in random checks"];
  const none = empty("There are no rules", "Add [[rules]] to earmark.toml, and they apply to new uploads at once.");
  const exported = el(
    "button.quiet",
    { onclick: () => download("decided").catch(complain) },
    "Download the verdicts as CSV",
  );
  return card("Rules", rows.length ? [table(columns, rows), exported] : none);
}

async function download(state) {
  const href = URL.createObjectURL(await (await request("GET", "queue.csv", { query: { state } })).blob());
  el("a", { href, download: `${state}.csv` }).click();
  URL.revokeObjectURL(href);
}

function modelCard(status) {
  if (!status.model)
    return card(
      "Model",
      empty("There is no model yet", "Label a few clips of each class, and the next run trains one."),
    );
  return card(
    "Model",
    facts([
      ["Recogniser", [status.model, " ", status.pinned && chip("pinned")]],
      ["Encoder", status.encoder],
      ["Classes", status.classes.map((name) => chip(name))],
      ["Indexed", status.indexed.toLocaleString()],
      ["Tagged by an earlier model", status.stale.toLocaleString()],
      ["Waiting for the webhook", status.unannounced || null],
    ]),
  );
}
