// Confirming, rejecting and adding words, with undo; and retraining.
import { call, notify } from "./notice.js";

const selection = document.querySelector("#selection");
const detail = document.querySelector("[data-reload]");
const ticked = () => [...document.querySelectorAll(".select:checked")].map((box) => box.closest("[data-id]").dataset.id);
// In the tab's storage, so that undo outlives a reload.
const undos = JSON.parse(sessionStorage.undos ?? "[]");

function report(text, verdicts) {
  sessionStorage.undos = JSON.stringify(undos.slice(-50));
  if (detail?.dataset.id in verdicts) {
    sessionStorage.notice = text;
    return location.reload();
  }
  for (const hit of document.querySelectorAll(".hit")) {
    if (Object.hasOwn(verdicts, hit.dataset.id)) hit.dataset.verdict = verdicts[hit.dataset.id];
  }
  notify(text, { undo: undos.length > 0, retrain: true });
}

async function teach(word, ids, verdict) {
  const reply = await call("/api/teach", { word, ids, verdict });
  if (!reply) return false;
  undos.push(reply.undo);
  const verb = { yes: "Added", no: "Rejected", none: "Took back" }[verdict];
  report(`${verb} “${word}” on ${ids.length} ${ids.length === 1 ? "picture" : "pictures"}.`, Object.fromEntries(ids.map((id) => [id, verdict])));
  return true;
}

async function undo() {
  const last = undos.at(-1);
  if (!(await call("/api/teach", last))) return;
  undos.pop();
  report(`Undid “${last.word}”.`, last.verdicts);
}

async function follow(run) {
  sessionStorage.retraining = "yes";
  for (; run?.state === "running"; run = await call("/api/retrain")) {
    notify(`Retraining: ${run.stage.toLowerCase()}…`, { progress: run });
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
  if (!run) return;
  delete sessionStorage.retraining;
  if (run.state !== "idle") notify(run.state === "done" ? "Retrained. Searches now use what you taught." : run.error);
}

function showSelection() {
  selection.hidden = !ticked().length;
  document.querySelector("#selected").textContent = `${ticked().length} selected`;
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.teach) teach(button.dataset.word, [button.closest("[data-id]").dataset.id], button.dataset.teach);
  else if (button?.id === "undo") undo();
  else if (button?.matches("[data-retrain]")) follow(await call("/api/retrain", {}));
});
document.addEventListener("change", showSelection);
addEventListener("pageshow", showSelection);
document.addEventListener("keydown", (event) => {
  // From a ticked picture straight to the word, past the rest of an endless grid.
  if (event.key !== "Enter" || !event.target.matches(".select") || selection.hidden) return;
  event.preventDefault();
  selection.word.focus();
});
selection.addEventListener("reset", () => {
  document.querySelectorAll(".select:checked").forEach((box) => (box.checked = false));
  showSelection();
});
selection.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (await teach(selection.word.value, ticked(), event.submitter.value)) selection.reset();
});
document.querySelector("#add-word")?.addEventListener("submit", (event) => {
  event.preventDefault();
  teach(event.target.word.value, [detail.dataset.id], "yes");
});

if (sessionStorage.notice) notify(sessionStorage.notice, { undo: undos.length > 0, retrain: true });
delete sessionStorage.notice;
if (sessionStorage.retraining) call("/api/retrain").then(follow);
