// Working through the backlog by keyboard.
import { call } from "./notice.js";
import { inTurn } from "./teach.js";

const bar = document.querySelector("#backlog");
const top = () => document.querySelector("#predicted li:has([data-teach]):not([hidden])");
const goOn = (to) => inTurn(() => location.assign(to.dataset.to));

function answer(verdict) {
  const line = top();
  line?.querySelector(`[data-teach=${verdict}]`).click();
  // At once, so that a quick second key is for the next word.
  if (line) line.hidden = true;
}

const [done, skip] = [bar.querySelector("#done"), bar.querySelector("#skip")];
const KEYS = {
  y: () => answer("yes"),
  n: () => answer("no"),
  p: () => top() && (top().hidden = true),
  a: () => document.querySelector("#add-word input").focus(),
  d: () => done.click(),
  s: () => skip.click(),
};

done.addEventListener("click", () => inTurn(async () => (await call("/api/reviewed", { ids: [bar.dataset.id] })) && location.assign(done.dataset.to)));
skip.addEventListener("click", () => goOn(skip));
document.querySelector("#add-word").addEventListener("reset", () => document.activeElement.blur());
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (!Object.hasOwn(KEYS, event.key) || event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
