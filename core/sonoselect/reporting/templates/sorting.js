// A click on a heading sorts a table by that column: figures from the highest, words from A.
// Blank cells stay last. A cell's `data-sort` stands in for its text.
for (const heading of document.querySelectorAll("table.sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.title = "Sort by this column";
  heading.append(button);
  button.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const isWords = heading.classList.contains("words");
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : isWords;
    const cell = (row) => row.cells[heading.cellIndex];
    const text = (row) => cell(row).dataset.sort ?? cell(row).textContent.trim();
    const compare = isWords
      ? (a, b) => a.localeCompare(b, undefined, { numeric: true })
      : (a, b) => parseFloat(a) - parseFloat(b);
    const rows = [...body.rows];
    const filled = rows.filter(text).sort((a, b) => (ascending ? 1 : -1) * compare(text(a), text(b)));
    body.append(...filled, ...rows.filter((row) => !text(row)));
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  });
}
