// Follows the typing of a draft: says that it is not saved, and offers each new name in the lists.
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
document.addEventListener("input", (event) => {
  if (event.target.closest(".editable, #save > .inline :is(#experiment, #share)")) document.getElementById("unsaved").hidden = false;
});
