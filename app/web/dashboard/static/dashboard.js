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
    job.fits.forEach((fit, n) => {
      rows[n].querySelector("progress").value = fit.progress;
      rows[n].querySelector("[data-compiling]").hidden = !fit.compiling;
    });
  } else if (response && response.status < 500) {
    return location.reload();
  }
  setTimeout(followJob, POLL_MILLISECONDS, card);
}

/** Say on a button what it is doing. Returns the function that gives its label back. */
function showBusy(button) {
  button.dataset.label ??= button.textContent;
  button.style.minWidth = `${button.offsetWidth}px`; // A second click must not land on its neighbour.
  button.textContent = button.dataset.busy;
  return () => (button.textContent = button.dataset.label);
}

/** Also disable the button, since a script's request has one progress bar and so runs one at a time. */
function holdButton(button) {
  const release = showBusy(button);
  button.disabled = true;
  return () => {
    release();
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

/** Not every browser opens a fold for an anchor, and none does for a field that it finds invalid. */
function unfold(element) {
  for (let fold = element?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

function showAnchor() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target?.closest("details:not([open])")) return;
  unfold(target);
  target.scrollIntoView();
}

// The first click of a double click may redraw the page, and put another row's button under the second.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("main form button")) return;
  event.preventDefault();
  event.stopPropagation();
}

document.addEventListener("click", ignoreSecondClick, { capture: true });

document.addEventListener("invalid", (event) => unfold(event.target), { capture: true });
addEventListener("hashchange", showAnchor);
showAnchor();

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
