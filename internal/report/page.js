"use strict";
// The table. Text from a log reaches the document only through textContent.

const { columns, rows } = JSON.parse(document.getElementById("data").textContent);
const [table, search, status, more] = ["states", "search", "shown", "more"].map(id => document.getElementById(id));
const firstRows = 25;
const collator = new Intl.Collator("en", { numeric: true });
let ordered = rows;
let limit = firstRows;

function addCell(row, tag, column) {
  const cell = row.appendChild(document.createElement(tag));
  cell.classList.toggle("number", column.numeric);
  cell.classList.toggle("key", column.key);
  return cell;
}

// A word matches within any column but the figures, and column=value matches that column exactly.
function matcher(word) {
  const named = columns.findIndex(column => word.startsWith(column.name.toLowerCase() + "="));
  if (named >= 0) {
    const value = word.slice(columns[named].name.length + 1);
    return row => row[named].toLowerCase() === value;
  }
  return row => row.some((text, c) => !columns[c].figure && text.toLowerCase().includes(word));
}

function draw() {
  const matchers = search.value.toLowerCase().split(/\s+/).filter(Boolean).map(matcher);
  const found = ordered.filter(row => matchers.every(matches => matches(row)));
  const shown = found.slice(0, limit);
  table.tBodies[0].replaceChildren(...shown.map(texts => {
    const row = document.createElement("tr");
    texts.forEach((text, c) => { addCell(row, "td", columns[c]).textContent = text; });
    return row;
  }));
  status.textContent = found.length ? `Showing ${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}` : "Nothing matches";
  more.hidden = shown.length === found.length;
}

// A whole number may be too long for a float. A missing figure is NaN.
function parse(text) {
  const plain = text.replaceAll(",", "");
  return /^-?\d+$/.test(plain) ? BigInt(plain) : Number(plain.replace("Inf", "Infinity"));
}

// Missing figures come last in either direction.
function sortBy(c, heading) {
  const was = heading.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : columns[c].figure;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const { numeric } = columns[c];
  const compare = numeric ? (a, b) => (a > b) - (a < b) : collator.compare;
  ordered = rows.map(row => ({ row, by: numeric ? parse(row[c]) : row[c] }))
    .sort((a, b) => Number.isNaN(a.by) - Number.isNaN(b.by) || compare(a.by, b.by) * (descending ? -1 : 1))
    .map(({ row }) => row);
  draw();
}

columns.forEach((column, c) => {
  const heading = addCell(table.tHead.rows[0], "th", column);
  heading.scope = "col";
  const button = heading.appendChild(document.createElement("button"));
  button.textContent = column.name;
  button.addEventListener("click", () => sortBy(c, heading));
});
search.addEventListener("input", () => { limit = firstRows; draw(); });
more.addEventListener("click", () => { limit *= 4; draw(); });
draw();
