// The search box: pictures by drop, paste or pick, and completion of words.
import { call, notify, recall, remember } from "./notice.js";

const LONGEST_PHRASE = 3;
const OPTIONS = 8;
const VALUES = 3;
const form = document.querySelector("#search");
const picker = document.querySelector("#files");

async function addPictures(files) {
  if (!files.length) return;
  const [picked, refusals] = [[...files], []];
  for (const file of picked) {
    notify(`Reading ${file.name}…`);
    const upload = await call("/api/uploads", file, (error) => refusals.push(`${file.name}: ${error}`));
    if (upload) form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "with", value: `like:${upload.id}`, className: "new" }));
  }
  picker.value = "";
  if (refusals.length === picked.length) return notify(refusals.join(" "));
  remember("refusals", refusals.join(" "));
  form.sort?.remove();
  form.submit();
}

// A link or form that changes the search takes along what has been typed since.
document.addEventListener("click", ({ target }) => {
  const link = target.closest("[data-keeps-text] a");
  if (!link || form.q.value === form.q.defaultValue) return;
  const address = new URL(link.href);
  address.searchParams.set("q", form.q.value);
  link.href = address;
});
document.addEventListener("submit", ({ target }) => {
  if (target.closest("[data-keeps-text]")) target.q.value = form.q.value;
});

document.querySelector("#pick").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => addPictures(picker.files));
document.addEventListener("paste", (event) => addPictures(event.clipboardData.files));
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  form.classList.add("dropping");
});
document.addEventListener("dragleave", () => form.classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  form.classList.remove("dropping");
  addPictures(event.dataTransfer.files);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=checkbox])")) return;
  event.preventDefault();
  form.q.select();
});
// Back may restore this page as it was left, with an upload that its address does not have.
addEventListener("pageshow", () => {
  form.querySelectorAll(".new").forEach((input) => input.remove());
  if (recall("refusals")) notify(recall("refusals"));
  remember("refusals", null);
});

function complete(input, number) {
  const list = Object.assign(document.createElement("ul"), { id: `options-${number}`, role: "listbox", hidden: true, ariaLabel: "Words" });
  input.after(list);
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", list.id);
  const inQuery = input.dataset.complete === "last";
  // What may be the start of a word or phrase, the longest first: `casual sh`, and then `sh`.
  function beginnings() {
    if (!inQuery) return [input.value.split(/[,;]/).at(-1).trimStart()].filter(Boolean);
    const words = input.value.match(/(?:^|\s)-?((?:[^\s:"^-][^\s:"^]* )*[^\s:"^]+)$/)?.[1].split(" ").slice(-LONGEST_PHRASE) ?? [];
    return words.map((_, start) => words.slice(start).join(" ").replace(/^-/, "")).filter(Boolean);
  }
  let active = -1;

  function mark(index) {
    active = index;
    [...list.children].forEach((option, place) => (option.ariaSelected = String(place === index)));
    if (index < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", list.children[index].id);
  }

  function show(words) {
    list.replaceChildren(
      ...words.map(({ word, count, field, typed }, place) => {
        const option = Object.assign(document.createElement("li"), { id: `${list.id}-${place}`, role: "option" });
        option.append(word, Object.assign(document.createElement("small"), { textContent: field ?? count.toLocaleString() }));
        option.addEventListener("mousedown", (event) => (event.preventDefault(), choose(word, typed, field)));
        return option;
      }),
    );
    list.hidden = !words.length;
    input.ariaExpanded = String(!list.hidden);
    mark(-1);
  }

  function choose(word, typed, field) {
    const quoted = (text) => (inQuery && /[\s:"^]|^-|\.\./.test(text) ? JSON.stringify(text) : text);
    input.value = input.value.slice(0, -typed.length) + (field ? `${quoted(field)}:` : "") + quoted(word);
    show([]);
    if (inQuery) input.form.submit();
  }

  input.addEventListener("input", async () => {
    const text = input.value;
    mark(-1);
    const replies = beginnings().map(async (typed) => {
      const reply = await call(`/api/words?size=${OPTIONS}&values=${inQuery}&prefix=${encodeURIComponent(typed)}`, undefined, () => {});
      const values = reply?.values?.slice(0, VALUES).map(({ field, value }) => ({ word: value, field })) ?? [];
      return [...(reply?.words.slice(0, OPTIONS - values.length) ?? []), ...values].map((entry) => ({ ...entry, typed }));
    });
    const found = (await Promise.all(replies)).flat();
    const words = found.filter((entry, place) => found.findIndex((other) => other.word.toLowerCase() === entry.word.toLowerCase()) === place);
    if (text === input.value && document.activeElement === input) show(words.slice(0, OPTIONS));
  });
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    const [step, count] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], list.children.length];
    if (list.hidden) return;
    if (step) mark(((active + 1 + step + count + 1) % (count + 1)) - 1);
    else if (event.key === "Enter" && active >= 0) list.children[active].dispatchEvent(new Event("mousedown"));
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });
  // On a slow line, typing can start before this script has come.
  if (input.value !== input.defaultValue) input.dispatchEvent(new Event("input"));
}

document.querySelectorAll("[data-complete]").forEach(complete);
