// Retraining. It has a bar of its own, so that verdicts can be given and undone meanwhile.
import { call, pause, recall, remember } from "./notice.js";

const EVERY = 500;
const bar = document.querySelector("#training");
const meter = bar.querySelector("progress");
let isFollowing = false;

function tell(text, run) {
  bar.hidden = false;
  bar.firstElementChild.textContent = text;
  meter.hidden = !run;
  if (run?.total) meter.value = run.done / run.total;
  else meter.removeAttribute("value");
}

async function follow(body) {
  if (isFollowing) return;
  isFollowing = true;
  let run = await call("/api/retrain", body, tell);
  for (; run?.state === "running"; run = await call("/api/retrain", undefined, tell)) {
    remember("retraining", true);
    tell(`Retraining: ${run.stage.toLowerCase()}…`, run);
    await pause(EVERY);
  }
  isFollowing = false;
  if (!run) return;
  remember("retraining", false);
  tell(run.message ?? run.error ?? "The server was restarted during the retraining. Retrain again.");
  document.dispatchEvent(new Event("taught"));
}

document.addEventListener("click", ({ target }) => target.matches("[data-retrain]") && follow({}));
addEventListener("pageshow", () => recall("retraining") && follow());
