// A queue beside its current item. The item is leased while it is shown, and a verdict brings the next.

import { get, getUpload, request, send, session } from "./api.js";
import {
  ask,
  complain,
  el,
  empty,
  failed,
  fill,
  hideToast,
  isKnownOrWanted,
  loading,
  options,
  percent,
  shortName,
  stretch,
  toast,
} from "./dom.js";
import { chipsOf, hasScore, heading, isSubject, panels, titleOf } from "./item.js";
import { Player } from "./player.js";
import { silence } from "./sound.js";

const POLL_MS = 5000;
const LISTED = 200;
const WAITING = ["open", "overflow", "shadow"];
const VIEWS = {
  open: ["Open", { state: "open" }],
  audits: ["Random checks", { state: "open", kind: "audit" }],
  overflow: ["Over the daily cap", { state: "overflow" }],
  shadow: ["In shadow", { state: "shadow" }],
  decided: ["Decided", { state: "decided" }],
};
const DONE = { confirm: "Confirmed", reject: "Rejected", relabel: "Labelled", unsure: "Left for another reviewer" };

/** The stretch of a topic or phrase is shown as an event, so that a long one is heard in parts as events are. */
function playerOf(item, upload) {
  if (!isSubject(item)) return new Player(upload, item, item.label);
  const event = { label: item.rule, start_s: item.start_s, end_s: item.end_s };
  return new Player({ ...upload, events: [event, ...upload.events] }, item, item.rule);
}

export class Review {
  #items = [];
  #item = null;
  #player = null;
  #decided = []; // the ids that an undo goes back through
  #running = null;
  #isClosed = false;
  #wasActive = false;
  #list = el("div.items");
  #notice = el("p.notice", { hidden: true });
  #pane = el("div.pane");

