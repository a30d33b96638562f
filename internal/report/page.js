"use strict";
// The layout. Text from a log reaches the document only through textContent and attributes.

// A text longer than this may wrap.
const longText = 24;

const overflows = box => box.scrollWidth > box.clientWidth;

// Gives each cell of a list the name of its column, which it shows when the list is stacked.
function label(list) {
  const names = [...list.querySelectorAll("thead th")].map(heading => heading.textContent);
  for (const cell of list.querySelectorAll("tbody td")) {
    cell.dataset.label = names[cell.cellIndex] ?? "";
    cell.classList.toggle("long", !cell.matches(".number") && cell.textContent.length > longText);
  }
}

// A list never scrolls sideways, which would cut its figures and hide its keys. A map does, and says so.
function fit() {
  for (const list of document.querySelectorAll(".list")) {
    list.classList.remove("stacked");
    list.classList.toggle("stacked", overflows(list));
  }
  for (const map of document.querySelectorAll(".scroll")) map.classList.toggle("overflows", overflows(map));
}

const picker = document.querySelector("#picker select");
picker?.addEventListener("change", () => {
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = Number(view.dataset.view) !== picker.selectedIndex;
});

// A touch screen has no hover.
document.addEventListener("click", ({ target }) => {
  const mark = target.closest("figure [title]");
  if (mark) mark.closest("figure").querySelector("output").textContent = mark.title;
});

document.querySelectorAll(".list").forEach(label);
document.addEventListener("change", fit);
window.addEventListener("resize", fit);
fit();
