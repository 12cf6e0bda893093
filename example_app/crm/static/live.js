const here = document.querySelector("main").dataset.here;

// After a refusal, the cursor goes back into the form, and a reload does not send it again.
const refused = document.querySelector("form.refused");
if (refused) {
  history.replaceState(null, "", here);
  refused.querySelector("input:not([type=hidden]), select, button").focus();
}

// The server knows a form that comes twice. But if it is quick, a double click's second half lands on the next page.
// A phone does not count taps across pages, but this page's clock started at the first one.
const DOUBLE_TAP_MS = 700;
addEventListener("click", (event) => {
  const isSecond = event.detail > 1 || (event.pointerType !== "mouse" && event.detail && event.timeStamp < DOUBLE_TAP_MS);
  if (isSecond && event.target.closest("button")) event.preventDefault();
});

// A page that the browser brings back from memory has a token that may have been used.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// Keeps the parts marked data-live up to date. They hold no forms, and one that is in use is left alone.
async function refresh() {
  const parts = document.querySelectorAll("[data-live]");
  if (document.hidden || !parts.length) return;
  const response = await fetch(here).catch(() => null);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  for (const part of parts) {
    const inUse = part.contains(document.activeElement) || (!selection.isCollapsed && selection.containsNode(part, true));
    const fresh = page.getElementById(part.id);
    if (fresh && !inUse && !fresh.isEqualNode(part)) part.replaceWith(fresh);
  }
  followExport();
}
setInterval(refresh, 2000);

// Follows the newest export that is not ready. A browser has few connections to one host, so a hidden page takes none.
let source;
function followExport() {
  const path = document.hidden ? undefined : document.querySelector("[data-events]")?.dataset.events;
  if (path === source?.path) return;
  source?.close();
  source = path && Object.assign(new EventSource(path), { path });
  source?.addEventListener("data", (event) => {
    const bar = document.querySelector(`[data-events="${path}"]`);
    if (bar) bar.value = Math.max(bar.value, JSON.parse(event.data).polls);
  });
  source?.addEventListener("end", (event) => {
    event.target.close();
    refresh();
  });
}
document.addEventListener("visibilitychange", followExport);
followExport();
