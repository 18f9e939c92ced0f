// A round of Teach: how far it is, and what a search for the word finds now.
import { call } from "./notice.js";

const round = document.querySelector("#round");

function count() {
  const [all, answered] = [".hit", ".hit[data-verdict]"].map((hits) => round.querySelectorAll(hits).length);
  const done = round.querySelectorAll(".hit[data-verdict], .skipped").length;
  round.querySelector("progress").value = done;
  round.querySelector("#answered").textContent = `${done} of ${all}`;
  round.querySelector("#ended").hidden = done < all;
  // Answered pictures leave the queue, and the next round passes over the others.
  const next = round.querySelector("#next-round");
  const address = new URL(next.href);
  address.searchParams.set("skipped", Number(round.dataset.skipped) + all - answered);
  next.href = address;
}

async function recount() {
  count();
  const found = await call(`/api/search?size=0&facets=true&q=${encodeURIComponent(round.dataset.query)}`);
  if (found) round.querySelector("#after").textContent = found.total.toLocaleString();
}

if (round) {
  count();
  document.addEventListener("taught", recount);
  round.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-skip]")) return;
    target.closest(".hit").classList.toggle("skipped");
    count();
  });
}
