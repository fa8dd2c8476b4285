// What a reviewer can do with a discovered topic. Each edit asks first, and gives a function that saves it, or nothing.

import { send } from "./api.js";
import { ask, counted } from "./dom.js";

export function editsOf(topic, topics) {
  if (!topic.id) return [];
  const others = topics.filter(({ id }) => id && id !== topic.id);
  const given = topics.filter(({ kind }) => kind === "given").map((each) => each.topic);
  const edit = (text, title, prepare) => ({ text, title, prepare });
  return [
    topic.kind === "discovered" && edit("Adopt", "Have it voted on as a given topic is", () => adopt(topic, given)),
    edit("Rename", "Give it another name", () => rename(topic)),
    others.length > 0 && edit("Merge", "Move its uploads into another topic", () => merge(topic, others)),
    edit("Release", "End its adoption, and let the next discovery regroup it", () => release(topic)),
  ].filter(Boolean);
}

const saving = (topic, verb, json, say) => async () => {
  const edited = await send("POST", `topics/${topic.id}/${verb}`, { json });
  return { edited, message: say(edited.topic) };
};

async function rename(topic) {
  const hint = "Later discoveries keep a renamed topic and its uploads.";
  const name = await ask({ title: "What is it called?", hint, verb: "Rename", value: topic.topic });
  return name && saving(topic, "rename", { name }, (now) => `Renamed to “${now}”.`);
}

async function adopt(topic, given) {
  const title = `Adopt “${topic.topic}” under which name?`;
  const choice = given.length ? "type a new one, or choose a given topic to add to" : "or type a new one";
  const hint = `Leave it empty to keep the name, ${choice}. Its typical uploads then vote as if they had been given the topic.`;
  const name = await ask({ title, hint, verb: "Adopt", choices: given, required: false });
  return name !== null && saving(topic, "adopt", { name: name.trim() || null }, (now) => `Adopted as “${now}”.`);
}

async function merge(topic, others) {
  const among = others.map((each) => [each.id, `${each.topic} (${counted(each.size, "upload")})`]);
  const hint = "The other topic keeps its name, and this one is removed.";
  const id = await ask({ title: `Merge “${topic.topic}” into which topic?`, hint, verb: "Merge", among });
  const into = others.find((each) => each.id === Number(id));
  if (!into || !confirm(`Merge “${topic.topic}” into “${into.topic}”? This cannot be undone.`)) return null;
  return saving(topic, "merge", { into: into.id }, (now) => `Merged into “${now}”.`);
}

const release = (topic) =>
  saving(topic, "release", undefined, (now) => `Released “${now}”. The next discovery may regroup its uploads.`);
