// Signing out drops the device on the server. This ends the browser's half of the subscription too.

export async function currentSubscription() {
  const registration = await navigator.serviceWorker?.getRegistration("/");
  return (await registration?.pushManager?.getSubscription()) ?? null;
}

async function forget() {
  const registration = await navigator.serviceWorker.getRegistration("/");
  for (const shown of (await registration?.getNotifications()) ?? []) shown.close();
  await (await currentSubscription())?.unsubscribe();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-signs-out]") || !navigator.serviceWorker) return;
  event.preventDefault();
  // A push service that does not answer must not keep anyone signed in.
  await Promise.race([forget().catch(() => {}), new Promise((resolve) => setTimeout(resolve, 1500))]);
  form.submit();
});
