// A round of Teach: how far it is, and what has changed for the word since it began.
import { call, root } from "./notice.js";

const SHOWN = 12;
const round = document.querySelector("#round");
const ask = () => call(`/api/word?word=${encodeURIComponent(round.dataset.judged)}`);
const percent = (share) => `${Math.round(100 * share)}%`;

function count() {
  const [all, done] = [".hit", ".hit[data-verdict], .skipped"].map((hits) => round.querySelectorAll(hits).length);
  round.querySelector("progress").value = done;
  round.querySelector("#answered").textContent = `${done} of ${all}`;
  round.querySelector("#ended").hidden = done < all;
}

function list(name, ids, others) {
  const known = new Set(others);
  const changed = ids.filter((id) => !known.has(id));
  const part = round.querySelector(`#${name}`);
  part.hidden = !changed.length;
  part.querySelector("b").textContent = changed.length.toLocaleString();
  part.querySelector(".strip").replaceChildren(
    ...changed.slice(0, SHOWN).map((id) => {
      const link = Object.assign(document.createElement("a"), { href: `${root}/image?id=${encodeURIComponent(id)}` });
      link.append(Object.assign(document.createElement("img"), { src: `${root}/thumbnail?id=${encodeURIComponent(id)}`, alt: id }));
      return link;
    }),
  );
}

async function compare(before) {
  count();
  const now = await ask();
  if (!now || !before) return;
  const earlier = before.ids.length ? `, against ${percent(before.expected)} when this round began` : "";
  round.querySelector("#expected").textContent = now.ids.length ? `Of its ${now.ids.length.toLocaleString()} likely ${now.ids.length === 1 ? "picture" : "pictures"}, ${percent(now.expected)} are expected to be right${earlier}.` : "";
  list("gained", now.ids, before.ids);
  list("dropped", before.ids, now.ids);
}

if (round) {
  const before = ask();
  count();
  document.addEventListener("taught", async () => compare(await before));
  round.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-skip]")) return;
    target.closest(".hit").classList.toggle("skipped");
    count();
  });
}
