// Lists the project's tasks or commands under each field that has `data-picks`, in the editor and in the admin.
// The list is fetched when such a field is first shown. The field takes any text, with the list or without it.
"use strict";
(() => {
  const address = document.currentScript.dataset.choices;
  const NOUNS = { celery: "Celery task", python: "Django task", manage: "command" };
  const MOST_SHOWN = 100;
  const made = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  let asked;
  const ask = () =>
    (asked ??= fetch(address)
      .then((reply) => reply.json())
      .catch(() => ((asked = undefined), { problems: ["The list could not be fetched."] })));

  async function attach(input) {
    const kind = input.dataset.picks;
    const list = made("div", { id: `${input.id}-choices`, role: "listbox", ariaLabel: `The project's ${NOUNS[kind]}s`, tabIndex: -1, hidden: true });
    const status = made("p", { role: "status" }, "Reading the project…");
    input.closest(".control, .form-row").append(made("div", { className: "picker" }, list, status));
    Object.assign(input, { role: "combobox", ariaExpanded: "false", autocomplete: "off" });
    input.setAttribute("aria-controls", list.id);
    const answer = await ask();
    const choices = answer[kind] ?? [];
    const argumentsField = input.form.elements[input.name.replace(/task$/, "kwargs")];
    const example = argumentsField.placeholder;
    let shown = [];
    let active = -1;

    // A command is followed by its arguments.
    const typed = () => input.value.trim().split(/\s+/)[0];
    function draw() {
      const chosen = choices.find((choice) => choice.value === typed());
      const holdsTyped = (choice) => `${choice.value} ${choice.about}`.toLowerCase().includes(typed().toLowerCase());
      const matches = chosen && input !== document.activeElement ? [chosen] : choices.filter(holdsTyped);
      shown = matches.slice(0, MOST_SHOWN);
      const row = (choice, index) => {
        const name = made("code", {}, made("b", {}, choice.value), choice.takes);
        const option = made("div", { id: `${list.id}-${index}`, role: "option", ariaSelected: choice === chosen }, name, made("span", {}, choice.about));
        option.classList.toggle("active", index === active);
        option.addEventListener("click", () => choose(choice));
        return option;
      };
      list.replaceChildren(...shown.map(row));
      list.hidden = !shown.length;
      input.ariaExpanded = shown.length > 0;
      input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
      list.children[active]?.scrollIntoView({ block: "nearest" });
      const notes = [...answer.problems];
      if (matches.length > shown.length) notes.push("Type to find the others.");
      // Any function can be run, so a name that is not a Django task's is no mistake.
      if (!matches.length && kind !== "python" && !notes.length) notes.push(`No ${NOUNS[kind]} ${typed() ? "of this name " : ""}was found in the project.`);
      status.textContent = notes.join("\n");
      if (kind === "celery") argumentsField.placeholder = chosen ? chosen.arguments || "It takes none" : example;
    }
    function choose(choice) {
      if (typed() !== choice.value) input.value = choice.value + (kind === "manage" ? " " : "");
      input.focus();
      input.dispatchEvent(new Event("input", { bubbles: true }));
    }

    list.addEventListener("mousedown", (event) => event.preventDefault()); // The field keeps the focus.
    for (const name of ["input", "focus"]) input.addEventListener(name, () => ((active = -1), draw()));
    input.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) active = Math.max(-1, Math.min(active + step, shown.length - 1));
      else if (event.key === "Enter" && shown[active]) choose(shown[active]);
      else return;
      event.preventDefault();
      draw();
    });
    draw();
  }

  const whenShown = new IntersectionObserver((seen) => {
    for (const { target } of seen.filter((each) => each.isIntersecting)) {
      whenShown.unobserve(target);
      attach(target);
    }
  });
  const watch = () => document.querySelectorAll("input[data-picks]:not([role])").forEach((input) => whenShown.observe(input));
  document.addEventListener("htmx:afterSettle", watch);
  watch();
})();
