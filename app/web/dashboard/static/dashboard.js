// Every page works without this file. It adds live progress, says more about slow forms, and
// keeps posted forms out of the history.
"use strict";

const POLL_MILLISECONDS = 1000;

/** Move a job's bars, and show the page anew when any part of the job changes its status. */
async function followJob(card) {
  const rows = [...card.querySelectorAll("[data-fit]")];
  // A service that is restarting is asked again; a refusal, such as an ended session, is shown.
  const response = await fetch(card.dataset.job).catch(() => null);
  if (response?.ok) {
    const job = await response.json();
    const moved = job.fits.some((fit, n) => fit.status !== rows[n].dataset.fit);
    if (moved || job.status !== card.dataset.status) return location.reload();
    job.fits.forEach((fit, n) => (rows[n].querySelector("progress").value = fit.progress));
  } else if (response && response.status < 500) {
    return location.reload();
  }
  setTimeout(followJob, POLL_MILLISECONDS, card);
}

/** Returns the function that gives the button back. */
function showBusy(button) {
  const label = button.textContent;
  button.textContent = button.dataset.busy;
  button.disabled = true;
  return () => {
    button.textContent = label;
    button.disabled = false;
  };
}

function notice(tone, text) {
  const paragraph = document.createElement("p");
  paragraph.className = `notice ${tone}`;
  paragraph.textContent = text;
  return paragraph;
}

/** The API's sentence, with the form's label for each option that it names. */
function labelled(form, sentence) {
  return sentence.replace(/(?<!\w)(['"]).*?\1(?!\w)|`([^`]+)`/gs, (piece, quote, name) =>
    quote ? piece : `“${form.elements[name]?.labels?.[0]?.textContent ?? name}”`,
  );
}

/** A plain download would hide the warnings, which come in a header. */
async function scorePortfolio(form) {
  const response = await fetch(form.action, { method: "POST", body: new FormData(form) });
  if (response.status === 401) {
    return [notice("bad", "Your session had ended, so nothing was scored. Reload to sign in.")];
  }
  if (!response.ok) return [notice("bad", labelled(form, (await response.json()).detail))];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = link.textContent = "scored.csv";
  link.click();
  const rows = Number(response.headers.get("X-Total-Rows")).toLocaleString("en");
  const done = notice("good", `Rows returned: ${rows}. Check the error column of `);
  done.append(link, ".");
  const warnings = JSON.parse(response.headers.get("X-Warnings"));
  return [done, ...warnings.map((warning) => notice("warn", labelled(form, warning)))];
}

document.addEventListener("submit", async (event) => {
  if (!event.submitter?.dataset.busy) return;
  const release = showBusy(event.submitter);
  const result = event.target.querySelector("[data-result]");
  if (!result) return addEventListener("pageshow", release, { once: true }); // the Back button
  event.preventDefault();
  result.replaceChildren();
  const broken = () => [notice("bad", "The connection broke before the whole file came back.")];
  result.append(...(await scorePortfolio(event.target).catch(broken)));
  release();
});

// Back and Reload then fetch the form's page, where they would ask to post the form again.
if (document.body.dataset.postedFrom) history.replaceState(null, "", document.body.dataset.postedFrom);

// A browser may keep the page as it stands, for Back. What it said of an action is old by then.
addEventListener("pagehide", () => document.querySelector("[data-once]")?.remove());

document.querySelectorAll("[data-job]").forEach(followJob);
