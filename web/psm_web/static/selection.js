// Selecting hits: one, a range with Shift, or all that a search has.
export const selection = document.querySelector("#selection");
const all = document.querySelector("#select-all");
const toggle = document.querySelector("#selecting");
const boxes = () => [...document.querySelectorAll(".select")];
const ticked = () => boxes().filter((box) => box.checked).map((box) => box.closest("[data-id]").dataset.id);
let [isAll, last] = [false, null];

// The pictures as /api/teach takes them, and the ids of those that are on the page.
export function selected() {
  const { query, strictness, digest } = all?.dataset ?? {};
  return [isAll ? { query, digest, strictness: JSON.parse(strictness) } : { ids: ticked() }, ticked()];
}

function show() {
  if (isAll) boxes().forEach((box) => (box.checked = true));
  selection.hidden = !ticked().length;
  document.querySelector("#selected").textContent = `${(isAll ? Number(all.dataset.total) : ticked().length).toLocaleString()} selected`;
}

document.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches(".select")) return;
  const [from, to] = [last ?? target, target].map((box) => boxes().indexOf(box)).sort((a, b) => a - b);
  if (shiftKey) boxes().slice(from, to + 1).forEach((box) => (box.checked = target.checked));
  [isAll, last] = [false, target];
  show();
});
all?.addEventListener("click", () => {
  isAll = true;
  show();
  selection.word.focus();
});
toggle?.addEventListener("click", () => (toggle.ariaPressed = String(toggle.ariaPressed !== "true")));
document.addEventListener("hits", show);
addEventListener("pageshow", show);
document.addEventListener("keydown", (event) => {
  // From a ticked picture straight to the word, past the rest of an endless grid.
  if (event.key !== "Enter" || !event.target.matches(".select") || selection.hidden) return;
  event.preventDefault();
  selection.word.focus();
});
selection.addEventListener("reset", () => {
  isAll = false;
  boxes().forEach((box) => (box.checked = false));
  show();
});
