// Elements are built here and nowhere else, and strings only ever become text nodes.

export function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const loading = (text = "Loading") => el("div.state.loading", { role: "status" }, el("i.spinner"), text);

export const empty = (title, text) => el("div.state", {}, el("h3", {}, title), text && el("p", {}, text));

export const failed = (error, retry) =>
  el(
    "div.state.failed",
    { role: "alert" },
    el("p", {}, error.message),
    retry && el("button", { onclick: retry }, "Try again"),
  );

export const card = (title, ...children) => el("section.card", {}, el("h2", {}, title), children);

export const chip = (text, kind = "plain") => el(`span.chip.${kind}`, {}, text);

export const facts = (pairs) =>
  el(
    "dl.facts",
    {},
    pairs.filter(([, value]) => value || value === 0).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );

export function table(columns, rows) {
  const row = (tag, cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(tag, {}, cell)),
    );
  const body = el(
    "tbody",
    {},
    rows.map((cells) => row("td", cells)),
  );
  return el("div.scrolls", {}, el("table", {}, el("thead", {}, row("th", columns)), body));
}

export const options = (pairs) => pairs.map(([value, text]) => el("option", { value }, text));

const latest = new WeakMap();

/** Shows what `make` resolves to, with the loading and error states. A later call for the element wins. */
export async function load(element, make, text) {
  latest.set(element, make);
  fill(element, loading(text));
  const content = await make().catch((error) => failed(error, () => load(element, make, text)));
  if (latest.get(element) === make) fill(element, content);
}

let toastTimer;

export function toast(text, { isError = false, action } = {}) {
  const element = fill(document.getElementById("toast"), el("span", {}, text), action);
  element.className = isError ? "shown error" : "shown";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, 6000);
}

export const hideToast = () => (document.getElementById("toast").className = "");

export const complain = (error) => toast(error.message, { isError: true });

/** Resolves to what was typed, or to the value that was chosen `among` pairs of a value and a text, or to null. */
export function ask({ title, hint, verb, choices = [], among, value = "", required = true }) {
  const input = among
    ? el("select", { required, ariaLabel: title }, options([["", "Choose one"], ...among]))
    : el("input", { required, value, ariaLabel: title, autocomplete: "off", maxLength: 500 });
  if (!among) input.setAttribute("list", "choices");
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = el(
    "form",
    { method: "dialog" },
    el("h2", {}, title),
    input,
    el("datalist", { id: "choices" }, options(choices.map((choice) => [choice, ""]))),
    el("p.faint", {}, hint),
    el("div.row", {}, el("button.primary", { value: "yes" }, verb), cancel),
  );
  const dialog = document.body.appendChild(el("dialog", {}, form));
  dialog.showModal();
  input.select?.();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue ? input.value : null);
    };
  });
}

/** A typing mistake would otherwise make a class. */
export function isKnownOrWanted(names, classes) {
  const known = classes.map((name) => name.toLowerCase());
  const unknown = names.filter((name) => !known.includes(name.trim().toLowerCase()));
  return !unknown.length || confirm(`Make the new class “${unknown.join("”, “")}”?`);
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const stretch = ({ start_s, end_s }) => `${clock(start_s)}–${clock(end_s)}`;

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(share * 100)}%`;

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** A file's name, or the id where the source says less. */
export const shortName = (id, source) => (source?.startsWith("/") ? source.split("/").pop() : id);
