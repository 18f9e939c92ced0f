// Confirming, rejecting, adding and renaming words, with undo.
import { actions, call, fetchPage, notify, recall, remember } from "./notice.js";
import "./retrain.js";
import "./round.js";
import { selected, selection } from "./selection.js";

const KEPT_ACTIONS = 50;
const MARKED = 500; // Of an action's pictures. A tab's storage is small.
const VERBS = { yes: "Added", no: "Rejected", none: "Took back" };
if (!recall("client")) remember("client", crypto.getRandomValues(new Uint32Array(2)).join("-"));
const quoted = (words) => words.map((word) => `“${word}”`).join(", ");
const pictures = (count) => `${count.toLocaleString()} ${count === 1 ? "picture" : "pictures"}`;

// Commas part words, except within a term of the collection, such as "boat, sailing".
async function typedWords(form) {
  const words = [];
  for (const part of form.word.value.split(";").map((each) => each.trim())) {
    const known = part.includes(",") && (await call(`/api/words?prefix=${encodeURIComponent(part)}`));
    const isTerm = known && known.words.some(({ word }) => word === part.toLowerCase());
    words.push(...(isTerm ? [part] : part.split(",")));
  }
  return words.map((word) => word.trim()).filter(Boolean);
}

// One change at a time, in the order of the clicks.
let queue = Promise.resolve();
export const inTurn = (work) => (queue = queue.then(work, work));

// Each tile shows the newest verdict that this tab gave it. In a round of Teach, only those on its word count.
function markHits() {
  const newestFirst = actions().reverse();
  for (const hit of document.querySelectorAll(".hit")) {
    const word = hit.querySelector("[data-word]")?.dataset.word;
    const action = newestFirst.find((each) => each.ids.includes(hit.dataset.id) && (!word || each.words.includes(word)));
    if (action) hit.dataset.verdict = action.verdict;
    else delete hit.dataset.verdict;
    const said = hit.querySelector(".said");
    if (said) said.textContent = action ? `${{ yes: "✓", no: "✕", none: "↶" }[action.verdict]} ${action.words.join(", ")}` : "";
  }
}

async function refresh() {
  const parts = [...document.querySelectorAll("[data-fresh]")];
  const page = parts.length && (await fetchPage());
  for (const part of page ? parts : []) {
    const controls = () => [...part.querySelectorAll("a, button")];
    const [fresh, focused] = [page.getElementById(part.id), controls().indexOf(document.activeElement)];
    const passed = [...part.querySelectorAll("li[hidden] [data-word]")].map((button) => button.dataset.word);
    if (fresh) part.replaceChildren(...fresh.children);
    for (const button of part.querySelectorAll("li [data-word]")) button.closest("li").hidden = passed.includes(button.dataset.word);
    // What takes the place of the pressed button takes its focus.
    if (focused >= 0) (controls()[focused] ?? controls().at(-1) ?? document.querySelector("#main")).focus();
  }
}

function changed(text, kept, offersUndo = true) {
  remember("actions", kept.slice(-KEPT_ACTIONS));
  remember("dismissed", false);
  notify(text, offersUndo);
  markHits();
  document.dispatchEvent(new Event("taught"));
}

async function act(path, body, describe, shown = { ids: [] }) {
  const reply = await call(path, body);
  if (!reply) return false;
  const text = describe(pictures(reply.count));
  if (reply.changed) changed(text, [...actions(), { text, undo: reply.undo, count: reply.changed, ...shown }]);
  else changed(`${text} You had said so before, so nothing changed.`, actions(), false);
  return true;
}

const teach = (words, verdict, ids) =>
  inTurn(() => act("/api/teach", { words, verdict, client: recall("client"), ids }, (count) => `${VERBS[verdict]} ${quoted(words)} on ${count}.`, { ids: ids.slice(0, MARKED), words, verdict }));

function rename(word, to) {
  const done = to ? `Renamed “${word}” to “${to}” on` : `Removed “${word}” from`;
  inTurn(() => act("/api/rename", { word, to }, (count) => `${done} ${count}. Retrain, so that predictions follow.`));
}

async function undo() {
  const last = actions().at(-1);
  const reply = last && (await call("/api/teach", last.undo));
  if (!reply) return;
  const part = `Undone on ${reply.count.toLocaleString()} of ${pictures(last.count)}, because someone has given a later verdict on the rest`;
  changed(`${reply.count < last.count ? part : "Undone"}: ${last.text}`, actions().slice(0, -1));
}

function askToRemove(word, count) {
  const dialog = document.querySelector("#removing");
  dialog.querySelector("h1").textContent = `Remove “${word}” from ${pictures(count)}?`;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "remove" && rename(word, "");
  dialog.showModal();
}

function askForName(word) {
  const dialog = document.querySelector("#renaming");
  const input = dialog.querySelector("input");
  dialog.querySelector("h1 span").textContent = input.value = word;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "rename" && rename(word, input.value);
  dialog.showModal();
  input.select();
}

document.addEventListener("click", ({ target, detail }) => {
  // The second click of a double click is no second action.
  if (detail > 1 || !target.matches("button")) return;
  const word = target.closest("[data-word]")?.dataset.word;
  if (target.dataset.teach) teach([word], target.dataset.teach, [target.closest("[data-id]").dataset.id]);
  else if (target.id === "undo") inTurn(undo);
  else if (target.matches("[data-remove]")) askToRemove(word, Number(target.dataset.remove));
  else if (target.matches("[data-rename]")) askForName(word);
});
selection.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (await teach(await typedWords(selection), event.submitter.value, selected())) selection.reset();
});
// Until this script has loaded, the browser would send the form itself and leave the image.
document.querySelector("#add-word input")?.removeAttribute("disabled");
document.querySelector("#add-word")?.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (await teach(await typedWords(form), "yes", [form.closest("[data-id]").dataset.id])) form.reset();
});
document.addEventListener("hits", markHits);
document.addEventListener("taught", () => inTurn(refresh));
addEventListener("pageshow", ({ persisted }) => {
  markHits();
  if (persisted) inTurn(refresh);
});

function offerUndo() {
  document.querySelector("#notice").hidden = true;
  if (actions().length && !recall("dismissed")) notify(actions().at(-1).text);
}

offerUndo();
addEventListener("pageshow", ({ persisted }) => persisted && offerUndo());
