// Lets the server tell a form that is sent again from one that is meant again. See web/submissions.py.
"use strict";
(() => {
  // Our admin pages load this, and so does the frame of the standalone admin around them.
  if (window.hasSchedappForms) return;
  window.hasSchedappForms = true;
  const UNANSWERED = "unanswered form";
  const newVisit = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  let visit;
  // Going back begins a new visit, unless no page of ours has answered: the form may have arrived all the same.
  function begin(hasGoneBack) {
    const sent = JSON.parse(sessionStorage.getItem(UNANSWERED));
    sessionStorage.removeItem(UNANSWERED);
    visit = hasGoneBack && sent?.page === location.href ? sent.visit : newVisit();
  }
  begin(performance.getEntriesByType("navigation")[0]?.type === "back_forward");
  addEventListener("pageshow", ({ persisted }) => persisted && begin(true));
  addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.boosted && detail.requestConfig.verb === "post" && detail.shouldSwap) begin(false);
  });

  addEventListener("submit", () => sessionStorage.setItem(UNANSWERED, JSON.stringify({ page: location.href, visit })), true);
  addEventListener("formdata", ({ target, formData }) => {
    if (target.matches("[method=post]")) formData.set("visit", visit);
  });

  // An editor's draft (drafts.js) can hold a password, so it must not stay for the tab's next user.
  addEventListener("submit", ({ target }) => target.matches("[data-sign-out]") && sessionStorage.clear());

  // On a fast link, the second click of a double click lands on the page that answered the first.
  addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button, input")?.type === "submit") event.preventDefault();
  }, true);
})();
