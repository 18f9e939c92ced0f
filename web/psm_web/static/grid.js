// Lays hits out in rows of true proportions, loads more on scroll, and keeps the place.
const CONTROLS = ":is(a, button, input)";
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => loadMore(entry.target)),
  { rootMargin: "800px" },
);

function arrange(root) {
  for (const hit of root.querySelectorAll(".hit, .near")) {
    hit.style.setProperty("--ratio", Math.min(Math.max(hit.dataset.ratio, 0.6), 3));
  }
  root.querySelectorAll(`:is(.hit, .near) ${CONTROLS}:not(.open)`).forEach((control) => (control.tabIndex = -1));
  root.querySelectorAll(".following").forEach((item) => watcher.observe(item));
}

async function loadMore(item) {
  watcher.unobserve(item);
  const response = await fetch(`${item.querySelector("a").href}&fragment=1`).catch(() => null);
  if (!response?.ok) return; // The link stays, and leads to the explanation.
  const page = document.createElement("template");
  page.innerHTML = await response.text();
  const [grid, first, hadFocus] = [item.parentElement, page.content.querySelector("a"), item.contains(document.activeElement)];
  item.replaceWith(page.content);
  arrange(grid);
  document.dispatchEvent(new Event("hits"));
  if (hadFocus) first?.focus();
}

arrange(document);
if (matchMedia("(max-width: 48rem)").matches) document.querySelector(".facets")?.removeAttribute("open");
// The tiles have only now got their sizes.
if (location.hash.startsWith("#hit-")) document.getElementById(location.hash.slice(1))?.scrollIntoView({ block: "center" });

// The browser's Back then returns to a hit that scrolling had loaded.
document.addEventListener("click", ({ target }) => {
  const hit = target.closest(".open")?.closest("[data-return]");
  if (hit && hit.dataset.return.includes("offset=")) history.replaceState(null, "", hit.dataset.return);
});
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const [step, tile] = [{ ArrowLeft: -1, ArrowRight: 1 }[event.key], event.target.closest(".hit, .near")];
  // A tile is one stop for Tab, and the arrows go round its controls.
  if (tile && step) {
    const controls = [...tile.querySelectorAll(CONTROLS)].filter((control) => control.offsetParent);
    controls.at((controls.indexOf(event.target) + step) % controls.length).focus();
  } else if (event.key === " " && event.target.matches(".open") && tile.querySelector(".select")) {
    tile.querySelector(".select").focus();
    tile.querySelector(".select").click();
    // Letting go of the key would press the box a second time.
    addEventListener("keyup", (up) => up.preventDefault(), { once: true });
  } else if (step && !event.target.matches("input")) {
    document.querySelector(`a[rel=${step < 0 ? "prev" : "next"}]`)?.click();
  } else return;
  event.preventDefault();
});
