// Keeps what was typed into an editor in this tab's storage, and puts it back when the editor is opened again.
// app.js forgets a draft once it has been saved, and forms.js when its author signs out.
"use strict";
(() => {
  const form = document.querySelector("form[data-draft]");
  if (!form) return;
  const key = `draft ${form.dataset.draft}`;
  const notice = document.getElementById("draft-notice");

  // The version is part of it, so that an old draft cannot silently undo somebody's later edit.
  function typed() {
    const names = new Set([...form.querySelectorAll("#fields [name]")].map((control) => control.name));
    const values = new URLSearchParams([...new FormData(form)].filter(([name]) => names.has(name)));
    // After a conflict the form has the newer version, which is safe only while the warning is on the page.
    if (form.dataset.sentVersion) values.set("version", form.dataset.sentVersion);
    return values.toString();
  }
  const keep = () => sessionStorage.setItem(key, typed());

  // The server draws the form again, since a draft can have other steps and alert rules.
  async function restore() {
    const draft = sessionStorage.getItem(key);
    if (!draft || draft === typed()) return;
    const values = new FormData();
    for (const [name, text] of new URLSearchParams(`${draft}&do=restore`)) values.append(name, text);
    form.inert = true;
    form.addEventListener("htmx:afterSwap", () => (notice.hidden = false), { once: true });
    const swap = { target: "#fields", select: "#fields", swap: "outerHTML" };
    await htmx.ajax("POST", form.getAttribute("action"), { source: notice, values, ...swap }).finally(() => (form.inert = false));
  }

  form.addEventListener("input", keep);
  form.addEventListener("submit", () => (keep(), sessionStorage.setItem("submitted draft", key)));
  document.addEventListener("click", ({ target }) => target.closest("[data-discard]") && sessionStorage.removeItem(key));
  // A form that came back unsaved already holds the draft.
  if ("unsaved" in form.dataset) keep();
  else addEventListener("pageshow", restore);
})();
