// Every page works without this. It adds live updates and confirmations, and keeps unsaved edits.
const REFRESH_MS = 1500;
const UNSAVED = "unsaved";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const refresh = (path) => fetch(path, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(5000) });
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Each [data-live] part is replaced by the one with its id on a fresh copy of the page.
async function keepLive() {
  for (;;) {
    await pause(REFRESH_MS);
    if (document.hidden) continue;
    try {
      const parts = all("[data-live]");
      const response = await refresh((parts.length > 1 && document.querySelector("main").dataset.path) || "/banners");
      if (response.redirected) return showSignedOut();
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of parts) replace(part, fresh.getElementById(part.id));
      document.getElementById("lost").hidden = response.status < 500;
    } catch {
      document.getElementById("lost").hidden = false;
    }
  }
}

function showSignedOut() {
  location.assign(`/sign-in?ended=1&next=${encodeURIComponent(document.querySelector("main").dataset.path)}`);
}

function replace(part, fresh) {
  if (!fresh || part.outerHTML === fresh.outerHTML) return;
  // A notice of what was done is out of date once a door's mode has changed.
  if (part.dataset.modes !== fresh.dataset.modes) document.getElementById("notice")?.remove();
  const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
  // What the reader has unfolded stays so, and does not count as a change.
  const unfolded = all("details[open]", part).map((details) => details.id);
  for (const details of all("details", fresh)) details.open = unfolded.includes(details.id);
  if (part.outerHTML === fresh.outerHTML) return;
  part.replaceWith(fresh);
  all("a, button, summary", fresh).find((control) => control.outerHTML === focused)?.focus({ preventScroll: true });
}

// The camera's picture is fetched again as soon as it has come, and goes no further than this page.
async function keepLooking(image) {
  const status = document.getElementById("look-status");
  for (;;) {
    await pause(document.hidden ? REFRESH_MS : 300);
    if (document.hidden) continue;
    const { view, problem } = await refresh(image.dataset.look).then((answer) => answer.json()).catch(() => ({}));
    Object.assign(image, view ? { src: view, hidden: false } : { hidden: true });
    status.textContent = view ? "Live. Nothing is recorded." : problem || "The door does not answer.";
    if (!view) await pause(REFRESH_MS);
  }
}

// Pressing Suspend, say, loads the page again, so edits to its [data-keep] form are carried across.
function rememberEdits(submitted) {
  const form = document.querySelector("form[data-keep]");
  if (!form || form === submitted) return;
  const edits = all("input:not([type=hidden])", form)
    .filter((input) => (input.type === "checkbox" ? input.checked !== input.defaultChecked : input.value !== input.defaultValue))
    .map(({ name, value, checked }) => ({ name, value, checked }));
  if (edits.length) sessionStorage[UNSAVED] = JSON.stringify({ action: form.action, edits });
}

function restoreEdits() {
  const { action, edits } = JSON.parse(sessionStorage[UNSAVED] || "{}");
  sessionStorage.removeItem(UNSAVED);
  const form = document.querySelector("form[data-keep]");
  if (!form || form.action !== action) return;
  for (const { name, value, checked } of edits) {
    const input = all("input", form).find((one) => one.name === name && (one.type !== "checkbox" || one.value === value));
    if (input) Object.assign(input, { value, checked });
  }
  document.getElementById("unsaved").hidden = false;
}

addEventListener("change", ({ target }) => {
  const most = Number(target.dataset.mostBytes);
  if (!most) return;
  const bytes = [...target.files].reduce((sum, file) => sum + file.size + 2000, 0);
  target.setCustomValidity(bytes > most ? `That is more than ${most / 1e6} MB. Choose fewer or smaller photos.` : "");
  target.reportValidity();
});

addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm || form.dataset.confirm;
  if (event.defaultPrevented) return;
  if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  if ("download" in form.dataset) return;
  if (form.method === "post") form.ariaBusy = "true";
  rememberEdits(form);
});

addEventListener("click", ({ target }) => target.closest("[data-print]") && print());
addEventListener("pageshow", (event) => event.persisted && location.reload());
restoreEdits();
if (document.getElementById("banners")) keepLive();
all("[data-look]").forEach(keepLooking);
