// Uploads as points, in groups of a colour. One group can be highlighted, and one point is the current one.

import { el, fill, shortName } from "./dom.js";
import { swatch } from "./palette.js";
import { Viewport } from "./viewport.js";

const REACH_PX = 16; // from the pointer to a point
const ZOOM_STEP = 1.6;
const MOST_CAPTIONS = 12;
const CAPTION_PX = { letter: 6.5, widest: 150, height: 22 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const at = ({ x, y }) => ({ left: `${x * 100}%`, top: `${y * 100}%` });

/** The one that costs least, unless all costs are infinite. */
function cheapest(points, cost) {
  let [best, least] = [null, Infinity];
  for (const point of points) {
    const own = cost(point);
    if (own < least) [best, least] = [point, own];
  }
  return best;
}

/** The point nearest to their median, so that it lies among them even if they are scattered. */
function middleOf(points) {
  const median = (axis) => points.map((point) => point[axis]).sort((a, b) => a - b)[points.length >> 1];
  const [x, y] = [median("x"), median("y")];
  return cheapest(points, (point) => Math.hypot(point.x - x, point.y - y));
}

export class ArchiveMap {
  #groups = [];
  #chosen = null;
  #current = null;
  #dots = el("div.dots");
  #captions = el("div.captions", { ariaHidden: true });
  #ring = el("i.ring", { hidden: true });
  #tip = el("div.tip", { hidden: true });
  #viewport = new Viewport({
    onHover: (position) => this.#hover(position && this.#pointAt(position)),
    onClick: (position) => this.#pick(this.#pointAt(position), true),
    onZoom: () => this.#drawCaptions(),
  });
  #resizing = new ResizeObserver(() => this.#drawCaptions());

  /** `onPick` gets a point, and whether to play it. `describe` gives a point's topics as a text. */
  constructor({ onPick, describe }) {
    Object.assign(this, { onPick, describe });
    const { frame, plane } = this.#viewport;
    fill(plane, this.#dots, this.#captions, this.#ring);
    Object.assign(frame, {
      tabIndex: 0,
      role: "application",
      ariaLabel: "Map of the archive. The arrow keys move between uploads, and Enter plays one.",
      onkeydown: (event) => this.#onOwnKey(event),
    });
    const button = (text, ariaLabel, key) =>
      el("button", { ariaLabel, title: ariaLabel, onclick: () => this.onKey(key) }, text);
    const zoom = [button("+", "Zoom in", "+"), button("−", "Zoom out", "-"), button("Fit", "Fit the whole map", "0")];
    this.zoomButtons = el("div.row.zoom", {}, zoom);
    this.element = el("div.map", {}, frame, this.#tip);
    this.#resizing.observe(frame);
  }

  close() {
    this.#resizing.disconnect();
  }

  draw(groups) {
    this.#groups = groups;
    const count = groups.reduce((sum, group) => sum + group.points.length, 0);
    this.#dots.style = `--size: ${count > 600 ? 7 : count > 150 ? 9 : 12}px`;
    const dot = (group, point) => {
      const element = swatch(group);
      Object.assign(element.style, at(point));
      return element;
    };
    const layer = (group) =>
      el(
        "div",
        {},
        group.points.map((point) => dot(group, point)),
      );
    fill(this.#dots, groups.map(layer));
    const current = this.#current && groups.flatMap(({ points }) => points).find(({ id }) => id === this.#current.id);
    this.#mark(current ?? null);
    if (current) this.onPick(current, false);
  }

  highlight(chosen) {
    this.#chosen = chosen;
    this.#groups.forEach((group, n) => {
      this.#dots.children[n].className = !chosen ? "" : group === chosen ? "chosen" : "dimmed";
    });
    this.#drawCaptions();
  }

  /** Says whether the key means something here. */
  onKey(key) {
    const zoom = (factor) => () => {
      this.#viewport.zoomBy(factor);
      if (this.#current) this.#viewport.reveal(this.#current);
    };
    const action = {
      j: () => this.#step(1),
      k: () => this.#step(-1),
      p: () => this.#pick(this.#current, true),
      "+": zoom(ZOOM_STEP),
      "=": zoom(ZOOM_STEP),
      "-": zoom(1 / ZOOM_STEP),
      0: zoom(0),
    }[key];
    action?.();
    return Boolean(action);
  }

  get #highlighted() {
    return this.#chosen?.points ?? this.#groups.flatMap(({ points }) => points);
  }

  #onOwnKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) this.#pick(this.#towards(ARROWS[event.key]), false);
    else if (["Enter", " "].includes(event.key)) this.#pick(this.#current ?? middleOf(this.#highlighted), true);
    else return;
    event.preventDefault();
  }

  #towards([right, down]) {
    const from = this.#current;
    if (!from) return middleOf(this.#highlighted);
    return cheapest(this.#highlighted, ({ x, y }) => {
      const ahead = (x - from.x) * right + (y - from.y) * down;
      const aside = (x - from.x) * down + (y - from.y) * right;
      return ahead > 0 ? ahead + 2 * Math.abs(aside) : Infinity;
    });
  }

  #step(direction) {
    const points = this.#highlighted;
    const index = points.indexOf(this.#current);
    this.#pick(points.at(index < 0 ? Math.min(0, direction) : (index + direction) % points.length), true);
  }

  /** A highlighted point wins over a dimmed one that is nearer. */
  #pointAt({ left, top }) {
    const { positionOf } = this.#viewport;
    const distance = (point) => {
      const position = positionOf(point);
      const pixels = Math.hypot(position.left - left, position.top - top);
      return pixels <= REACH_PX ? pixels : Infinity;
    };
    return (
      cheapest(this.#highlighted, distance) ??
      cheapest(
        this.#groups.flatMap(({ points }) => points),
        distance,
      )
    );
  }

  #pick(point, shouldPlay) {
    if (!point) return;
    this.#mark(point);
    this.#viewport.reveal(point);
    this.onPick(point, shouldPlay);
  }

  #mark(point) {
    this.#current = point;
    this.#ring.hidden = !point;
    if (point) Object.assign(this.#ring.style, at(point));
  }

  #hover(point) {
    const { frame, positionOf } = this.#viewport;
    this.#tip.hidden = !point;
    frame.classList.toggle("on-point", Boolean(point));
    if (!point) return;
    fill(this.#tip, el("b", {}, shortName(point.id, point.source)), el("small", {}, this.describe(point)));
    const [{ left, top }, { offsetWidth: width, offsetHeight: height }] = [positionOf(point), this.#tip];
    const inside = Math.max(0, Math.min(left - width / 2, frame.clientWidth - width));
    this.#tip.style = `translate: ${inside}px ${top > height + 12 ? top - height - 12 : top + 16}px`;
  }

  /** Names the largest groups where they lie, leaving out a name that would cover another. Zooming makes room. */
  #drawCaptions() {
    const [{ width, height }, placed] = [this.#viewport.size, []];
    const most = (MOST_CAPTIONS * width) / this.#viewport.frame.clientWidth;
    for (const { name, points } of this.#chosen ? [this.#chosen] : this.#groups) {
      if (name === null || !points.length || placed.length >= most) continue;
      const half = Math.min(CAPTION_PX.widest, name.length * CAPTION_PX.letter + 12) / 2 / width;
      const middle = middleOf(points);
      const [x, y] = [Math.max(half, Math.min(middle.x, 1 - half)), middle.y];
      const covers = (other) =>
        Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) * height < CAPTION_PX.height;
      if (!placed.some(covers)) placed.push({ name, x, y, half });
    }
    const caption = (each) => {
      const element = el(each.y * height < 2 * CAPTION_PX.height ? "span.below" : "span", {}, each.name);
      Object.assign(element.style, at(each));
      return element;
    };
    fill(this.#captions, placed.map(caption));
  }
}
