// The page works without this. It adds the viewer's own times, polling, and actions that stay on the page.

const POLL_MS = 3000;
const [main, live, stale, toast] = ["main", "live", "stale", "toast"].map((id) => document.getElementById(id));

const clocks = new Map();
function wallTime(date, timeZone) {
  const options = { weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZone };
  if (!clocks.has(timeZone)) clocks.set(timeZone, new Intl.DateTimeFormat("en", options));
  return clocks.get(timeZone).format(date);
}

function addViewersTimes(root) {
  for (const time of root.querySelectorAll("time.clock")) {
    const date = new Date(time.dateTime);
    let theirs;
    try {
      theirs = wallTime(date, time.dataset.zone);
    } catch {
      // This browser does not know the zone.
    }
    if (wallTime(date) !== theirs) time.dataset.yours = `${wallTime(date)} your time`;
  }
}

// Changes `old` in place, so that focus, scrolling, typing and open tracebacks all survive.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) spare.set(kind(node), [...(spare.get(kind(node)) ?? []), node]);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    // Moving an element resets it, so it is the whitespace around it that gives way.
    while (kept?.id && place !== kept && place?.nodeType === Node.TEXT_NODE) {
      const text = place;
      place = text.nextSibling;
      text.remove();
    }
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

// A login in the address would be inherited by a relative URL, and fetch refuses those.
function request(address, options) {
  const url = new URL(address, location.origin + location.pathname);
  return fetch(url, { signal: AbortSignal.timeout(15000), ...options });
}

let newest = 0;
let shownAt = new Date();
async function refresh() {
  const mine = ++newest;
  try {
    const response = await request(location.search, { headers: { accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("main[data-live]");
    if (mine !== newest) return;
    if (!fresh) throw new Error(`answered ${response.status}`);
    const focused = document.activeElement;
    addViewersTimes(fresh);
    morph(main, fresh);
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
    document.title = page.title;
    shownAt = new Date();
    stale.hidden = true;
  } catch (error) {
    const cause = error.name === "Error" ? error.message : "is not answering";
    stale.textContent = `The app ${cause}. This is how things stood at ${shownAt.toLocaleTimeString()}.`;
    stale.hidden = false;
  }
}

async function poll() {
  const copying = !getSelection().isCollapsed;
  if (!document.hidden && !copying && !live.classList.contains("off")) await refresh();
  setTimeout(poll, POLL_MS);
}

let toastTimer;
function say(message, bad) {
  toast.textContent = message;
  toast.className = bad ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), bad ? 12000 : 4000);
}

async function act(form, button) {
  try {
    const address = button.getAttribute("formaction") ?? form.getAttribute("action");
    const response = await request(address, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    const answer = await response.json();
    if (!response.ok) return say(answer.error, true);
    say(answer.changed ? button.dataset.done : "That had been done already.");
    form.reset();
  } catch {
    return say("The app gave no answer. Look before you try again.", true);
  }
  await refresh();
  setTimeout(refresh, 600); // By now a replica has probably acted on it.
}

main.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  act(event.target, event.submitter);
});

// The second half of a double click on Pause would land on Resume.
main.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

addViewersTimes(main);
if ("live" in main.dataset) {
  live.hidden = false;
  live.addEventListener("click", () => {
    live.textContent = live.classList.toggle("off") ? "Frozen" : "Live";
  });
  document.addEventListener("visibilitychange", () => document.hidden || live.classList.contains("off") || refresh());
  setTimeout(poll, POLL_MS);
}
