// Each message is asked for afresh, and holds only so long. Without an answer the door is offline, never "Welcome".
const GOOD_FOR_MS = 1500;
const HINT_HOLDS_MS = 700; // long enough to read, when the face is between two hints
const PAUSE_MS = { busy: 90, idle: 180, offline: 500 };

const offline = JSON.parse(document.body.dataset.offline);
const [panel, view, headline, detail] = ["main", "#view", "#headline", "#detail"].map((s) => document.querySelector(s));
let shown = {};
let shownAt = 0;
let expiry;

function fit() {
  for (let scale = 1; scale > 0.3; scale -= 0.05) {
    panel.style.setProperty("--fit", scale);
    if (panel.scrollHeight <= panel.clientHeight && headline.offsetWidth <= 0.92 * panel.clientWidth) break;
  }
}

function show(message, picture) {
  view.hidden = !picture;
  if (picture) view.src = picture;
  if (message.key === shown.key && message.detail === shown.detail) return;
  const passing = message.tone === "hint" || message.tone === "idle";
  if (shown.tone === "hint" && passing && performance.now() - shownAt < HINT_HOLDS_MS) return;
  [shown, shownAt] = [message, performance.now()];
  Object.assign(document.body.dataset, { tone: message.tone, message: message.key });
  headline.textContent = message.headline;
  detail.textContent = message.detail;
  for (const icon of panel.querySelectorAll(".icon")) icon.classList.toggle("shown", icon.dataset.icon === message.icon);
  fit();
}

async function ask() {
  const goodUntil = performance.now() + GOOD_FOR_MS;
  try {
    const state = await (await fetch("state", { signal: AbortSignal.timeout(GOOD_FOR_MS) })).json();
    if (state.run !== document.body.dataset.run) location.reload();
    else if (performance.now() < goodUntil) {
      show(state.message, state.view);
      clearTimeout(expiry);
      expiry = setTimeout(show, goodUntil - performance.now(), offline);
    }
  } catch {
    show(offline);
  }
  setTimeout(ask, PAUSE_MS[shown.key] ?? PAUSE_MS.busy);
}

addEventListener("resize", fit);
addEventListener("contextmenu", (event) => event.preventDefault());
document.addEventListener("visibilitychange", () => show(offline));
show(offline);
ask();
