// A row of marks is one stop for the Tab key. The arrow keys, Home and End move along it.
"use strict";
document.addEventListener("keydown", (event) => {
  const row = event.target.closest?.("[data-marks]");
  if (!row) return;
  const marks = [...row.querySelectorAll("a")].sort((one, other) => one.getBBox().x - other.getBBox().x);
  const place = marks.indexOf(event.target);
  const wanted = marks[{ ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: marks.length - 1 }[event.key]];
  if (!wanted) return;
  event.preventDefault();
  wanted.focus();
});

// Where the timeline is wider than the screen, it opens on the present.
for (const box of document.querySelectorAll("[data-opens-on-now]")) {
  box.scrollLeft = box.scrollWidth * 0.745 - box.clientWidth * 0.78;
}
