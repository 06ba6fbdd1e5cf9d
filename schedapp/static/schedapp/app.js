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
    showAge();
    for (const time of document.querySelectorAll("time[data-relative], time[data-elapsed]")) {
      const ahead = (Date.parse(time.dateTime) - Date.now() - skew) / 1000;
      const length = span(Math.abs(ahead));
      const relative = Math.abs(ahead) < 1 ? "now" : ahead > 0 ? `in ${length}` : `${length} ago`;
      const text = "elapsed" in time.dataset ? length : relative;
      if (time.textContent !== text) time.textContent = text;
    }
  }
  setInterval(tick, 1000);

  // Polls: any element with hx-trigger="every ...". A poll waits while what it would replace is in use, and a page
  // that is not current, for that or any other reason, says how old it is.
  const POLLS = "[hx-trigger*=every]";
  const KEY_PAUSE = 5_000, LONG_WAIT = 10_000, LONG_OPEN = 300_000;
  const isPoll = ({ elt, triggeringEvent }) => elt.matches(POLLS) && !triggeringEvent;
  let keyedAt = 0;
  on("keydown", ({ key }) => (keyedAt = key === "Escape" ? 0 : Date.now()));
  function inUse(region) {
    const focused = document.activeElement;
    const selection = getSelection();
    const isAtWork = Date.now() - keyedAt < KEY_PAUSE || focused.matches("input:not([type=checkbox]), textarea, select");
    return (
      (region !== focused && region.contains(focused) && isAtWork) ||
      region.contains(asker) ||
      region.querySelector("[data-select]:checked, .menu[open], :active") ||
      (!selection.isCollapsed && region.contains(selection.anchorNode))
    );
  }
  on("htmx:configRequest", ({ detail }) => {
    if (detail.verb !== "get") detail.headers["X-CSRFToken"] = page.csrf;
    if (isPoll(detail)) detail.headers["X-Poll"] = "true";
  });
  on("htmx:beforeRequest", (event) => {
    if (document.hidden && isPoll(event.detail.requestConfig)) event.preventDefault();
  });
  const waitingSince = new Map();
  on("htmx:beforeSwap", ({ detail }) => {
    const poll = detail.requestConfig.elt;
    if (!isPoll(detail.requestConfig) || poll.matches("[data-appends]") || !detail.shouldSwap) return;
    const regions = [detail.target, ...document.querySelectorAll(poll.getAttribute("hx-select-oob"))];
    detail.shouldSwap = !regions.some(inUse);
    if (detail.shouldSwap) waitingSince.delete(poll);
    else if (!waitingSince.has(poll)) waitingSince.set(poll, Date.now());
  });

  // A swap keeps the reader's place: how far boxes are scrolled, and which link or button has the focus.
  const scrolled = new Map();
  const namesakes = (control) => [...document.querySelectorAll(control.localName)].filter((other) =>
    ["href", "form", "name", "value"].every((name) => other.getAttribute(name) === control.getAttribute(name)));
  let focus = null;
  let drawnAt = Date.now();
  on("htmx:beforeSwap", ({ detail }) => {
    if (!detail.shouldSwap) return;
    for (const box of detail.target.querySelectorAll(".scroll[id]")) scrolled.set(box.id, [box.scrollLeft, box.scrollTop]);
    const control = document.activeElement;
    focus = isPoll(detail.requestConfig) && control !== document.body && { control, place: namesakes(control).indexOf(control) };
    if (detail.target.closest("main")) drawnAt = Date.now();
  });
  on("htmx:afterSwap", () => {
    for (const [id, place] of scrolled) document.getElementById(id)?.scrollTo(...place);
    scrolled.clear();
    if (focus && document.activeElement === document.body) {
      const { control, place } = focus;
      const twin = namesakes(control)[place];
      // Focus must not pass from Cancel to the Retry that has taken its place.
      if (twin?.matches("a") || twin?.textContent === control.textContent) twin.focus({ preventScroll: true });
    }
    focus = null;
    showSelection();
  });

  let failure = null;
  let heardAt = Date.now();
  let hasTyped = false;
  on("input", ({ target }) => (hasTyped ||= target.form?.matches("[method=post]")));
  function staleness() {
    if (failure) return failure;
    const since = Math.min(...[...waitingSince].filter(([poll]) => poll.isConnected).map(([, time]) => time));
    if (Date.now() - since > LONG_WAIT) return { cause: "Not refreshed while you are using it.", since };
    const isStill = page.method === "GET" && !hasTyped && !document.querySelector(`main ${POLLS}`);
    return isStill && Date.now() - drawnAt > LONG_OPEN && { cause: "Reload for the latest.", since: drawnAt };
  }
  function showAge() {
    const notice = document.getElementById("connection");
    if (!notice) return;
    const stale = staleness();
    notice.hidden = !stale;
    if (!stale) return;
    const cause = notice.querySelector("[data-cause]");
    if (cause.textContent !== stale.cause) cause.textContent = stale.cause;
    notice.querySelector("time").dateTime = new Date(stale.since + skew).toISOString();
  }
  function fail(cause, { requestConfig }) {
    failure = { cause, since: failure?.since ?? heardAt, poll: isPoll(requestConfig) && requestConfig.elt };
    tick();
  }
  on("htmx:sendError", ({ detail }) => fail("Connection lost.", detail));
  on("htmx:timeout", ({ detail }) => fail("The server does not answer.", detail));
  on("htmx:afterRequest", ({ detail }) => {
    const { status } = detail.xhr;
    if (status >= 400 && status !== 422) return fail(`The server answered with error ${status}.`, detail);
    if (!status) return;
    heardAt = Date.now();
    // One poll's success says nothing of another that is failing.
    if (!failure?.poll?.isConnected || failure.poll === detail.requestConfig.elt) failure = null;
    tick();
  });

  // data-confirm on a form or on its button asks in a dialog first.
  let asker = null;
  function ask(form, question, button, proceed) {
    asker = button ?? form;
    const dialog = document.getElementById("confirm");
    dialog.querySelector("p").textContent = question;
    dialog.querySelector("[value=yes]").textContent = button?.textContent.trim() || "Confirm";
    dialog.returnValue = "";
    dialog.addEventListener("close", () => {
      asker = null;
      if (dialog.returnValue === "yes") proceed();
    }, { once: true });
    dialog.showModal();
  }
  let confirmed = null;
  on("submit", (event) => {
    const { target: form, submitter } = event;
    const question = submitter?.dataset.confirm ?? form.dataset.confirm;
    if (!question || confirmed === form) return;
    event.preventDefault();
    event.stopPropagation();
    ask(form, question, submitter, () => {
      confirmed = form;
      form.requestSubmit(submitter?.isConnected ? submitter : null);
      confirmed = null;
    });
  }, true);

  // data-include names another form, whose values are sent along as they now stand.
  on("formdata", ({ target, formData }) => {
    const other = target.dataset.include;
    if (other) for (const field of new FormData(document.getElementById(other))) formData.append(...field);
  });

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

  // An editor's draft (drafts.js) lasts until the page after Save says that it worked.
  const submittedDraft = sessionStorage.getItem("submitted draft");
  sessionStorage.removeItem("submitted draft");
  if (document.querySelector("#messages .success")) sessionStorage.removeItem(submittedDraft);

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
