// Sends an import's files a piece at a time, and follows its progress. It uses console.js's helpers.
const PIECE_BYTES = 1_000_000; // the door holds each piece in memory
const PROGRESS_MS = 700;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

async function* filesIn(entry) {
  if (entry.isFile) return yield [entry.fullPath.slice(1), await new Promise((ok, fail) => entry.file(ok, fail))];
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((ok, fail) => reader.readEntries(ok, fail))).length; ) {
    for (const child of batch) yield* filesIn(child);
  }
}

function offerUpload(form) {
  const chosen = new Map();
  const [status, problem] = [document.getElementById("chosen"), document.getElementById("problem")];
  const [drop, bar, button] = [".drop", "progress", ".primary"].map((selector) => form.querySelector(selector));
  const totalBytes = () => [...chosen.values()].reduce((sum, file) => sum + file.size, 0);

  function choose(named) {
    for (const [path, file] of named) {
      const wanted = form.dataset.suffixes.split(",").some((suffix) => path.toLowerCase().endsWith(suffix));
      if (wanted && !/(^|\/)(\.|~\$)/.test(path) && !form.ariaBusy) chosen.set(path, file);
    }
    const count = (pattern) => [...chosen.keys()].filter((path) => pattern.test(path)).length;
    const [sheets, zips] = [count(/\.([ct]sv|xls[xm]?|ods|numbers)$/i), count(/\.zip$/i)];
    const kinds = [[chosen.size - sheets - zips, "photo"], [zips, "zip"], [sheets, "spreadsheet"]];
    const listed = kinds.filter(([number]) => number).map((kind) => counted(...kind)).join(", ");
    const size = `${Math.ceil(totalBytes() / 1e6).toLocaleString("en")} MB`;
    status.textContent = listed ? `Chosen: ${listed} (${size}).` : "No photo, zip or spreadsheet is chosen.";
    button.disabled = !chosen.size;
  }

  async function post(path, fields) {
    const body = new FormData(form);
    for (const [name, value] of Object.entries(fields)) body.set(name, value);
    const answer = await fetch(path, { method: "POST", body }).then((response) => response.json()).catch(() => ({
      problem: "The upload broke off. Check the network and that you are still signed in, and try again.",
    }));
    if (answer.problem) throw new Error(answer.problem);
    return answer;
  }

  async function send() {
    const { path } = await post("/people/import", { bytes: totalBytes() });
    Object.assign(bar, { hidden: false, value: 0, max: totalBytes() || 1 });
    try {
      for (const [name, file] of chosen) {
        status.textContent = `Sending ${name}`;
        for (let offset = 0; !offset || offset < file.size; offset += PIECE_BYTES) {
          const piece = file.slice(offset, offset + PIECE_BYTES);
          await post(`${path}/files`, { name, offset, piece });
          bar.value += piece.size;
        }
      }
    } catch (error) {
      await post(`${path}/discard`, {}).catch(() => {});
      throw error;
    }
    status.textContent = "Reading the files";
    location.assign(path);
  }

  form.addEventListener("change", ({ target }) => {
    choose([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
    target.value = "";
  });
  form.addEventListener("reset", () => form.ariaBusy || (chosen.clear(), choose([])));
  addEventListener("dragover", (event) => (event.preventDefault(), drop.classList.add("over")));
  addEventListener("dragleave", () => drop.classList.remove("over"));
  addEventListener("drop", async (event) => {
    event.preventDefault();
    drop.classList.remove("over");
    const named = [];
    const items = [...event.dataTransfer.items].map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    for (const [entry, file] of items) {
      if (entry?.isDirectory) for await (const pair of filesIn(entry)) named.push(pair);
      else if (file) named.push([file.name, file]);
    }
    choose(named);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    problem.hidden = true;
    send().catch((error) => {
      problem.querySelector("span").textContent = error.message;
      [form.ariaBusy, problem.hidden, bar.hidden] = [null, false, true];
      choose([]);
    });
  });
}

async function followProgress(form) {
  for (;;) {
    await pause(PROGRESS_MS);
    const { state, done, total } = await refresh(form.dataset.progress).then((answer) => answer.json()).catch(() => ({}));
    if (!state || form.ariaBusy) continue;
    if (state !== "running") return location.reload();
    form.querySelector("progress").value = done;
    form.querySelector("[role=status]").textContent = `${done} of ${total} photos checked.`;
  }
}

// What is confirmed is what was previewed.
document.getElementById("mapping")?.addEventListener("change", () => {
  for (const button of all("#confirm .primary")) button.disabled = true;
  for (const banner of all("#stale")) banner.hidden = false;
});
all("#upload").forEach(offerUpload);
all("#running").forEach(followProgress);
