// Dragging along a day's bar writes its hours into the field beside it, and typing there redraws the bar.
const DAY_MINUTES = 1440;
const STEP_MINUTES = 30;
const days = [...document.querySelectorAll(".week.editing .day")];
const field = (day) => day.querySelector("input");
const clock = (minutes) => [Math.floor(minutes / 60), minutes % 60].map((n) => String(n).padStart(2, "0")).join(":");

function spans(day) {
  return [...field(day).value.matchAll(/(\d\d?)(?:[:.](\d\d))?\s*[-–]\s*(\d\d?)(?:[:.](\d\d))?/g)].map((found) => {
    const [start, end] = [1, 3].map((at) => 60 * found[at] + Number(found[at + 1] || 0));
    return [start, end > start ? end : end + DAY_MINUTES];
  });
}

function draw() {
  days.forEach((day, index) => {
    const overnight = spans(days.at(index - 1)).map((span) => span.map((minute) => minute - DAY_MINUTES));
    const bars = [...spans(day), ...overnight].map(([start, end]) => {
      const bar = document.createElementNS("http://www.w3.org/2000/svg", "rect");
      for (const [name, value] of Object.entries({ x: start, width: end - start, height: 1 })) bar.setAttribute(name, value);
      return bar;
    });
    day.querySelector(".spans").replaceChildren(...bars);
  });
}

for (const day of days) {
  const track = day.querySelector("svg");
  const minuteAt = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    const steps = Math.round((DAY_MINUTES * (clientX - left)) / width / STEP_MINUTES);
    return Math.max(0, Math.min(DAY_MINUTES, steps * STEP_MINUTES));
  };
  track.addEventListener("pointerdown", (down) => {
    track.setPointerCapture(down.pointerId);
    track.onpointermove = (move) => {
      const [start, end] = [minuteAt(down), minuteAt(move)].sort((a, b) => a - b);
      if (start < end) field(day).value = `${clock(start)}-${clock(end)}`;
      draw();
    };
  });
  track.addEventListener("lostpointercapture", () => (track.onpointermove = null));
  field(day).addEventListener("input", draw);
}

for (const button of document.querySelectorAll("[data-copy-days]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    for (const day of days.slice(1, button.dataset.copyDays)) field(day).value = field(days[0]).value;
    draw();
  });
}
draw();
