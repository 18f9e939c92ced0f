// Lays hits out in rows of true proportions, loads more on scroll, and keeps the place.
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => loadMore(entry.target)),
  { rootMargin: "800px" },
);

function arrange(root) {
  for (const hit of root.querySelectorAll(".hit, .near")) {
    hit.style.setProperty("--ratio", Math.min(Math.max(hit.dataset.ratio, 0.6), 3));
  }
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
  const side = { ArrowLeft: "prev", ArrowRight: "next" }[event.key];
  if (!side || event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  document.querySelector(`a[rel=${side}]`)?.click();
});
