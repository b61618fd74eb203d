// Dispatches `nudge` on the body when the reader's inbox may have changed.
//
// A browser opens only six HTTP/1.1 connections to a host, so all tabs share the stream of one worker.
// Unlike Web Locks, a shared worker is also there over plain HTTP.

const GAP_MS = 300;

// All that happened before this moment is on the page already.
let currentAt = Date.now() - performance.now();
let owed = false;
let resting = false;

function nudge() {
  owed = true;
  settle();
}

function settle() {
  if (!owed || resting || document.hidden) return;
  owed = false;
  resting = true;
  currentAt = Date.now();
  document.body.dispatchEvent(new Event("nudge"));
  setTimeout(() => {
    resting = false;
    settle();
  }, GAP_MS);
}

function shareStream() {
  const { port } = new SharedWorker(new URL("live-worker.js", import.meta.url));
  port.onmessage = nudge;
  port.postMessage({ currentAt });
  addEventListener("pagehide", () => port.postMessage({ leaving: true }), { once: true });
}

// Phones without shared workers show one tab at a time, so that tab alone holds a stream.
function streamWhileShown() {
  let stream;
  const adjust = () => {
    if (document.hidden) stream?.close();
    else if (!stream || stream.readyState === EventSource.CLOSED) {
      stream = new EventSource("/live");
      stream.onmessage = nudge;
    }
  };
  document.addEventListener("visibilitychange", adjust);
  setInterval(adjust, 5000);
  adjust();
}

document.addEventListener("visibilitychange", settle);
// The first `pageshow` follows `load`, by when the page's other scripts are listening for a nudge.
if (window.SharedWorker) addEventListener("pageshow", shareStream);
else addEventListener("pageshow", streamWhileShown, { once: true });
