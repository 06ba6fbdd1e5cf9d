// The live log, and the job's grid.
"use strict";
(() => {
  const on = (name, handler, options) => document.addEventListener(name, handler, options);
  const byId = (id) => document.getElementById(id);
  const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey);

  // A page holds only so many lines: while following, the oldest go; otherwise the polling waits.
  const MOST_LINES = 2000;
  let lastTop = 0;
  function scrollLog(top) {
    byId("log").scrollTop = top;
    lastTop = byId("log").scrollTop;
  }
  // The log fills what the window has left below the summary, so that its newest line is in view.
  function fit() {
    const log = byId("log");
    log?.style.setProperty("--room", `${innerHeight - log.getBoundingClientRect().top - scrollY - 48}px`);
  }
  addEventListener("resize", fit);
  function follow() {
    fit();
    const log = byId("log");
    if (!log || !byId("follow").checked || byId("log-search").value) return;
    if (log.childElementCount > MOST_LINES) dropOldest(log);
    scrollLog(log.scrollHeight);
  }
  function dropOldest(log) {
    while (log.childElementCount > MOST_LINES - 500 || !log.firstElementChild.dataset.at) log.firstElementChild.remove();
    const query = new URLSearchParams({ stream: byId("log-stream").value, before: log.firstElementChild.dataset.at });
    const button = Object.assign(document.createElement("button"), { className: "log-more", textContent: "Show earlier lines" });
    button.dataset.earlier = "";
    button.setAttribute("hx-get", `${byId("log-tools").getAttribute("hx-get")}?${query}`);
    button.setAttribute("hx-swap", "outerHTML");
    log.prepend(button);
    htmx.process(button);
  }
  function openLog() {
    fit();
    const target = byId("log")?.querySelector(".target");
    if (target) scrollLog(target.offsetTop - 80);
    else follow();
  }
  on("scroll", ({ target: log }) => {
    if (log.id !== "log") return;
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 4;
    if (log.scrollTop < lastTop && !isAtEnd) byId("follow").checked = false;
    else if (log.scrollTop > lastTop && isAtEnd && log.querySelector(".log-end")) byId("follow").checked = true;
    lastTop = log.scrollTop;
  }, true);
  on("change", ({ target }) => {
    // Lines after a linked one are not all loaded, so following starts again from the end.
    if (target.id === "follow" && target.checked && byId("log").querySelector(".log-more:not([data-earlier])")) {
      htmx.trigger(byId("log-tools"), "submit");
    }
    if (target.id === "follow" || target.id === "wrap") follow();
  });
  on("htmx:beforeRequest", (event) => {
    const isFull = byId("log")?.childElementCount > MOST_LINES && !byId("follow").checked;
    if (isFull && event.detail.elt.matches(".log-end")) event.preventDefault();
  });

  let fromBottom = null;
  on("htmx:beforeSwap", ({ detail }) => {
    if (!detail.target.matches("[data-earlier]")) return;
    byId("follow").checked = false;
    fromBottom = byId("log").scrollHeight - byId("log").scrollTop;
  });
  on("htmx:afterSwap", ({ detail }) => {
    if (fromBottom !== null) {
      scrollLog(byId("log").scrollHeight - fromBottom);
      byId("log").focus({ preventScroll: true });
      fromBottom = null;
    }
    if (detail.requestConfig?.elt.id === "log-tools") {
      const chosen = [...new FormData(byId("log-tools"))].filter(([name, value]) => value && name !== "follow");
      history.replaceState(null, "", `?${new URLSearchParams(chosen)}`);
      scrollLog(0);
    }
    follow();
    showChosenRun();
  });

  on("click", (event) => {
    const number = event.target.closest(".line > a");
    if (number && isPlainClick(event) && !byId("log-search").value) {
      event.preventDefault();
      byId("log").querySelector(".target")?.classList.remove("target");
      number.parentElement.classList.add("target");
      byId("follow").checked = false;
      history.replaceState(null, "", number.href);
    }
    const cell = event.target.closest(".grid a");
    if (cell && isPlainClick(event)) {
      event.preventDefault();
      const address = new URL(cell.href);
      const page = new URLSearchParams(location.search).get("page");
      if (page) address.searchParams.set("page", page);
      history.replaceState(null, "", address);
      htmx.ajax("GET", address.href, { source: cell.closest(".job-runs"), target: "#selected-run", swap: "outerHTML" });
    }
  });

  function showChosenRun() {
    const run = byId("selected-run")?.dataset.run;
    for (const cell of document.querySelectorAll(".grid a")) cell.classList.toggle("chosen", cell.dataset.run === run);
  }

  // Tab visits the bars; the arrow keys move among all the cells.
  const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  on("keydown", (event) => {
    const move = MOVES[event.key];
    if (!move || !event.target.matches(".grid a")) return;
    event.preventDefault();
    const rows = [...document.querySelectorAll(".grid-row")];
    let row = rows.indexOf(event.target.parentElement);
    let column = [...rows[row].children].indexOf(event.target);
    let next;
    do next = rows[(row += move[0])]?.children[(column += move[1])];
    while (next && !next.href);
    next?.focus();
  });

  // Pointing at a step lights up its links, and the steps at their other ends.
  const graph = document.querySelector(".graph");
  graph?.addEventListener("pointerover", ({ target }) => {
    for (const shape of graph.querySelectorAll(".lit")) shape.classList.remove("lit");
    const step = target.closest("[data-key]");
    if (!step) return;
    const { key } = step.dataset;
    const links = [...graph.querySelectorAll(`[data-from="${key}"], [data-to="${key}"]`)];
    const others = links.map(({ dataset }) => (dataset.from === key ? dataset.to : dataset.from));
    const steps = others.flatMap((other) => [...graph.querySelectorAll(`[data-key="${other}"]`)]);
    for (const shape of [step, ...links, ...steps]) shape.classList.add("lit");
  });
  const first = graph?.querySelector("[data-key]");
  if (first) graph.scrollTop = first.getBoundingClientRect().top - graph.getBoundingClientRect().top - 200;

  openLog();
  showChosenRun();
  const step = document.querySelector(".gantt-row[aria-current]");
  step?.parentElement.scrollTo(0, step.offsetTop - 84);
})();
