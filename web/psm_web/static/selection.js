// Selecting hits: one, a range with Shift, or all that a search has. A tab's selection lasts across searches.
import { call, notify, recall, remember } from "./notice.js";

export const selection = document.querySelector("#selection");
const all = document.querySelector("#select-all");
const toggle = document.querySelector("#selecting");
const boxes = () => [...document.querySelectorAll(".select")];
const idOf = (box) => box.closest("[data-id]").dataset.id;
let last = null;

export const selected = () => recall("selected") ?? [];

function show() {
  const ids = new Set(selected());
  boxes().forEach((box) => (box.checked = ids.has(idOf(box))));
  const elsewhere = ids.size - boxes().filter((box) => box.checked).length;
  selection.hidden = !ids.size;
  const count = `${ids.size.toLocaleString()} selected`;
  document.querySelector("#selected").textContent = elsewhere > 0 ? `${count}, ${elsewhere.toLocaleString()} not on this page` : count;
}

function change(ids, isSelected) {
  const changed = new Set(ids);
  const others = selected().filter((id) => !changed.has(id));
  remember("selected", isSelected ? [...others, ...changed] : others);
  show();
}

async function handOver(way) {
  const kept = await call("/api/selections", { ids: selected() });
  if (kept) location.assign(kept[way]);
}

document.addEventListener("click", ({ target, shiftKey }) => {
  if (target.dataset.handOver) handOver(target.dataset.handOver);
  if (!target.matches(".select")) return;
  const [from, to] = [shiftKey && last?.isConnected ? last : target, target].map((box) => boxes().indexOf(box)).sort((a, b) => a - b);
  last = target;
  change(boxes().slice(from, to + 1).map(idOf), target.checked);
});
all?.addEventListener("click", async () => {
  const { query, strictness, digest } = all.dataset;
  const hits = await call("/api/hits", { query, digest, strictness: JSON.parse(strictness) });
  if (!hits) return;
  // A concept's name is for its members alone.
  if ("alone" in all.dataset) remember("selected", []);
  change(hits.ids, true);
  selection.elements[0].focus();
});
toggle?.addEventListener("click", () => (toggle.ariaPressed = String(toggle.ariaPressed !== "true")));
document.querySelector("#copy-link")?.addEventListener("click", async () => {
  const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  notify(copied ? "The link is copied." : `Copy this link: ${location.href}`, false);
});
document.addEventListener("hits", show);
addEventListener("pageshow", show);
document.addEventListener("keydown", (event) => {
  // From a ticked picture straight to the bar, past the rest of an endless grid.
  if (event.key !== "Enter" || !event.target.matches(".select") || selection.hidden) return;
  event.preventDefault();
  selection.elements[0].focus();
});
selection.addEventListener("reset", () => change(selected(), false));
