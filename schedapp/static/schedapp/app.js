// What every page does. Behaviour hangs on data attributes, since the content security policy forbids inline scripts.
"use strict";
(() => {
  const on = (name, handler, options) => document.addEventListener(name, handler, options);
  const page = document.body.dataset;

  // The display zone starts as the browser's. Only a page that was fetched with GET is safe to load again.
  const ZONE_COOKIE = "schedapp_zone";
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const hasZone = () => document.cookie.includes(`${ZONE_COOKIE}=`);
  if (!hasZone() && ownZone) {
    const { root } = document.documentElement.dataset;
    document.cookie = `${ZONE_COOKIE}=${encodeURIComponent(ownZone)}; path=${root}; max-age=31536000; samesite=lax`;
    if (hasZone() && page.method === "GET" && page.zone !== ownZone) location.reload();
  }
  for (const button of document.querySelectorAll("[data-own-zone]")) button.value = ownZone;
  on("focusin", ({ target }) => {
    const list = target.list;
    if (list?.id !== "zones" || list.options.length) return;
    list.append(...[...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])].map((name) => new Option(name)));
  });

  // Relative times follow the server's clock, so a laptop whose own is wrong still counts down truly.
  const skew = page.now ? Date.parse(page.now) - Date.now() : 0;
  const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
  function span(seconds) {
    const index = Math.min(3, ...UNITS.map(([, size], place) => (seconds >= size ? place : 3)));
    const [unit, size] = UNITS[index];
    const amount = Math.floor(seconds / size);
    const rest = index < 3 && amount < 10 ? Math.floor((seconds % size) / UNITS[index + 1][1]) : 0;
    return `${amount}${unit}${rest ? ` ${rest}${UNITS[index + 1][0]}` : ""}`;
  }
  function tick() {
    if (document.hidden) return;
    for (const time of document.querySelectorAll("time[data-relative], time[data-elapsed]")) {
      const ahead = (Date.parse(time.dateTime) - Date.now() - skew) / 1000;
      const length = span(Math.abs(ahead));
      const relative = Math.abs(ahead) < 1 ? "now" : ahead > 0 ? `in ${length}` : `${length} ago`;
      const text = "elapsed" in time.dataset ? length : relative;
      if (time.textContent !== text) time.textContent = text;
    }
  }
  setInterval(tick, 1000);

  // Polls: any element with hx-trigger="every ...".
  const isPoll = ({ requestConfig }) =>
    /\bevery\b/.test(requestConfig.elt.getAttribute("hx-trigger") ?? "") && !requestConfig.triggeringEvent;
  function inUse(region) {
    const focused = document.activeElement;
    const selection = getSelection();
    return (
      (focused !== document.body && region.contains(focused) && focused.matches(":focus-visible, :active, select")) ||
      region.querySelector("[data-select]:checked, .menu[open], dialog[open], a:active, button:active") ||
      (!selection.isCollapsed && region.contains(selection.anchorNode))
    );
  }
  on("htmx:configRequest", ({ detail }) => {
    if (detail.verb !== "get") detail.headers["X-CSRFToken"] = page.csrf;
    if (isPoll({ requestConfig: detail })) detail.headers["X-Poll"] = "true";
  });
  on("htmx:beforeRequest", (event) => {
    if (document.hidden && isPoll(event.detail)) event.preventDefault();
  });
  const scrolled = new Map();
  on("htmx:beforeSwap", ({ detail }) => {
    const appends = /^(before|after|none)/.test(detail.requestConfig.elt.getAttribute("hx-swap") ?? "");
    if (isPoll(detail) && !appends && inUse(detail.target)) detail.shouldSwap = false;
    if (!detail.shouldSwap) return;
    for (const box of detail.target.querySelectorAll(".scroll[id]")) scrolled.set(box.id, [box.scrollLeft, box.scrollTop]);
  });
  on("htmx:afterSwap", () => {
    for (const [id, place] of scrolled) document.getElementById(id)?.scrollTo(...place);
    scrolled.clear();
    showSelection();
  });

  const notice = document.getElementById("connection");
  let heardAt = Date.now();
  function complain(cause) {
    if (!notice) return;
    notice.querySelector("[data-cause]").textContent = cause;
    notice.querySelector("time").dateTime = new Date(heardAt + skew).toISOString();
    notice.hidden = false;
    tick();
  }
  on("htmx:sendError", () => complain("Connection lost."));
  on("htmx:timeout", () => complain("The server does not answer."));
  on("htmx:afterRequest", ({ detail: { xhr } }) => {
    if (xhr.status >= 400 && xhr.status !== 422) complain(`The server answered with error ${xhr.status}.`);
    else if (xhr.status && notice) [heardAt, notice.hidden] = [Date.now(), true];
  });

  // data-confirm on a form or on its button asks in a dialog first.
  function ask(question, button, proceed) {
    const dialog = document.getElementById("confirm");
    dialog.querySelector("p").textContent = question;
    dialog.querySelector("[value=yes]").textContent = button?.textContent.trim() || "Confirm";
    dialog.returnValue = "";
    dialog.addEventListener("close", () => dialog.returnValue === "yes" && proceed(), { once: true });
    dialog.showModal();
  }
  let confirmed = null;
  on("submit", (event) => {
    const { target: form, submitter } = event;
    const question = submitter?.dataset.confirm ?? form.dataset.confirm;
    if (!question || confirmed === form) return;
    event.preventDefault();
    event.stopPropagation();
    ask(question, submitter, () => {
      confirmed = form;
      form.requestSubmit(submitter?.isConnected ? submitter : null);
      confirmed = null;
    });
  }, true);

  // Selection: data-select on each checkbox, data-select-all above them, data-selection on what acts on them.
  function showSelection() {
    const boxes = [...document.querySelectorAll("[data-select]")];
    const chosen = boxes.filter((box) => box.checked).length;
    for (const bar of document.querySelectorAll("[data-selection]")) bar.hidden = !chosen;
    for (const count of document.querySelectorAll("[data-selection-count]")) count.textContent = chosen;
    for (const all of document.querySelectorAll("[data-select-all]")) {
      all.checked = chosen > 0 && chosen === boxes.length;
      all.indeterminate = chosen > 0 && chosen < boxes.length;
    }
  }
  showSelection();
  on("change", ({ target }) => {
    if (target.matches("[data-select-all]")) {
      for (const box of document.querySelectorAll("[data-select]")) box.checked = target.checked;
    }
    if (target.matches("[data-select], [data-select-all]")) showSelection();
    else if (target.closest("[data-autosubmit]")) target.form.requestSubmit();
  });

  // An editor's draft (drafts.js) lasts until the page after Save says that it worked, or until its author signs out.
  const submittedDraft = sessionStorage.getItem("submitted draft");
  sessionStorage.removeItem("submitted draft");
  if (document.querySelector("#messages .success")) sessionStorage.removeItem(submittedDraft);
  on("submit", ({ target }) => target.matches("[data-sign-out]") && sessionStorage.clear());

  // Browsers offer the clipboard only over HTTPS or on localhost.
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;

  const openMenus = () => document.querySelectorAll(".menu[open]");
  on("click", async ({ target }) => {
    for (const menu of openMenus()) menu.open = menu.contains(target);
    target.closest("[data-dismiss]")?.closest(".banner").remove();
    const copier = target.closest("[data-copy]");
    if (copier) {
      await navigator.clipboard.writeText(copier.dataset.copy);
      showTip(copier, "Copied");
    }
  });
  on("keydown", (event) => {
    if (event.key === "Escape") {
      tooltip.hidden = true;
      for (const menu of openMenus()) {
        menu.open = false;
        menu.querySelector("summary").focus();
      }
    }
    const search = document.getElementById("site-search");
    if (event.key === "/" && search?.offsetParent && !event.target.matches("input, textarea, select")) {
      event.preventDefault();
      search.focus();
    }
  });

  // data-tip shows its text, or else the element's aria-label, at once on hover or focus.
  const tooltip = Object.assign(document.createElement("div"), { id: "tooltip", hidden: true, ariaHidden: "true" });
  document.body.append(tooltip);
  function showTip(anchor, text) {
    Object.assign(tooltip, { textContent: text, hidden: false });
    tooltip.style.left = 0;
    const box = anchor.getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    tooltip.style.left = `${Math.max(8, Math.min(box.left + (box.width - width) / 2, innerWidth - width - 16))}px`;
    tooltip.style.top = `${box.top - height < 56 ? box.bottom + 6 : box.top - height - 6}px`;
  }
  for (const name of ["pointerover", "focusin"]) {
    on(name, ({ target }) => {
      const anchor = target.closest?.("[data-tip]");
      if (anchor) showTip(anchor, anchor.dataset.tip || anchor.getAttribute("aria-label"));
      else tooltip.hidden = true;
    });
  }
  on("scroll", () => (tooltip.hidden = true), { capture: true, passive: true });
})();
