// Redraws one field of the bin editor after each edit, without loading the page again.
"use strict";

const editor = document.querySelector("[data-redraw]");
const latest = new Map(); // each field's newest request, since answers can cross

async function redraw(section, button) {
  const body = new URLSearchParams([...section.querySelectorAll("input, select")].map((one) => [one.name, one.value]));
  if (button) body.append("do", button.value);
  const asked = fetch(editor.dataset.redraw, { method: "POST", body }).then((answer) => (answer.ok ? answer.text() : null));
  latest.set(section.id, asked);
  section.setAttribute("aria-busy", "true");
  const html = await asked.catch(() => null);
  if (latest.get(section.id) !== asked) return;
  if (html === null) return showFailure(section);
  const focused = section.contains(document.activeElement) ? document.activeElement : null;
  section.outerHTML = html;
  const again = focused && document.getElementById(focused.id);
  again?.focus();
  if (!button && again?.matches("input") && again.value !== focused.value) {
    again.value = focused.value; // it was typed in meanwhile
    again.addEventListener("blur", () => redraw(again.closest("[data-field]")), { once: true });
  }
}

function showFailure(section) {
  section.removeAttribute("aria-busy");
  section.querySelector("[role=status]").textContent = "The service did not answer, so these figures are from before your edit.";
}

editor.addEventListener("change", (event) => {
  const section = event.target.closest("[data-field]");
  if (!section) return;
  // Pressing a button ends the typing first. Its click then sends both, and must not be overtaken.
  const before = latest.get(section.id);
  const isAlone = () => section.isConnected && latest.get(section.id) === before && !section.querySelector("button:active");
  setTimeout(() => isAlone() && redraw(section));
});

editor.addEventListener("click", (event) => {
  const section = event.target.closest("[data-field]");
  if (!section || !event.target.matches("button:not([data-whole-page])")) return;
  event.preventDefault();
  editor.dispatchEvent(new Event("input")); // so that leaving the page asks first
  redraw(section, event.target);
});

editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("[data-field] input")) redraw(event.target.closest("[data-field]"));
});
