// Sorting the analysed columns, and ticking many at once.
"use strict";

function sortBy(heading) {
  const table = heading.closest("table");
  const opposite = { ascending: "descending", descending: "ascending" };
  const order = opposite[heading.getAttribute("aria-sort")] ?? heading.dataset.sort;
  const cell = (body) => body.rows[0].cells[heading.cellIndex].dataset;
  const rising = (a, b) => cell(a).key?.localeCompare(cell(b).key, "en", { numeric: true }) ?? cell(a).number - cell(b).number;
  table.append(...[...table.tBodies].sort((a, b) => (order === "ascending" ? rising(a, b) : rising(b, a))));
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
}

for (const heading of document.querySelectorAll("[data-sortable] > thead [data-sort]")) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: heading.textContent });
  button.addEventListener("click", () => sortBy(heading));
  heading.replaceChildren(button);
}

document.querySelector("[data-ticking]")?.removeAttribute("hidden");
for (const button of document.querySelectorAll("[data-tick]")) {
  button.addEventListener("click", () => {
    const least = button.dataset.tick === "least" ? Number(document.getElementById("least").value) : Infinity;
    // A possible leak has no `data-iv`, so only the user can tick it.
    for (const box of button.form.querySelectorAll("[name=kept]")) box.checked = Number(box.dataset.iv) >= least;
  });
}
