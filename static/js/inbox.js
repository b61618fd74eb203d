// Keeps the bell and the lists of items current. A list's rows move only when its reader asks for that.
import { reportFailure } from "./forms.js";
import { toast } from "./shell.js";

const bell = document.querySelector(".bell");
const rowsOf = (list) => [...list.querySelectorAll(".item")];

async function get(url) {
  // The header makes a lapsed sign-in answer 401 instead of the sign-in page.
  const answer = await fetch(url, { headers: { "HX-Request": "true" } });
  if (!answer.ok) throw Object.assign(new Error(answer.statusText), { status: answer.status });
  return answer;
}

/** Runs `work` once at a time, and once more if it was asked for meanwhile, so that the last answer is the newest. */
function coalesced(work) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await work();
    }
    running = false;
  };
}

async function reload(list) {
  const markup = await (await get(list.dataset.url)).text();
  if (!list.isConnected) return;
  const fresh = document.createRange().createContextualFragment(markup).firstElementChild;
  const hadFocus = list.contains(document.activeElement);
  list.replaceWith(fresh);
  htmx.process(fresh);
  if (hadFocus) (fresh.querySelector(".item-title") ?? fresh).focus({ preventScroll: true });
}

function show(list) {
  reload(list).catch((error) => reportFailure(error.status, "The list could not be loaded."));
}

async function compare(list) {
  const rows = rowsOf(list);
  if (!rows.length) return reload(list);
  const url = new URL(list.dataset.changesUrl, location);
  url.searchParams.set("snapshot", list.dataset.snapshot);
  url.searchParams.set("shown", rows.map((row) => row.dataset.id).join());
  const { unread, total, arrived } = await (await get(url)).json();
  for (const row of rows) row.classList.toggle("read", !unread.includes(row.dataset.id));
  list.querySelector("[data-total]").textContent = total;
  const offer = list.querySelector("[data-show]");
  // What sorts below the last row is not among the rows that arrived, but it raises the total.
  const fresh = Math.max(arrived, total - (list.dataset.loadedTotal ?? total));
  Object.assign(offer, { textContent: `${fresh} new — show`, hidden: !fresh });
}

function update(list) {
  return compare(list).catch((error) => {
    if (error.status !== 409) throw error;
    return reload(list);
  });
}

async function count() {
  const { total } = await (await get(bell.dataset.countUrl)).json();
  Object.assign(document.getElementById("bell-count"), { textContent: total, hidden: !total });
  bell.querySelector("summary").ariaLabel = `Notifications: ${total} unread`;
}

const catchUp = coalesced(() => {
  const open = [...document.querySelectorAll(".item-list")].filter((list) => bell.open || !bell.contains(list));
  // What fails here is tried again at the next nudge, and a reconnect brings one.
  return Promise.allSettled([count(), ...open.map(update)]);
});

function takeOff(row, list) {
  row.classList.add("read");
  const next = row.nextElementSibling ?? row.previousElementSibling;
  if (list.dataset.keepsRead === undefined) {
    row.remove();
    (next?.querySelector(".item-title") ?? list).focus();
  } else {
    row.querySelector(".item-title").focus();
  }
}

document.body.addEventListener("htmx:afterRequest", ({ detail: { elt: button, xhr } }) => {
  const list = button.closest(".item-list");
  if (!list) return;
  const row = button.closest(".item");
  if (xhr.status === 204 && row) takeOff(row, list);
  else if (xhr.status === 204 || xhr.status === 409) show(list);
  else return; // forms.js says what went wrong.
  if (xhr.status === 409) toast("The list was out of date and has been reloaded. Nothing was marked as read.", "note");
  catchUp();
});

document.body.addEventListener("htmx:responseError", (event) => {
  // A list that is out of date is mended above, which forms.js need not report.
  if (event.detail.xhr.status === 409 && event.target.closest(".item-list")) event.stopPropagation();
});

document.body.addEventListener("nudge", catchUp);

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-show]")) show(target.closest(".item-list"));
});

bell.addEventListener("toggle", () => {
  const list = bell.querySelector(".item-list");
  // Emptied on closing, so that it never opens on rows that are about to be replaced.
  if (bell.open) show(list);
  else list.replaceChildren();
});

addEventListener("pageshow", ({ persisted }) => persisted && catchUp());
