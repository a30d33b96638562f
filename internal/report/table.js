
// The table, with its search and its sorting.

const normal = text => text.normalize().toLowerCase().replaceAll("−", "-").replace(/\s+/g, " ").trim();

// A whole number may be too long for a float. Anything that is no number is NaN.
function parseNumber(text) {
  const plain = text.replace(/,(?=\d{3})/g, "");
  return /^[-+]?\d+$/.test(plain) ? BigInt(plain) : Number(plain.replace(/inf$/i, "Infinity") || NaN);
}

// Returns the test of a cell for column=typed.
function equalTo(column, typed) {
  const wanted = column.numeric ? parseNumber(typed) : NaN;
  if (Number.isNaN(wanted)) return cell => cell.text === typed || isShortFor(cell.text, typed);
  // A figure matches as the page rounds it, but 0 and 1 mean just that. A float key matches as an axis spells it.
  const decimals = /\.(\d+)$/.exec(typed)?.[1].length ?? (Math.abs(Number(wanted)) >= 100 ? 0 : Infinity);
  const tolerance = column.exact ? 0.5 * 10 ** -decimals : 0;
  return cell => cell.number == wanted || cell.text === typed || typeof cell.number === "number" &&
    Math.abs(cell.number - Number(wanted)) <= Math.max(tolerance, 1e-12 * Math.abs(Number(wanted)));
}

// The page puts a digest in place of the middle of a long text.
function isShortFor(short, text) {
  const [start, end] = short.split(/…#[0-9a-f]{6}…/);
  return end !== undefined && text.startsWith(start) && text.endsWith(end);
}

// Reads column=value from the start of a query. The value is the longest run of words that some row has, or else one word.
function readExactTerm(query, columns, rows) {
  const c = columns.findIndex(({ text }) => query.startsWith(text) && /^ ?=/.test(query.slice(text.length)));
  if (c < 0) return undefined;
  const words = query.slice(columns[c].text.length).replace(/^ ?=+ ?/, "").split(" ");
  const term = (value, length) => {
    const equals = equalTo(columns[c], value);
    return { matches: row => equals(row[c]), rest: words.slice(length).join(" ") };
  };
  for (let length = words.length; length > 0; length--) {
    const typed = words.slice(0, length).join(" ");
    const bare = typed.replace(/,$/, "").replace(/^(["'])(.*)\1$/, "$2");
    const found = [term(typed, length), term(bare, length)].find(({ matches }) => rows.some(matches));
    if (found) return found;
  }
  return term(words[0], 1);
}

// Reads one word, which matches within any column but the figures.
function readWord(query, columns) {
  const [word, ...rest] = query.split(" ");
  const matches = row => row.some((cell, c) => !columns[c].figure && (cell.text.includes(word) || isShortFor(cell.text, word)));
  return { matches, rest: rest.join(" "), unknownColumn: /^([^ =]+) ?=/.exec(query)?.[1] };
}

// Returns the rows that match every term, and a hint if there are none.
function searchRows(typed, columns, rows) {
  let found = rows;
  let hint = "Nothing matches";
  for (let query = normal(typed); query;) {
    const term = readExactTerm(query, columns, rows) ?? readWord(query, columns);
    if (term.unknownColumn) hint = `There is no column “${term.unknownColumn}”. The columns are ${columns.map(({ name }) => name).join(", ")}.`;
    found = found.filter(term.matches);
    query = term.rest;
  }
  return { found, hint };
}

// Missing figures come last in either direction.
function sortRows(rows, c, numeric, descending) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = numeric ? (a, b) => (a.number > b.number) - (a.number < b.number) : (a, b) => collator.compare(a.shown, b.shown);
  const missing = cell => numeric && Number.isNaN(cell.number);
  return rows.toSorted((a, b) => missing(a[c]) - missing(b[c]) || compare(a[c], b[c]) * (descending ? -1 : 1));
}

function startTable(data) {
  const [table, search, status, more] = ["states", "search", "shown", "more"].map(id => document.getElementById(id));
  const columns = data.columns.map(column => ({ ...column, text: normal(column.name) }));
  const rows = data.rows.map((texts, r) => texts.map((shown, c) => ({
    shown,
    text: normal(shown),
    number: columns[c].numeric ? parseNumber(columns[c].exact?.[r] ?? shown) : NaN,
  })));
  const firstRows = 25;
  let ordered = rows;
  let limit = firstRows;

  // Adds a cell to a row, and returns the element that holds its text.
  function addCell(row, tags, column, text) {
    const [cell, content] = tags.map(tag => document.createElement(tag));
    cell.classList.toggle("number", column.numeric);
    cell.classList.toggle("key", column.key);
    content.dir = "auto";
    content.textContent = text;
    row.appendChild(cell).append(content);
    return content;
  }

  function draw() {
    const { found, hint } = searchRows(search.value, columns, ordered);
    const shown = found.slice(0, limit);
    table.tBodies[0].replaceChildren(...shown.map(cells => {
      const row = document.createElement("tr");
      cells.forEach((cell, c) => addCell(row, ["td", "span"], columns[c], cell.shown));
      return row;
    }));
    status.textContent = found.length ? `Showing ${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}` : hint;
    more.hidden = shown.length === found.length;
    label(table);
    fit();
  }

  function sortBy(c, heading) {
    const was = heading.getAttribute("aria-sort");
    const descending = was ? was === "ascending" : columns[c].figure;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    ordered = sortRows(rows, c, columns[c].numeric, descending);
    draw();
  }

  columns.forEach((column, c) => {
    const button = addCell(table.tHead.rows[0], ["th", "button"], column, column.name);
    button.parentElement.scope = "col";
    button.addEventListener("click", () => sortBy(c, button.parentElement));
  });
  search.addEventListener("input", () => {
    limit = firstRows;
    draw();
  });
  more.addEventListener("click", () => {
    limit *= 4;
    draw();
  });
  picker?.addEventListener("change", () => {
    search.value = picker.selectedOptions[0].dataset.search;
    draw();
  });
  draw();
}

const data = document.getElementById("data");
if (data) startTable(JSON.parse(data.textContent));
