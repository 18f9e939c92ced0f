// Lays hits out in rows of true proportions, and loads more on scroll.
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => loadMore(entry.target)),
  { rootMargin: "800px" },
);

function arrange(root) {
  for (const hit of root.querySelectorAll(".hit")) {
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
  if (hadFocus) first?.focus();
}

arrange(document);
if (matchMedia("(max-width: 48rem)").matches) document.querySelector(".facets")?.removeAttribute("open");
const reload = document.querySelector("meta[name=psm-reload]");
if (reload) setTimeout(() => location.reload(), 1000 * reload.content);
