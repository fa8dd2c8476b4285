// Signing in, the tabs and the keyboard.

import { get, session } from "./api.js";
import { fill } from "./dom.js";
import { Review } from "./review.js";
import { Search } from "./search.js";
import { capDb, setCap, silence } from "./sound.js";
import { Status } from "./status.js";
import { Topics } from "./topics.js";

const VIEWS = {
  "#queue": () => new Review("moderation"),
  "#labelling": () => new Review("labelling"),
  "#search": () => new Search(),
  "#topics": () => new Topics(),
  "#status": () => new Status(),
};
const byId = (id) => document.getElementById(id);
const [form, app, cap] = ["sign-in", "app", "cap"].map(byId);

let view = null;

function closeView() {
  view?.close?.();
  view = null;
  silence();
}

function route() {
  if (!session.me) return;
  closeView();
  const hash = Object.hasOwn(VIEWS, location.hash) ? location.hash : "#queue";
  for (const link of app.querySelectorAll("nav a")) link.ariaCurrent = link.hash === hash && "page";
  view = VIEWS[hash]();
  fill(app.querySelector("main"), view.element);
}

async function signIn(token) {
  session.token = token;
  try {
    session.me = await get("me");
  } catch (error) {
    return signOut(error.message);
  }
  form.reset();
  [form.hidden, app.hidden] = [true, false];
  fill(byId("who"), `${session.me.name} · ${session.me.role}`);
  route();
}

function signOut(problem) {
  closeView();
  session.me = session.token = null;
  fill(app.querySelector("main"));
  [form.hidden, app.hidden] = [false, true];
  fill(form.querySelector(".problem"), problem);
  form.token.focus();
}

form.onsubmit = (event) => {
  event.preventDefault();
  signIn(form.token.value.replace(/[^!-~]/g, "")); // a pasted token often brings spaces along
};
session.onEnd = signOut;
byId("sign-out").onclick = () => signOut();
byId("show-keys").onclick = () => byId("keys").showModal();

const showCap = () => fill(byId("cap-shown"), `${cap.value} dB`);
cap.value = capDb();
cap.oninput = () => [setCap(cap.value), showCap()];
showCap();

addEventListener("hashchange", route);
addEventListener("pagehide", closeView);
addEventListener("pageshow", (event) => event.persisted && route());
addEventListener("dragover", (event) => event.preventDefault()); // or a file that misses would replace the page
addEventListener("drop", (event) => event.preventDefault());
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range]), select, dialog, dialog *");
  if (!view || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "?") byId("keys").showModal();
  else if (view.onKey?.(event.key.toLowerCase())) event.preventDefault();
});

session.token ? signIn(session.token) : signOut();
