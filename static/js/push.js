// The devices card of Preferences.

import { currentSubscription } from "./push-sign-out.js";

const card = document.querySelector("#devices");
const button = card.querySelector("[data-turn-on]");
const status = card.querySelector("[data-status]");

function obstacle() {
  if (!isSecureContext) return "Push needs HTTPS. Open this page by an https:// address.";
  // Only Safari has `standalone`, and on a touch screen it keeps push for installed apps.
  if (navigator.standalone === false && navigator.maxTouchPoints && !window.PushManager) {
    return "On an iPhone or iPad, install notifyhub first: tap Share, then Add to Home Screen, and open it from there.";
  }
  if (!navigator.serviceWorker || !window.PushManager || !window.Notification) {
    return "This browser cannot receive push messages. Try another, or a window that is not private.";
  }
  if (Notification.permission === "denied") {
    return "This browser blocks notifications from notifyhub. Allow them in its site settings, then reload.";
  }
  return "";
}

async function digest(text) {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function subscribe(key) {
  await navigator.serviceWorker.register(card.dataset.workerUrl);
  const { pushManager } = await navigator.serviceWorker.ready;
  // One that is left over may be dead, another person's, or made for another key.
  await (await pushManager.getSubscription())?.unsubscribe();
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
}

async function turnOn() {
  if ((await Notification.requestPermission()) !== "granted") {
    return obstacle() || "Push stays off until you allow notifications.";
  }
  button.form.elements.subscription.value = JSON.stringify(await subscribe(card.dataset.key));
  button.form.submit();
  return "";
}

button.addEventListener("click", async () => {
  button.disabled = true;
  status.textContent = await turnOn().catch(
    (error) => `The browser could not subscribe (${error.message}). Check the connection, and try again.`,
  );
  button.disabled = Boolean(obstacle());
});

const subscription = await currentSubscription().catch(() => null);
const row = subscription && card.querySelector(`[data-digest="${await digest(subscription.endpoint)}"]`);
row?.querySelector("[data-this-device]").removeAttribute("hidden");
status.textContent = obstacle() || (row ? "Push is on for this device." : "");
button.disabled = Boolean(obstacle());
button.hidden = Boolean(row);
