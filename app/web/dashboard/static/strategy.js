// Offers an input or a value in the condition builder and the ready-made values as soon as it is named.
"use strict";

const choices = document.querySelectorAll("#subject, #loan_amount, #loan_term");

function offerTypedNames(choice) {
  const chosen = choice.value;
  for (const option of choice.querySelectorAll("[data-typed]")) option.remove();
  for (const cell of document.querySelectorAll(":is(.of-inputs, .of-values) td:first-child input")) {
    const name = cell.value.trim();
    if (!name || [...choice.options].some((option) => option.value === name)) continue;
    choice.add(new Option(name, name, false, name === chosen));
    choice.lastElementChild.dataset.typed = "";
  }
}

document.addEventListener("input", (event) => event.target.closest(".of-inputs, .of-values") && choices.forEach(offerTypedNames));
