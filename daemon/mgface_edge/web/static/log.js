// The export takes the filters as they are shown, even before Filter is pressed.
document.getElementById("export")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of new FormData(document.getElementById("filters"))) formData.set(name, value);
});
