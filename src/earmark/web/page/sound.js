// One sound plays at a time, and none is louder than the cap.

import { request } from "./api.js";
import { complain, el } from "./dom.js";

const DEFAULT_CAP_DB = -12;
const WAV_HEADER = 44; // bytes
const LONGEST_PREVIEW_S = 15;

const peaks = new WeakMap();
let playing = null;
let latestTurn = 0;

export const capDb = () => Number(localStorage.getItem("cap") ?? DEFAULT_CAP_DB);

export function setCap(decibels) {
  localStorage.setItem("cap", decibels);
  if (playing) limit(playing);
}

export function silence() {
  latestTurn += 1;
  playing?.pause();
}

function limit(media) {
  media.volume = Math.min(1, 10 ** (capDb() / 20) / peaks.get(media));
}

/** A stretch of an upload as a WAV blob, with an audio element that keeps it under the cap. */
export async function fetchClip(id, start_s, end_s) {
  const blob = await (await request("GET", "audio", { query: { id, start_s, end_s } })).blob();
  const samples = new Int16Array(await blob.arrayBuffer(), WAV_HEADER);
  const media = new Audio();
  peaks.set(media, samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 1) / 32768);
  limit(media);
  media.addEventListener("play", () => {
    if (playing !== media) playing?.pause();
    limit((playing = media));
  });
  return { blob, media };
}

export const previewButton = (clip, longest_s) =>
  plays(el("button.round", { ariaLabel: `Play ${clip.id}` }), clip, longest_s);

/** Makes a button play and pause a stretch. Of the clips that are still loading, only the last asked for is played. */
export function plays(button, { id, start_s, end_s }, longest_s = LONGEST_PREVIEW_S) {
  let media;
  button.onclick = async () => {
    if (media && !media.paused) return media.pause();
    const turn = ++latestTurn;
    try {
      const clip = await fetchClip(id, start_s, Math.min(end_s, start_s + longest_s));
      if (turn !== latestTurn) return;
      media = Object.assign(clip.media, { src: URL.createObjectURL(clip.blob) });
      media.onplay = () => button.classList.add("playing");
      media.onpause = () => {
        button.classList.remove("playing");
        URL.revokeObjectURL(clip.media.src);
      };
      await media.play();
    } catch (error) {
      if (error.name !== "AbortError") complain(error); // which only says that it was paused before it began
    }
  };
  return button;
}
