// A plane that is zoomed and dragged inside a frame. Places on it run from 0 to 1.

import { el } from "./dom.js";

const MOST_ZOOM = 24;
const MARGIN = 0.04; // of the frame, on each side
const CLICK_PX = 5; // a pointer that moves further is dragging

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export class Viewport {
  #zoom = 1;
  #centre = { x: 0.5, y: 0.5 };
  #press = null;
  plane = el("div.plane");
  frame = el("div.frame", {}, this.plane);

  /** `onHover` and `onClick` get a position in pixels of the frame. `onHover` gets null when there is none. */
  constructor({ onHover, onClick, onZoom }) {
    this.onZoom = onZoom;
    const { frame } = this;
    const position = ({ clientX, clientY }) => {
      const box = frame.getBoundingClientRect();
      return { left: clientX - box.left, top: clientY - box.top };
    };
    frame.onpointerdown = (event) => {
      if (event.button) return;
      this.#press = { ...position(event), centre: this.#centre, isDrag: false };
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = (event) => {
      if (this.#press) this.#drag(position(event));
      onHover(this.#press ? null : position(event));
    };
    frame.onpointerup = (event) => this.#press?.isDrag === false && onClick(position(event));
    frame.onlostpointercapture = () => (this.#press = null);
    frame.onpointerleave = () => onHover(null);
    frame.onwheel = (event) => {
      if (this.#zoom === 1 && event.deltaY > 0) return; // the page scrolls
      event.preventDefault();
      onHover(null);
      this.zoomBy(2 ** (-clamp(event.deltaY, -100, 100) / 200), this.#placeAt(position(event)));
    };
    this.#centreOn(this.#centre);
  }

  /** Of the whole plane, in pixels. */
  get size() {
    return { width: this.#scale * this.frame.clientWidth, height: this.#scale * this.frame.clientHeight };
  }

  /** Gives a function from a place to its position in the frame. */
  get positionOf() {
    const [{ width, height }, { clientWidth, clientHeight }, centre] = [this.size, this.frame, this.#centre];
    return ({ x, y }) => ({
      left: clientWidth / 2 + (x - centre.x) * width,
      top: clientHeight / 2 + (y - centre.y) * height,
    });
  }

  /** The place `around` stays where it is. */
  zoomBy(factor, around = this.#centre) {
    const before = this.#zoom;
    this.#zoom = clamp(before * factor, 1, MOST_ZOOM);
    const along = (axis) => around[axis] + ((this.#centre[axis] - around[axis]) * before) / this.#zoom;
    this.#centreOn({ x: along("x"), y: along("y") });
    this.onZoom();
  }

  reveal(place) {
    const isOutside = (axis) => Math.abs(place[axis] - this.#centre[axis]) > 0.5 / this.#zoom;
    if (isOutside("x") || isOutside("y")) this.#centreOn(place);
  }

  get #scale() {
    return this.#zoom * (1 - 2 * MARGIN);
  }

  #placeAt({ left, top }) {
    const [{ width, height }, origin] = [this.size, this.positionOf({ x: 0, y: 0 })];
    return { x: (left - origin.left) / width, y: (top - origin.top) / height };
  }

  #drag({ left, top }) {
    const [press, { width, height }] = [this.#press, this.size];
    const [across, down] = [left - press.left, top - press.top];
    press.isDrag ||= Math.hypot(across, down) > CLICK_PX;
    if (press.isDrag) this.#centreOn({ x: press.centre.x - across / width, y: press.centre.y - down / height });
  }

  #centreOn(place) {
    const [half, scale] = [0.5 / this.#zoom, 100 * this.#scale];
    const { x, y } = (this.#centre = { x: clamp(place.x, half, 1 - half), y: clamp(place.y, half, 1 - half) });
    this.plane.style = `width: ${scale}%; height: ${scale}%; left: ${50 - x * scale}%; top: ${50 - y * scale}%`;
    this.frame.classList.toggle("zoomed", this.#zoom > 1);
  }
}
