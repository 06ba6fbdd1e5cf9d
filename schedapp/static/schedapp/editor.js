// The editor's forms. The server works out everything about schedules; this shows, hides and fills in controls.
"use strict";
(() => {
  const form = document.querySelector("form.editor");
  if (!form) return;
  const named = (name) => [...form.querySelectorAll(`[name="${CSS.escape(name)}"]`)];

  // A condition is `name=a|b&other=c`.
  function showWhatApplies() {
    const values = Object.fromEntries(new FormData(form));
    const holds = (condition) =>
      condition.split("&").every((part) => part.split("=")[1].split("|").includes(values[part.split("=")[0]]));
    for (const box of form.querySelectorAll("[data-needs]")) {
      const appears = box.hidden && holds(box.dataset.needs);
      box.hidden = !holds(box.dataset.needs);
      // A setting that comes into force must not stay folded away.
      if (appears && box.querySelector("[type=text]")?.value) box.closest("details")?.setAttribute("open", "");
    }
    for (const box of form.querySelectorAll("[data-unless]")) box.hidden = holds(box.dataset.unless);
    for (const fieldset of form.querySelectorAll("details.fold")) fieldset.hidden = !fieldset.querySelector(".control:not([hidden])");
  }

  function fill(texts) {
    for (const [name, text] of Object.entries(texts)) {
      for (const control of named(name)) {
        if (["radio", "checkbox"].includes(control.type)) control.checked = text.split(", ").includes(control.value);
        else if (control.type !== "hidden") control.value = text;
      }
    }
  }

  // Each field of the expression over its name, with the one being typed in marked.
  const FIELDS = ["second", "minute", "hour", "day", "month", "weekday", "year"];
  function labelCron() {
    const [input] = named("cron");
    if (!input) return;
    const parts = input.value.split(/\s+/).filter(Boolean);
    const names = parts[0]?.startsWith("@") ? ["preset"] : parts.length > 5 ? FIELDS.slice(0, parts.length) : FIELDS.slice(1, 6);
    const typing = input === document.activeElement && input.value.slice(0, input.selectionStart).trimStart().split(/\s+/).length - 1;
    const cell = (name, index) => {
      const box = Object.assign(document.createElement("span"), { className: index === typing ? "current" : "" });
      box.append(Object.assign(document.createElement("code"), { textContent: parts[index] ?? "\u00a0" }), name);
      return box;
    };
    form.querySelector(".cron-fields").replaceChildren(...names.map(cell));
  }

  function showProblems() {
    const preview = document.getElementById("save-preview");
    const isStale = Boolean(document.querySelector("#problems [data-stale]"));
    preview.inert = isStale;
    for (const old of form.querySelectorAll(".notes .error")) old.remove();
    for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
    for (const link of document.querySelectorAll("#problems [data-field]")) {
      const error = Object.assign(document.createElement("p"), { className: "error", textContent: link.nextElementSibling.textContent });
      document.getElementById(`n-${link.dataset.field}`)?.append(error);
      form.querySelector(`:not(fieldset)#${CSS.escape(`f-${link.dataset.field}`)}`)?.setAttribute("aria-invalid", "true");
    }
    // On a phone the preview is far below, so its gist is repeated under the schedule.
    const echo = document.getElementById("echo");
    if (echo) {
      const lines = isStale ? [] : preview.querySelectorAll(".sentence, .banner.warning p");
      echo.dataset.text = [...lines].map((line) => line.textContent.trim().replace(/\s+/g, " ")).join("\n");
    }
    if (!isStale) fillHidden();
  }

  // So that somebody who turns to another kind of schedule finds this one's expression and zone there.
  function fillHidden() {
    const texts = Object.entries(JSON.parse(form.querySelector("[data-raw]")?.dataset.raw ?? "{}"));
    fill(Object.fromEntries(texts.filter(([name]) => named(name)[0]?.closest(".control").hidden)));
  }

  const changed = () => form.dispatchEvent(new Event("input"));
  form.addEventListener("input", () => (showWhatApplies(), labelCron()));
  for (const name of ["keyup", "click", "focusout"]) form.addEventListener(name, ({ target }) => target.name === "cron" && labelCron());
  document.addEventListener("click", ({ target }) => {
    const setter = target.closest("[data-set]");
    if (setter) {
      fill(JSON.parse(setter.dataset.set));
      // The button goes when the preview is redrawn.
      if (setter.closest("#preview")) document.getElementById("preview").focus({ preventScroll: true });
      changed();
      if (setter.closest("#readings")) {
        named(new FormData(form).get("kind"))[0].focus();
        for (const name of ["start", "except_at"]) if (named(name)[0].value) named(name)[0].closest("details").open = true;
      }
    }
    const control = document.getElementById(`f-${target.dataset.field}`);
    for (const fieldset of form.querySelectorAll("details")) fieldset.open ||= fieldset.contains(control);
  });

  // Adding or removing a row redraws its section, whose collapsed fieldsets stay as they were.
  const fieldsetKey = (fieldset) => fieldset.firstElementChild.firstChild.data + fieldset.querySelector("[name]").name;
  let openFieldsets = [];
  form.addEventListener("htmx:beforeSwap", () => (openFieldsets = [...form.querySelectorAll("details[open]")].map(fieldsetKey)));
  form.addEventListener("htmx:afterSwap", ({ target }) => {
    if (!["what", "alerts", "fields"].includes(target.id)) return;
    for (const fieldset of target.querySelectorAll("details")) fieldset.open ||= openFieldsets.includes(fieldsetKey(fieldset));
    changed();
  });
  // A preview that could not be fetched leaves the old one dimmed, and is asked for again until it comes.
  const isPreview = ({ target }) => target.matches("#preview > [hidden]");
  let retry;
  form.addEventListener("htmx:beforeRequest", (event) => isPreview(event) && clearTimeout(retry));
  form.addEventListener("htmx:afterRequest", (event) => isPreview(event) && event.detail.successful && showProblems());
  for (const name of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
    form.addEventListener(name, (event) => {
      if (!isPreview(event)) return;
      document.getElementById("save-preview").inert = true;
      const { status } = event.detail.xhr;
      if (!status || status >= 500) retry = setTimeout(changed, 2000);
    });
  }

  fillHidden();
  showWhatApplies();
  labelCron();
})();
