// The calendar's grid is one tab stop, walked with the arrow keys, and marks the cell whose agenda is open.
"use strict";

function markCell(chosen) {
  const cells = [...document.querySelectorAll("[data-cells] a")];
  for (const cell of cells) {
    cell.tabIndex = cell === (chosen ?? cells[0]) ? 0 : -1;
    cell.ariaCurrent = cell === chosen ? "true" : null;
  }
}

function neighbour(cell, key) {
  const cells = [...cell.closest("table").querySelectorAll("a")];
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (sideways) return cells[cells.indexOf(cell) + sideways];
  const row = cell.closest("tr")[{ ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" }[key]];
  const column = cell.closest("td").cellIndex;
  return row && (row.cells[column].querySelector("a") ?? row.cells[column + 1]?.querySelector("a"));
}

document.addEventListener("keydown", (event) => {
  const cell = event.target.closest("[data-cells] a");
  const next = cell && neighbour(cell, event.key);
  if (!next) return;
  event.preventDefault();
  [cell.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});

document.addEventListener("htmx:afterSettle", (event) => {
  if (event.target.id !== "agenda") return;
  markCell(document.querySelector(`[data-cells] a[href*="at=${event.target.dataset.opened}&"]`));
  const { top } = event.target.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 120) event.target.scrollIntoView({ block: "nearest" });
});

const opened = document.querySelector("[data-cells] [aria-current]");
const week = document.getElementById("week");
markCell(opened);
if (week && opened) week.scrollLeft = opened.getBoundingClientRect().left - week.clientWidth / 2;
