// The waveform and spectrogram around one stretch, under a strip that shows every event of the upload.

import { clock, el, failed, fill, loading, stretch } from "./dom.js";
import { fetchClip } from "./sound.js";
import Regions from "./wavesurfer/regions.esm.js";
import Spectrogram from "./wavesurfer/spectrogram.esm.js";
import Timeline from "./wavesurfer/timeline.esm.js";
import WaveSurfer from "./wavesurfer/wavesurfer.esm.js";

const CONTEXT_S = 5;
const LONGEST_S = 60;
const SAMPLE_RATE = 16000;
const MARKED = "rgba(255, 176, 46, 0.2)";
const OTHER = "rgba(140, 160, 255, 0.14)";

/** An event that is too long to show at once, as stretches that are not. */
function inParts({ start_s, end_s }) {
  const length = LONGEST_S - 2 * CONTEXT_S;
  return Array.from({ length: Math.ceil((end_s - start_s) / length) }, (_, n) => ({
    start_s: start_s + n * length,
    end_s: Math.min(end_s, start_s + (n + 1) * length),
  }));
}

export class Player {
  #wave = null;
  #turn = 0;
  #start = 0;
  #stage = el("div.stage");
  #strip = el("div.strip", { title: "The whole upload and its events" });
  #time = el("span.time");
  #marked = el("span.faint.marked");
  #button = el("button.round.large", { ariaLabel: "Play or pause", onclick: () => this.toggle() });

  /** `span` is the stretch that a verdict is about. Only events of `label`, if there is one, can become it. */
  constructor(upload, span, label) {
    this.upload = upload;
    [this.span] = inParts(span); // a verdict is about what can be heard
    this.label = label;
    this.events = upload.events.filter((event) => !label || event.label === label);
    const again = el("button.quiet", { onclick: () => this.replay() }, "Replay ", el("kbd", {}, "P"));
    const controls = el("div.controls", {}, this.#button, this.#time, again, this.#marked);
    this.element = el("div.player", {}, this.#stage, this.#strip, controls);
  }

  async open(shouldPlay) {
    this.close();
    const turn = this.#turn;
    const [first, last] = [this.upload.start_s, this.upload.start_s + this.upload.duration_s];
    const start = (this.#start = Math.max(first, Math.floor(this.span.start_s - CONTEXT_S)));
    const end = Math.min(last, this.span.end_s + CONTEXT_S, start + LONGEST_S);
    fill(this.#stage, loading("Loading the audio"));
    this.#drawStrip(start, end);
    try {
      const { blob, media } = await fetchClip(this.upload.id, start, end);
      if (turn !== this.#turn) return;
      const regions = Regions.create();
      await this.#create(media, regions, end - start).loadBlob(blob);
      if (turn !== this.#turn) return;
      this.#mark(regions, end);
      this.#wave.setTime(this.span.start_s - start);
      if (shouldPlay) this.replay();
    } catch (error) {
      if (turn === this.#turn)
        fill(
          this.#stage,
          failed(error, () => this.open(true)),
        );
    }
  }

  close() {
    this.#turn += 1;
    this.#wave?.pause();
    this.#wave?.destroy();
    this.#wave = null;
    this.#button.classList.remove("playing");
  }

  // A browser may refuse to play before the first click, and the button is then there.
  replay() {
    this.#wave?.play(this.span.start_s - this.#start, this.span.end_s - this.#start).catch(() => {});
  }

  toggle() {
    this.#wave?.playPause().catch(() => {});
  }

  step(direction) {
    const stops = this.events.flatMap(inParts);
    const ahead = stops.filter((stop) => direction * (stop.start_s - this.span.start_s) > 0);
    if (ahead.length) this.#moveTo(ahead.at(direction > 0 ? 0 : -1));
  }

  #moveTo({ start_s, end_s }) {
    this.span = { start_s, end_s };
    this.open(true);
  }

  #create(media, regions, length) {
    const every = length > 24 ? 5 : length > 10 ? 2 : 1;
    const wave = (this.#wave = WaveSurfer.create({
      container: fill(this.#stage),
      media,
      height: 96,
      sampleRate: SAMPLE_RATE,
      normalize: true,
      waveColor: "#7f8cb8",
      progressColor: "#c9d3ff",
      cursorColor: "#fff",
      plugins: [
        regions,
        Spectrogram.create({
          height: 150,
          fftSamples: 512,
          scale: "mel",
          frequencyMax: SAMPLE_RATE / 2,
          autoGain: true,
        }),
        Timeline.create({
          timeInterval: every,
          primaryLabelInterval: every,
          formatTimeCallback: (seconds) => clock(this.#start + seconds).replace(/\.0$/, ""),
        }),
      ],
    }));
    wave.on("timeupdate", (seconds) => fill(this.#time, clock(this.#start + seconds)));
    wave.on("play", () => this.#button.classList.add("playing"));
    wave.on("pause", () => this.#button.classList.remove("playing"));
    return wave;
  }

  #mark(regions, end) {
    const place = ({ start_s, end_s }) => ({ start: Math.max(0, start_s - this.#start), end: end_s - this.#start });
    // The library would take a string as text too, but an element leaves no doubt.
    const caption = (text, color) =>
      el("span", { style: `font: 600 12px system-ui; padding: 2px 6px; background: #11141fcc; color: ${color}` }, text);
    for (const event of this.upload.events) {
      const isMarked = event.label === this.label && event.start_s === this.span.start_s;
      if (!isMarked && event.end_s > this.#start && event.start_s < end) {
        const content = caption(event.label, "#c9d3ff");
        regions.addRegion({ ...place(event), color: OTHER, drag: false, resize: false, content });
      }
    }
    const content = caption(this.label ?? "", "#ffcf7a");
    const marked = regions.addRegion({ id: "marked", ...place(this.span), color: MARKED, minLength: 0.2, content });
    marked.element.style.boxShadow = "inset 0 0 0 1.5px #ffb02e";
    marked.on("update-end", () => {
      const [start_s, end_s] = [marked.start, marked.end].map((seconds) => +(this.#start + seconds).toFixed(3));
      this.span = { start_s, end_s };
      this.#drawStrip(this.#start, end);
    });
  }

  #drawStrip(start, end) {
    const { start_s: first, duration_s: length } = this.upload;
    const at = ({ start_s, end_s }) =>
      `left: ${((start_s - first) / length) * 100}%; width: ${((end_s - start_s) / length) * 100}%`;
    fill(
      this.#strip,
      el("i.shown", { style: at({ start_s: start, end_s: end }) }),
      this.events.map((event) => el("i.event", { style: at(event), title: `${event.label} ${stretch(event)}` })),
      el("i.chosen", { style: at(this.span) }),
    );
    this.#strip.onclick = (click) => {
      const box = this.#strip.getBoundingClientRect();
      const time = first + ((click.clientX - box.left) / box.width) * length;
      const slack = (4 / box.width) * length;
      const event = this.events
        .flatMap(inParts)
        .find(({ start_s, end_s }) => start_s - slack <= time && time <= end_s + slack);
      const start_s = +Math.max(first, Math.min(time, first + length - 3)).toFixed(3);
      this.#moveTo(event ?? { start_s, end_s: Math.min(start_s + 3, first + length) });
    };
    fill(this.#marked, `Marked: ${stretch(this.span)} of ${clock(first + length)}`);
  }
}
