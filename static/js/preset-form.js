// A preset's form. It adds suggested event names, reorders the targets, and marks an invalid filter.

const events = document.querySelector("#id_events");
const filter = document.querySelector("#id_filter");
const targets = document.querySelector("#targets");
const adder = document.querySelector("#add-target");

function suggest(pattern) {
  if (events.value.split(/\s+/).includes(pattern)) return;
  events.value = `${events.value.trimEnd()}\n${pattern}`.trimStart();
  events.dispatchEvent(new Event("input", { bubbles: true }));
}

function add() {
  targets.append(document.querySelector("#new-target").content.cloneNode(true));
  targets.lastElementChild.querySelector("select").focus();
}

// Moving an element takes its focus away, so a row is reordered by moving its neighbour past it.
const edits = {
  up: (row) => row.previousElementSibling && row.after(row.previousElementSibling),
  down: (row) => row.nextElementSibling && row.before(row.nextElementSibling),
  remove(row) {
    const neighbour = row.nextElementSibling ?? row.previousElementSibling;
    row.remove();
    (neighbour?.querySelector("select") ?? adder ?? filter).focus();
  },
};

function renumber() {
  const rows = [...targets.querySelectorAll("fieldset")];
  rows.forEach((row, index) => {
    row.ariaLabel = `Target ${index + 1}`;
    row.querySelector("[data-target=up]").ariaDisabled = index === 0;
    row.querySelector("[data-target=down]").ariaDisabled = index === rows.length - 1;
  });
  if (adder) adder.disabled = rows.length >= Number(targets.dataset.most);
}

document.querySelector("#preset").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.pattern) suggest(button.dataset.pattern);
  if (button === adder) add();
  edits[button.dataset.target]?.(button.closest("li"));
  renumber();
});

document.querySelector("#preview").addEventListener("htmx:afterSwap", ({ currentTarget }) => {
  filter.ariaInvalid = Boolean(currentTarget.querySelector(".filter-fault"));
  filter.parentElement.querySelector(".errorlist")?.remove();
});

renumber();