  constructor(queue) {
    this.queue = queue;
    const names = queue === "labelling" ? ["open", "decided"] : Object.keys(VIEWS);
    this.view = el("select", { ariaLabel: "Which items" }, options(names.map((name) => [name, VIEWS[name][0]])));
    this.view.onchange = () => {
      this.view.blur();
      this.#start();
    };
    this.count = el("span.faint");
    const side = el("aside", {}, el("div.row", {}, this.view, this.count), this.#notice, this.#list);
    this.element = el("div.review", { onpointerdown: () => (this.#wasActive = true) }, side, this.#pane);
    this.timer = setInterval(() => this.#poll(), POLL_MS);
    this.#start();
  }

  close() {
    this.#isClosed = true;
    clearInterval(this.timer);
    hideToast();
    this.#leave();
  }

  /** Says whether the key means something here. */
  onKey(key) {
    const action =
      {
        " ": () => this.#player?.toggle(),
        p: () => this.#player?.replay(),
        ".": () => this.#player?.step(1),
        ",": () => this.#player?.step(-1),
        j: () => this.#move(1),
        k: () => this.#move(-1),
        z: () => this.#undo(),
      }[key] ?? this.#choices().find((choice) => choice.key === key)?.act;
    this.#wasActive = true;
    action?.();
    return Boolean(action);
  }

  get #query() {
    return { queue: this.queue, ...VIEWS[this.view.value][1] };
  }

  get #isMine() {
    return this.#item?.leased_by === session.me.name && WAITING.includes(this.#item.state);
  }

  /** A key that is pressed during a step is dropped, so that it cannot decide an item that is not yet on the screen. */
  async #step(work, onError = (error) => this.#fail(error)) {
    if (this.#running) return;
    this.#running = work().catch(onError);
    await this.#running;
    this.#running = null;
  }

  #fail(error) {
    if (this.#item) complain(error);
    else
      fill(
        this.#pane,
        failed(error, () => this.#start()),
      );
  }

  /** A choice that is made with the mouse waits its turn. */
  async #afterStep(work, onError) {
    while (this.#running) await this.#running.then(() => {});
    if (!this.#isClosed) await this.#step(work, onError);
  }

  #start() {
    const onError = (error) => [
      fill(this.#list),
      fill(
        this.#pane,
        failed(error, () => this.#start()),
      ),
    ];
    return this.#afterStep(async () => {
      await this.#leave();
      fill(this.#list, loading());
      await this.#next(false);
    }, onError);
  }

  async #next(shouldPlay) {
    const { state, ...which } = this.#query;
    if (state === "open" && session.mayReview) {
      await this.#show(await send("POST", "leases", { query: which }), shouldPlay);
      this.#refresh().catch(complain);
    } else {
      await this.#refresh();
      await (this.#items.length ? this.#take(this.#items[0], shouldPlay) : this.#show(null));
    }
  }

  async #refresh() {
    const view = this.view.value;
    const items = await get("queue", { ...this.#query, limit: LISTED });
    if (view !== this.view.value) return;
    this.#items = items;
    this.#drawList();
    if (!this.#item && !this.#running) this.#drawNothing();
  }

  /** A lease is renewed only while somebody is there, so an abandoned item goes back to the others. */
  async #poll() {
    if (this.#running || document.hidden) return;
    try {
      const held = this.#isMine && this.#item;
      if (held && this.#wasActive) await request("PUT", `queue/${held.id}/lease`).catch(() => {});
      this.#wasActive = false;
      const now = held && (await get(`queue/${held.id}`));
      const isLost = now && (!WAITING.includes(now.state) || (now.leased_by && now.leased_by !== session.me.name));
      if (isLost && this.#item === held)
        await this.#step(() => this.#moveOn(`Item ${held.id} is no longer yours to review.`));
      else if (this.#item) await this.#refresh();
      else
        await this.#step(
          () => this.#next(false),
          () => {},
        );
      this.#notice.hidden = true;
    } catch (error) {
      Object.assign(this.#notice, { hidden: false, textContent: `${error.message} This list may be out of date.` });
    }
  }

  async #moveOn(why) {
    toast(why, { isError: true });
    await this.#leave();
    await this.#next(false);
  }

  async #take(item, shouldPlay) {
    await this.#leave();
    if (session.mayReview && WAITING.includes(item.state)) {
      item = await send("PUT", `queue/${item.id}/lease`).catch((error) => {
        if (error.status !== 409) throw error;
        complain(error);
        return get(`queue/${item.id}`);
      });
    }
    await this.#show(item, shouldPlay);
  }

  async #leave() {
    const held = this.#isMine && this.#item;
    this.#player?.close();
    silence();
    this.#item = this.#player = null;
    fill(this.#pane, loading());
    if (held) await request("DELETE", `queue/${held.id}/lease`, { keepalive: true }).catch(() => {});
  }

  async #show(item, shouldPlay) {
    this.#player?.close();
    this.#player = null;
    const upload = item?.source && (await getUpload(item.upload_id).catch(() => null));
    this.#item = item;
    if (this.#isClosed) return this.#leave();
    if (!item) return this.#drawNothing();
    if (upload && session.mayReview) this.#player = playerOf(item, upload);
    const absent = upload ? "Listening needs the role of a reviewer" : "Its audio is no longer stored";
    const buttons = this.#choices().map(({ key, text, style, act }) =>
      el(`button.${style}`, { onclick: act }, text, key && el("kbd", {}, key.toUpperCase())),
    );
    const main = el("section.card", {}, heading(item, upload), this.#player?.element ?? empty(absent));
    const question =
      this.#isMine && isSubject(item) && el("span.faint", {}, `Is the rule right about ${stretch(item)}?`);
    main.append(el("div.row.actions", {}, buttons, question));
    fill(this.#pane, main, panels(item, upload));
    this.#player?.open(shouldPlay);
    this.#drawList();
  }

  #choices() {
    const item = this.#item;
    if (item?.state === "decided" && session.mayReview)
      return [{ text: "Appeal", style: "plain", act: () => this.#appeal() }];
    if (!this.#isMine) return [];
    const choice = (key, text, style, decision) => ({ key, text, style, act: () => this.#decide(decision) });
    const isQuestion = item.label || item.kind === "match" || isSubject(item);
    return [
      isQuestion && choice("c", "Confirm", "confirm", "confirm"),
      (isQuestion || item.kind === "audit") && choice("r", isQuestion ? "Reject" : "None of them", "reject", "reject"),
      !isSubject(item) && choice("l", isQuestion ? "Relabel" : "Label", "plain", "relabel"),
      choice("u", "Unsure", "plain", "unsure"),
    ].filter(Boolean);
  }

  #decide(decision) {
    return this.#step(async () => {
      const item = this.#item;
      const json = { decision, ...(!isSubject(item) && this.#player?.span) };
      if (decision === "relabel") {
        const hint = "Choose a class, type a new one, or type none. Join several with |.";
        const choices = [...(await get("classes")), "none"];
        const typed = await ask({ title: "What do you hear?", hint, verb: "Label", choices });
        if (!typed || !isKnownOrWanted(typed.split("|"), choices)) return;
        json.labels = [typed];
      }
      try {
        await send("POST", `queue/${item.id}/verdicts`, { json });
      } catch (error) {
        if (error.status === 409) return this.#moveOn(error.message);
        throw error;
      }
      this.#decided.push(item.id);
      this.#item = null;
      await this.#leave();
      const action = el("button.quiet", { onclick: () => this.#undo() }, "Undo ", el("kbd", {}, "Z"));
      toast(`${DONE[decision]}: item ${item.id}.`, { action });
      await this.#next(true);
    });
  }

  #undo() {
    return this.#step(async () => {
      if (!this.#decided.length) return toast("There is nothing to undo.");
      const item = await send("POST", `queue/${this.#decided.at(-1)}/verdicts`, { json: { decision: "undo" } }).catch(
        (error) => {
          if (error.status === 409) this.#decided.pop();
          throw error;
        },
      );
      this.#decided.pop();
      toast(
        `Undone. Item ${item.id} is ${item.state === "withdrawn" ? "withdrawn, as its upload has gone" : "waiting again"}.`,
      );
      await this.#take(item, true);
      this.#refresh().catch(complain);
    });
  }

  #appeal() {
    return this.#step(async () => {
      const hint = "The verdict stands until another reviewer has given theirs.";
      const note = await ask({ title: "Why is it appealed?", hint, verb: "Appeal", required: false });
      if (note === null) return;
      this.#decided = this.#decided.filter((id) => id !== this.#item.id);
      await this.#show(await send("POST", `queue/${this.#item.id}/appeals`, { json: { note } }), false);
      await this.#refresh();
    });
  }

  #move(direction) {
    const item = this.#items[this.#items.findIndex(({ id }) => id === this.#item?.id) + direction];
    if (item) this.#step(() => this.#take(item, true));
  }

  #drawList() {
    const rows = this.#items.map((item) =>
      el(
        "button.item",
        { ariaCurrent: item.id === this.#item?.id, onclick: () => this.#afterStep(() => this.#take(item, true)) },
        el("span.row", {}, el("b.grows", {}, titleOf(item)), chipsOf(item)),
        el(
          "span.row.faint",
          {},
          el("span.grows", {}, shortName(item.upload_id, item.source)),
          hasScore(item) && el("span.score", {}, percent(item.score)),
        ),
      ),
    );
    fill(this.#list, rows);
    fill(
      this.count,
      rows.length < LISTED ? `${rows.length} item${rows.length === 1 ? "" : "s"}` : `The first ${LISTED}`,
    );
  }

  #drawNothing() {
    const isOpen = this.#query.state === "open";
    const why = this.#items.length
      ? "What is left is with other reviewers, or waits for one."
      : this.queue === "labelling"
        ? "Clips are offered here once there are indexed uploads without labels."
        : "Uploads appear here as soon as a rule or the block list flags them.";
    fill(
      this.#pane,
      el("section.card", {}, empty(isOpen ? "Nothing to review" : "There are no such items", isOpen && why)),
    );
  }
}
