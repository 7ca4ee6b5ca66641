// Offers an input or a value in the condition builder as soon as it is named.
"use strict";

const subjects = document.getElementById("subject");

function offerTypedNames() {
  const chosen = subjects.value;
  for (const option of subjects.querySelectorAll("[data-typed]")) option.remove();
  for (const cell of document.querySelectorAll(":is(.of-inputs, .of-values) td:first-child input")) {
    const name = cell.value.trim();
    if (!name || [...subjects.options].some((option) => option.value === name)) continue;
    subjects.add(new Option(name, name, false, name === chosen));
    subjects.lastElementChild.dataset.typed = "";
  }
}

subjects?.form.addEventListener("input", (event) => event.target.closest(".of-inputs, .of-values") && offerTypedNames());
