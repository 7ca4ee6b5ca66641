// A simulation's progress, and keeping what is shown of a draft true to that draft.
"use strict";

const simulateButton = document.querySelector("[data-simulate]");
const draftForm = simulateButton?.form;
let edits = 0;

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Return the result's HTML, or null if the request was refused before it began. */
async function simulate(meter) {
  const response = await fetch(simulateButton.formAction, {
    method: "POST",
    body: new URLSearchParams(new FormData(draftForm)),
    headers: { Accept: "application/x-ndjson" },
  });
  if (response.headers.get("Content-Type") !== "application/x-ndjson") return null;
  for await (const { done, total, html } of linesOf(response)) {
    if (html) return html;
    meter.querySelector("progress").value = done / total;
    meter.querySelector("span").textContent = `${done.toLocaleString("en")} of ${total.toLocaleString("en")} rows`;
  }
  throw new Error("Cut short");
}

async function showSimulation(event) {
  event.preventDefault();
  const [meter, result] = ["[data-progress]", "[data-result]"].map((one) => draftForm.querySelector(one));
  const [release, editsBefore] = [holdButton(simulateButton), edits];
  result.replaceChildren();
  meter.querySelector("progress").removeAttribute("value");
  meter.querySelector("span").textContent = "Reading the applicants…";
  meter.hidden = false;
  const html = await simulate(meter).catch(() => '<p class="notice bad">The connection broke before the result came.</p>');
  meter.hidden = true;
  release();
  if (html === null) return draftForm.requestSubmit(simulateButton); // the page marks the faults
  result.innerHTML = html;
  result.classList.toggle("outdated", edits !== editsBefore);
}

function noteAnEdit(event) {
  if (event.target.name === "reason") return;
  const section = event.target.closest("#test, #simulation");
  for (const shown of (section ?? draftForm).querySelectorAll("[data-of-the-draft]")) shown.classList.add("outdated");
  if (section?.id !== "test") edits++;
}

simulateButton?.addEventListener("click", showSimulation);
draftForm?.addEventListener("input", noteAnEdit);
