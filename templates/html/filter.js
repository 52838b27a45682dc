// Search, filters and paging. The address keeps them, so that a view can be passed on.
"use strict";
const matrix = document.getElementById("matrix");
const search = document.getElementById("search");
const more = document.getElementById("more");
const tiles = [...document.querySelectorAll(".tiles button")];
const rows = [...matrix.tBodies];
const page = Number(matrix.dataset.page);
const texts = new Map();
let limit = page;

const isPressed = (tile) => tile.ariaPressed === "true";
const chosen = () => tiles.filter(isPressed).map((tile) => tile.value);

function textOf(row) {
  if (!texts.has(row)) texts.set(row, row.textContent.toLowerCase());
  return texts.get(row);
}

function setOpen(row, open) {
  row.classList.toggle("open", open);
  row.querySelector("button").ariaExpanded = open;
}

function show() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const classes = chosen().map((name) => (name === "suspect" ? "doubted" : name));
  let found = 0;
  for (const row of rows) {
    const fits =
      (classes.length === 0 || classes.some((name) => row.classList.contains(name))) &&
      words.every((word) => textOf(row).includes(word));
    if (fits) found += 1;
    row.hidden = !fits;
    row.classList.toggle("later", found > limit);
  }
  document.getElementById("shown").value = found === rows.length ? `${found}` : `${found} of ${rows.length}`;
  document.getElementById("none").hidden = found > 0;
  more.hidden = found <= limit;
  more.textContent = `Show more (${found - limit} left)`;
}

function filterChanged() {
  const state = new URLSearchParams(chosen().map((name) => ["show", name]));
  if (search.value) state.set("q", search.value);
  limit = page;
  show();
  history.replaceState(null, "", `#${state}`);
}

function readAddress() {
  if (location.hash === "#stubs") return show();
  const state = new URLSearchParams(location.hash.slice(1));
  search.value = state.get("q") ?? "";
  for (const tile of tiles) tile.ariaPressed = state.getAll("show").includes(tile.value);
  const index = rows.findIndex((row) => row.dataset.id === state.get("id"));
  limit = Math.max(page, index + 1);
  show();
  if (index >= 0) {
    setOpen(rows[index], true);
    rows[index].scrollIntoView({ block: "center" });
  }
}

for (const tile of tiles) {
  tile.onclick = () => {
    tile.ariaPressed = !isPressed(tile);
    filterChanged();
  };
}
matrix.onclick = (event) => {
  const row = event.target.closest(".row")?.parentElement;
  // Selecting an id in order to copy it is no request to open the row.
  if (row && (event.target.matches("button") || getSelection().isCollapsed)) {
    setOpen(row, !row.classList.contains("open"));
  }
};
more.onclick = () => {
  limit *= 2;
  show();
};
search.oninput = filterChanged;
document.getElementById("expand").onclick = () => rows.forEach((row) => setOpen(row, true));
document.getElementById("collapse").onclick = () => rows.forEach((row) => setOpen(row, false));
onhashchange = readAddress;
readAddress();
