// Pages that wait for an index or for the engine, and the banner that follows a run.
import { fetchPage, pause, recall, remember } from "./notice.js";

const EVERY = 3000;
const box = document.querySelector("#q");

function reload() {
  remember("typed", box.value === box.defaultValue ? null : box.value);
  location.reload();
}

async function wait() {
  for (let waiting; (waiting = document.querySelector("[data-waiting]")); ) {
    await pause(EVERY);
    const page = await fetchPage();
    const still = page?.querySelector("[data-waiting]");
    if (still) waiting.replaceWith(still);
    else if (page?.querySelector("#main")) return reload();
  }
}

async function follow() {
  for (let banner; (banner = document.querySelector("[data-follow]")); ) {
    await pause(EVERY);
    const fresh = (await fetchPage(banner.dataset.follow))?.querySelector("#standing");
    // The hits on the page are those of an earlier stage. A form that is being filled in is left alone.
    const isBusy = document.querySelector("#selection:focus-within, dialog[open]");
    if (fresh && fresh.dataset.stage !== banner.dataset.stage) {
      if (!isBusy) return reload();
    } else if (fresh && fresh.outerHTML !== banner.outerHTML) banner.replaceWith(fresh);
  }
}

if (recall("typed")) {
  box.value = recall("typed");
  box.focus();
}
remember("typed", null);
if (document.querySelector("[data-waiting]")) wait();
else follow();
