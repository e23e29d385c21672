// Shows the camera while pictures are taken, and asks for consent before that. It uses console.js's helpers.
const CAPTURE_MS = 250;
const addForm = document.getElementById("add");

async function showCapture(dialog) {
  dialog.showModal();
  while (dialog.open) {
    const { prompt, view } = await refresh("/people/new/camera").then((answer) => answer.json()).catch(() => ({}));
    if (view) Object.assign(dialog.querySelector("img"), { src: view, hidden: false });
    if (prompt) dialog.querySelector("h2").textContent = prompt;
    await pause(CAPTURE_MS);
  }
}

addForm.addEventListener("click", ({ target }) => {
  const source = target.closest("button")?.value;
  const consent = addForm.elements.consent_date;
  if (source && consent) consent.required = "needsConsent" in addForm.dataset && source !== "none";
});

addForm.addEventListener("submit", ({ submitter }) => {
  if (submitter?.value === "camera" && !addForm.ariaBusy) showCapture(document.getElementById("capture"));
});

for (const image of all(".kept img")) image.decode().catch(() => image.remove());
