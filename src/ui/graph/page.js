const [view, picture, details] = ["view", "picture", "details"].map((id) => document.getElementById(id));
const [filter, fit] = ["filter", "fit"].map((id) => /** @type {HTMLInputElement} */ (document.getElementById(id)));
const links = /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll(".node"));
const nodes = new Map([...links].map((node) => [node.hash.slice(1), node]));
const edges = [...document.querySelectorAll("path")];
/** @type {string | null} */
let chosen = null;

/**
 * Finds every package that can be reached from `start`, by following the edges forwards or backwards.
 * @param {string} start
 * @param {"from" | "to"} near
 * @param {"from" | "to"} far
 */
function reach(start, near, far) {
  const found = new Set([start]);
  for (const id of found) {
    for (const edge of edges.filter((edge) => edge.dataset[near] === id)) found.add(edge.dataset[far]);
  }
  return found;
}

/** @param {HTMLTableRowElement} row */
function describe(row) {
  const list = document.createElement("dl");
  document.querySelectorAll("th").forEach((heading, column) => {
    const cell = row.cells[column].cloneNode(true);
    if (cell.textContent) {
      list.appendChild(document.createElement("dt")).textContent = heading.textContent;
      list.appendChild(document.createElement("dd")).append(...cell.childNodes);
    }
  });
  details.replaceChildren(list);
}

function show() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const sides = chosen ? [reach(chosen, "from", "to"), reach(chosen, "to", "from")] : [];
  for (const [id, node] of nodes) {
    const row = document.getElementById(id);
    row.hidden = !words.every((word) => node.title.toLowerCase().includes(word));
    node.classList.toggle("dim", chosen ? !sides.some((side) => side.has(id)) : row.hidden);
    for (const element of [node, row]) element.classList.toggle("chosen", id === chosen);
  }
  for (const edge of edges) {
    const ends = [edge.dataset.from, edge.dataset.to];
    const isShown = chosen
      ? sides.some((side) => ends.every((id) => side.has(id)))
      : ends.every((id) => !document.getElementById(id).hidden);
    edge.classList.toggle("dim", !isShown);
    edge.classList.toggle("near", ends.includes(chosen));
  }
  details.hidden = !chosen;
  if (chosen) describe(/** @type {HTMLTableRowElement} */ (document.getElementById(chosen)));
  const zoom = fit.checked ? Math.min(1, (view.clientWidth - 1) / parseFloat(picture.style.width)) : 1;
  picture.style.zoom = String(zoom);
}

/** @param {string | null} id */
function choose(id) {
  chosen = id;
  show();
  nodes.get(id)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  const link = target.closest("a");
  if (link) {
    event.preventDefault();
    choose(link.classList.contains("chosen") ? null : link.hash.slice(1));
  } else if (view.contains(target)) {
    choose(null);
  }
});
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
filter.addEventListener("input", () => choose(null));
fit.addEventListener("change", show);
window.addEventListener("resize", show);

document.querySelector("nav").hidden = false;
// A picture that would have to shrink by more than half is easier to read by scrolling.
fit.checked = parseFloat(picture.style.width) < 2 * view.clientWidth;
show();
// In a tall picture, the top left corner is often empty.
const first = document.querySelector(".node.critical") ?? document.querySelector(".node");
view.scrollTop = first.getBoundingClientRect().top - view.getBoundingClientRect().top - view.clientHeight / 2;
