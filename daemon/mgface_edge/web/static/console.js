// Every page works without this. It adds live updates, confirmations and the camera's view.
const REFRESH_MS = 1500;
const SITTING_MS = 250;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const refresh = (path) => fetch(path, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(5000) });

async function keepLive() {
  for (;;) {
    await pause(REFRESH_MS);
    if (document.hidden) continue;
    try {
      const response = await refresh(document.querySelector("nav [aria-current]").href);
      if (response.redirected) return location.assign(response.url);
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of document.querySelectorAll("[data-live]")) replace(part, fresh.getElementById(part.id));
      document.getElementById("lost").hidden = true;
    } catch {
      document.getElementById("lost").hidden = false;
    }
  }
}

// Someone on a keyboard keeps their place.
function replace(part, fresh) {
  if (part.innerHTML === fresh.innerHTML) return;
  const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
  part.replaceWith(fresh);
  [...fresh.querySelectorAll("a, button")].find((control) => control.outerHTML === focused)?.focus();
}

async function showSitting(dialog) {
  dialog.showModal();
  while (dialog.open) {
    const { prompt, view } = await (await refresh("/people/new/sitting")).json();
    if (view) {
      Object.assign(dialog.querySelector("img"), { src: view, hidden: false });
      dialog.querySelector("h2").textContent = prompt;
    }
    await pause(SITTING_MS);
  }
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
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  if (form.method === "post" && !("download" in form.dataset)) form.ariaBusy = "true";
  if (event.submitter?.value === "camera") showSitting(document.getElementById("sitting"));
});

addEventListener("pageshow", (event) => event.persisted && location.reload());
if (document.querySelector("[data-live]")) keepLive();
