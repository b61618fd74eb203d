// The steps of a rule's escalation: adding, removing and moving them.

import { allowMoving } from "./moving.js";

const list = document.querySelector("#steps");
const form = list.closest("form");
const addButton = form.querySelector("#add-step");
const NAMING = ["name", "id", "for", "aria-describedby", "data-field"];

// A field's name is its path in the rule, as in `apps/rules/pages/steps.py`.
const prefixAt = (index) => (index ? `escalation_then_${index - 1}_` : "escalation_");

function rename(step, prefix) {
  for (const attribute of NAMING) {
    for (const element of step.querySelectorAll(`[${attribute}]`)) {
      element.setAttribute(attribute, element.getAttribute(attribute).replaceAll(step.dataset.prefix, prefix));
    }
  }
  step.dataset.prefix = prefix;
}

function renumber() {
  const steps = [...list.children];
  for (const [index, step] of steps.entries()) {
    rename(step, prefixAt(index));
    const possible = { up: index > 0, down: index < steps.length - 1, remove: steps.length > 1 };
    step.querySelector("[data-number]").textContent = `Step ${index + 1}`;
    for (const button of step.querySelectorAll("[data-move]")) {
      button.disabled = !possible[button.dataset.move];
      button.ariaLabel = button.ariaLabel.replace(/\d+/, index + 1);
    }
  }
  addButton.disabled = steps.length >= Number(list.dataset.most);
}

// The preview's answer has a summary for each step, so one that was asked for before a move would misplace them.
let previewIsOutdated = false;
const preview = form.querySelector("#sentence");
preview.addEventListener("htmx:beforeRequest", () => (previewIsOutdated = false));
preview.addEventListener("htmx:beforeSwap", ({ detail }) => (detail.shouldSwap &&= !previewIsOutdated));

function changed() {
  previewIsOutdated = true;
  renumber();
  form.dispatchEvent(new Event("input", { bubbles: true }));
}

// The steps before it fold up, so that a long escalation stays in view as a whole.
function addStep() {
  for (const details of list.querySelectorAll(".rule-step > details:not(:has(.errorlist))")) details.open = false;
  list.append(form.querySelector("#new-step").content.cloneNode(true));
  changed();
  list.lastElementChild.querySelector("input").focus();
}

allowMoving(list, ({ item: step, button }) => {
  changed();
  if (!step.isConnected) addButton.focus();
  else if (button.disabled) step.querySelector("summary").focus();
});
addButton.addEventListener("click", addStep);
renumber();
