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

/** Ask before the page is left with typing that is not saved. */
function guardDraft(form) {
  let isUnsaved = form.dataset.draft === "altered";
  form.addEventListener("input", (event) => (isUnsaved ||= !event.target.closest("#test, #simulation")));
  form.addEventListener("submit", () => (isUnsaved = false));
  addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
}

document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || !event.submitter?.dataset.busy) return;
  addEventListener("pageshow", showBusy(event.submitter), { once: true }); // the Back button
});

// Back and Reload then fetch the form's page, where they would ask to post the form again.
if (document.body.dataset.postedFrom) history.replaceState(null, "", document.body.dataset.postedFrom);

// A browser may keep the page as it stands, for Back. What it said of an action is old by then.
addEventListener("pagehide", () => document.querySelector("[data-once]")?.remove());

document.querySelectorAll("[data-job]").forEach(followJob);
document.querySelectorAll("form[data-draft]").forEach(guardDraft);
