for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const direction = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";

    const compare = (one, other) => {
      const [a, b] = [one, other].map((row) => row.cells[heading.cellIndex]);
      if (!("value" in a.dataset)) {
        return direction * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
      }
      const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
      // Undefined figures go last in either direction.
      return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : direction * (x - y);
    };
    body.append(...[...body.rows].sort(compare));
  });
}
