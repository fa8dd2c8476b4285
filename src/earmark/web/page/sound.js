// One sound plays at a time, and none is louder than the cap.

import { request } from "./api.js";
import { complain, el } from "./dom.js";

const DEFAULT_CAP_DB = -12;
const WAV_HEADER = 44; // bytes
const LONGEST_PREVIEW_S = 15;

const peaks = new WeakMap();
let playing = null;

export const capDb = () => Number(localStorage.getItem("cap") ?? DEFAULT_CAP_DB);

export function setCap(decibels) {
  localStorage.setItem("cap", decibels);
  if (playing) limit(playing);
}

export const silence = () => playing?.pause();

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
    if (playing !== media) silence();
    limit((playing = media));
  });
  return { blob, media };
}

export function previewButton({ id, start_s, end_s }) {
  const button = el("button.round", { ariaLabel: `Play ${id}` });
  let media;
  button.onclick = async () => {
    if (media && !media.paused) return media.pause();
    try {
      const clip = await fetchClip(id, start_s, Math.min(end_s, start_s + LONGEST_PREVIEW_S));
      media = Object.assign(clip.media, { src: URL.createObjectURL(clip.blob) });
      media.onplay = () => button.classList.add("playing");
      media.onpause = () => {
        button.classList.remove("playing");
        URL.revokeObjectURL(clip.media.src);
      };
      await media.play();
    } catch (error) {
      complain(error);
    }
  };
  return button;
}
