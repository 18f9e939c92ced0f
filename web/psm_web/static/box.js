// The search box: pictures by drop, paste or pick, and completion of words.
import { call, notify } from "./notice.js";

const form = document.querySelector("#search");
const picker = document.querySelector("#files");

async function addPictures(files) {
  let added = 0;
  for (const file of [...files]) {
    notify(`Reading ${file.name}…`);
    const upload = await call("/api/uploads", file);
    if (!upload) break;
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "with", value: `like:${upload.id}`, className: "new" }));
    added += 1;
  }
  picker.value = "";
  if (added) form.submit();
}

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
addEventListener("pageshow", (event) => {
  if (!event.persisted || !form.querySelector(".new")) return;
  form.querySelectorAll(".new").forEach((input) => input.remove());
  document.querySelector("#notice").hidden = true;
});

function complete(input, number) {
  const list = Object.assign(document.createElement("ul"), { id: `options-${number}`, role: "listbox", hidden: true, ariaLabel: "Words" });
  input.after(list);
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", list.id);
  const inQuery = input.dataset.complete === "last";
  const typed = () => (inQuery ? input.value.match(/(?:^|\s)-?([^\s:"^]*)$/)?.[1] ?? "" : input.value);
  let active = -1;

  function mark(index) {
    active = index;
    [...list.children].forEach((option, place) => (option.ariaSelected = String(place === index)));
    if (index < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", list.children[index].id);
  }

  function show(words) {
    list.replaceChildren(
      ...words.map(({ word, count }, place) => {
        const option = Object.assign(document.createElement("li"), { id: `${list.id}-${place}`, role: "option" });
        option.append(word, Object.assign(document.createElement("small"), { textContent: count.toLocaleString() }));
        option.addEventListener("mousedown", (event) => (event.preventDefault(), choose(word)));
        return option;
      }),
    );
    list.hidden = !words.length;
    input.ariaExpanded = String(!list.hidden);
    mark(-1);
  }

  function choose(word) {
    const quoted = inQuery && /[\s:"^]|^-/.test(word) ? JSON.stringify(word) : word;
    // `polar be` completes to `polar bear`, not to `polar "polar bear"`.
    const starts = [...input.value.matchAll(/[^\s-]\S*/g)].map((match) => match.index);
    const start = starts.find((at) => word.startsWith(input.value.slice(at).toLowerCase()));
    input.value = input.value.slice(0, inQuery ? (start ?? input.value.length - typed().length) : 0) + quoted;
    show([]);
    if (inQuery) input.form.submit();
  }

  input.addEventListener("input", async () => {
    const prefix = typed();
    mark(-1);
    const response = prefix && (await fetch(`/api/words?size=8&prefix=${encodeURIComponent(prefix)}`).catch(() => null));
    const words = response?.ok ? (await response.json()).words : [];
    if (prefix === typed() && document.activeElement === input) show(words);
  });
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    const [step, count] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], list.children.length];
    if (list.hidden) return;
    if (step) mark(((active + 1 + step + count + 1) % (count + 1)) - 1);
    else if (event.key === "Enter" && active >= 0) choose(list.children[active].firstChild.data);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });
}

document.querySelectorAll("[data-complete]").forEach(complete);
