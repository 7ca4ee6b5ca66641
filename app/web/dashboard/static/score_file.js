// Scoring a file from its page. A plain download would hide the progress, failures and warnings.
"use strict";

const QUOTE = 34;
const NEWLINE = 10;
const COMMA = 44;
const DECIDED = { approve: "approved", refer: "referred", decline: "declined" };

const scoreForm = document.querySelector("[data-score-file]");
const result = scoreForm.querySelector("[data-result]");
const meter = scoreForm.querySelector("[data-progress]");

// The form's token outlives a reload until a whole answer has come, so that no row is logged twice.
const token = scoreForm.elements.form_token;
token.value = sessionStorage.getItem(scoreForm.action) ?? token.value;

function notice(tone, text) {
  const paragraph = document.createElement("p");
  paragraph.className = `notice ${tone}`;
  paragraph.textContent = text;
  return paragraph;
}

const counted = (number) => number.toLocaleString("en");
const rows = (number) => `${counted(number)} ${number === 1 ? "row" : "rows"}`;

function showProgress(text, share) {
  meter.hidden = false;
  meter.querySelector("span").textContent = text;
  const bar = meter.querySelector("progress");
  if (share === undefined) bar.removeAttribute("value");
  else bar.value = share;
}

/** Return the response's body and its count of each decision, moving the progress bar as rows come. */
async function download(response, total) {
  const reader = response.body.getReader();
  const pieces = [];
  let [received, quoted] = [-1, false]; // the first line is the header
  let [column, decisionColumn, cell] = [0, -1, ""];
  const decisions = { approve: 0, refer: 0, decline: 0 };
  for (let piece; !(piece = await reader.read()).done; ) {
    pieces.push(piece.value);
    for (const byte of piece.value) {
      if (byte === QUOTE) quoted = !quoted;
      else if (!quoted && (byte === COMMA || byte === NEWLINE)) {
        // Our columns come last, and get a prefix if the file has one of the same name.
        if (received < 0 && /^(riskplane_)*decision$/.test(cell)) decisionColumn = column;
        else if (received >= 0 && cell in decisions) decisions[cell]++;
        [column, cell] = [byte === COMMA ? column + 1 : 0, ""];
        if (byte === NEWLINE) received++;
      } else if (received < 0 || column === decisionColumn) cell += String.fromCharCode(byte);
    }
    showProgress(`${counted(Math.max(received, 0))} of ${rows(total)}`, received / total);
  }
  if (received < total) throw new Error("Cut short"); // a proxy may end it as if it were whole
  return [new Blob(pieces, { type: "text/csv" }), decisions];
}

function summary(total, failed, trial) {
  if (failed === total) return notice("bad", `No row could be scored: ${rows(failed)} failed. `);
  const kept = trial ? "as a trial, so nothing was logged" : "and logged the decisions";
  const scored = `Scored ${counted(total - failed)} of ${rows(total)}, ${kept}. `;
  return failed ? notice("warn", `${scored}${rows(failed)} failed. `) : notice("good", scored);
}

async function causeOf(response) {
  if (response.status === 401) return "Your session had ended, so nothing was scored. Reload to sign in.";
  if (response.headers.get("Content-Type") === "application/problem+json") {
    return (await response.json()).detail;
  }
  return `A proxy answered in the service's place, with status ${response.status}.`;
}

async function scorePortfolio() {
  const body = new FormData(scoreForm);
  sessionStorage.setItem(scoreForm.action, token.value);
  showProgress("Sending and reading the file…");
  const response = await fetch(scoreForm.action, { method: "POST", body });
  if (!response.ok) return [notice("bad", await causeOf(response))];
  const total = Number(response.headers.get("X-Total-Rows"));
  const failed = Number(response.headers.get("X-Failed-Rows"));
  const link = document.createElement("a");
  const [file, decisions] = await download(response, total);
  link.href = URL.createObjectURL(file);
  link.download = link.textContent = "scored.csv";
  link.click();
  sessionStorage.removeItem(scoreForm.action);
  const done = summary(total, failed, body.get("log") === "false");
  const counts = Object.entries(decisions).map(([name, count]) => `${counted(count)} ${DECIDED[name]}`);
  if (Object.values(decisions).some(Boolean)) done.append(`${counts.join(", ")}. `);
  done.append(failed ? "The causes are in the error column of " : "The answers are in ", link, ".");
  const warnings = JSON.parse(response.headers.get("X-Warnings"));
  return [done, ...warnings.map((warning) => notice("warn", warning))];
}

function brokenOff() {
  const advice = "Send it again from this tab with the same options, and no row is logged twice.";
  return [notice("bad", `The connection broke before the whole file came back. ${advice}`)];
}

const askBeforeLeaving = (event) => event.preventDefault();

scoreForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  const release = holdButton(scoreForm.querySelector("[data-busy]"));
  addEventListener("beforeunload", askBeforeLeaving);
  result.replaceChildren();
  result.append(...(await scorePortfolio().catch(brokenOff)));
  removeEventListener("beforeunload", askBeforeLeaving);
  meter.hidden = true;
  release();
});
