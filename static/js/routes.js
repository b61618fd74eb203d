// The editor for routes. It inserts placeholders at the caret, keeps the focus and typed text when the server
// redraws the form, and asks before the page is left with unsaved changes.

const form = () => document.querySelector("#routes");
// What was typed after the request for a redraw was sent. The redrawn form does not have it.
const typedMeanwhile = new Map();
let lastField = null;
let leavingOnPurpose = false;

function insert(button) {
  const fields = [...button.closest(".route-part").querySelectorAll("[data-placeholders]")];
  const field = fields.includes(lastField) ? lastField : fields[0];
  if (!field) return;
  if (field !== lastField) field.setSelectionRange(field.value.length, field.value.length);
  field.setRangeText(button.dataset.insert, field.selectionStart, field.selectionEnd, "end");
  field.focus();
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function restoreTyped() {
  for (const [name, value] of typedMeanwhile) {
    const field = form().elements.namedItem(name);
    if (field && !name.startsWith("target")) field.value = value;
  }
}

function refocus() {
  const invalid = form().querySelector("[aria-invalid=true]");
  if (invalid) invalid.focus();
  else if (document.activeElement === document.body) form().querySelector("#id_source, [value=add]")?.focus();
}

document.addEventListener("focusin", ({ target }) => {
  if (target.matches("[data-placeholders]")) lastField = target;
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-insert]")) insert(target);
  leavingOnPurpose = target.matches("[data-discards]");
});
document.addEventListener("input", ({ target }) => target.closest("#routes")?.toggleAttribute("data-unsaved", true));
document.addEventListener("submit", () => (leavingOnPurpose = true));
document.addEventListener("input", ({ target }) => target.name && typedMeanwhile.set(target.name, target.value));
document.addEventListener("htmx:beforeSend", ({ detail }) => detail.target === form() && typedMeanwhile.clear());
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.xhr.getResponseHeader("HX-Redirect")) leavingOnPurpose = true;
});
document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (target.id !== "routes") return;
  // After any other button the same field names may belong to another route or target.
  if ([null, "add-target"].includes(detail.requestConfig.formData.get("do"))) restoreTyped();
  refocus();
});
addEventListener("beforeunload", (event) => {
  if (form().hasAttribute("data-unsaved") && !leavingOnPurpose) event.preventDefault();
});
