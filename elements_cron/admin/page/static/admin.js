// The page works without this. It adds the viewer's own times, polling, and actions that stay on the page.

const POLL_MS = 3000;
const FRESH_MS = 3 * POLL_MS;
const REACH_MS = 700; // How long a hand takes to arrive where the eye has chosen.
const RESTING_MS = 20000;
const [main, live, held, stale, toast] = ["main", "live", "held", "stale", "toast"].map((id) =>
  document.getElementById(id),
);

// ---- The viewer's own times

const clocks = new Map();
function wallTime(date, timeZone) {
  const options = { weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZone };
  if (!clocks.has(timeZone)) clocks.set(timeZone, new Intl.DateTimeFormat("en", options));
  return clocks.get(timeZone).format(date);
}

function addViewersTimes(root) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  root.querySelector("#your-zone").textContent = `Your time is ${zone}`;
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

// ---- Holding still: a refresh never changes what the viewer points at, has focused or has open

const touching = matchMedia("(hover: none)");
let pointerMovedAt = -Infinity;
addEventListener("pointermove", () => (pointerMovedAt = performance.now()));

// A mouse that was left lying on the page points at nothing, unless a click would do something.
function pointedAt() {
  const element = [...main.querySelectorAll(":hover")].at(-1);
  const resting = performance.now() - pointerMovedAt > RESTING_MS;
  return element?.closest("a, button, summary, input, select") ?? (resting ? null : element?.closest("tr, li, article"));
}

function ancestry(elements) {
  const found = new Set();
  for (let element of elements) for (; element; element = element.parentElement) found.add(element);
  return found;
}

// `pinned` elements stay, and stay about the same thing. `aimed` lists also keep their rows and their order.
function attention() {
  const [pointed, keyed] = [pointedAt(), main.querySelector(":focus-visible")];
  const open = [...main.querySelectorAll("details[open]")];
  const onScreen = (element) => element && Math.abs(topOf(element) - innerHeight / 2) < innerHeight / 2;
  return {
    pinned: ancestry([pointed, main.querySelector(":focus"), ...open]),
    // A finger gives no warning of where it will land.
    aimed: ancestry([pointed, keyed, ...(touching.matches ? main.querySelectorAll("[data-list]") : [])]),
    anchor: pointed ?? [keyed, ...open].find(onScreen),
  };
}

const topOf = (element) => element.getBoundingClientRect().top;
const subjectOf = (element) => ["data-about", "href", "action"].map((name) => element.getAttribute(name)).join();

// Idiomorph tells elements apart by their ids, and one job's button may be in several places on a page.
function identifyForms(root) {
  for (const form of root.querySelectorAll("form[data-key]")) form.id = `${form.closest("[id]").id}/${form.dataset.key}`;
}

let heldBack = false;
function holdBack(element) {
  heldBack = true;
  element?.classList.add("outdated");
  return false;
}

// Each callback returns false to leave something as it is.
function morph(old, fresh, care) {
  const callbacks = {
    beforeNodeMorphed(node, wanted) {
      if (care.pinned.has(node) && subjectOf(node) !== subjectOf(wanted)) return holdBack(node);
      if (care.pinned.has(node) && node.matches("details[open]")) return node.textContent !== wanted.textContent && holdBack(node);
      if (!care.aimed.has(node) || !("list" in node.dataset)) return true;
      morphRows(node, wanted, care);
      return false;
    },
    beforeNodeRemoved: (node) => !care.pinned.has(node) || holdBack(node),
    // What the viewer has opened, typed or chosen is theirs.
    beforeAttributeUpdated: (name, element) =>
      !["open", "value", "checked", "selected"].includes(name) || element.matches("progress, [type=hidden]"),
  };
  Idiomorph.morph(old, fresh, { callbacks });
}

function morphRows(old, fresh, care) {
  const rows = new Map([...fresh.children].map((row) => [row.id, row]));
  if ([...rows.keys()].join() !== [...old.children].map((row) => row.id).join()) holdBack();
  for (const row of [...old.children]) {
    if (rows.has(row.id)) morph(row, rows.get(row.id), care);
    else holdBack(row);
  }
}

// Scrolls by as much as the anchor has moved, and pads the page where it is too short for that.
function steadily(anchor, change) {
  const [top, style] = [anchor && topOf(anchor), document.body.style];
  style.minHeight = anchor ? `${scrollY + innerHeight}px` : "";
  style.removeProperty("--slack");
  change();
  if (!anchor?.isConnected) return;
  const wanted = scrollY + topOf(anchor) - top;
  style.minHeight = `${Math.max(wanted, 0) + innerHeight}px`;
  style.setProperty("--slack", `${Math.max(-wanted, 0)}px`);
  scrollTo(scrollX, wanted);
}

const arrivals = new WeakMap();
function show(fresh, care) {
  const tops = new Map([...main.querySelectorAll("button")].map((button) => [button, topOf(button)]));
  heldBack = false;
  steadily(care.anchor, () => morph(main, fresh, care));
  held.hidden = !heldBack;
  for (const button of main.querySelectorAll("button")) {
    if (!(Math.abs(topOf(button) - tops.get(button)) < 8)) arrivals.set(button, performance.now());
  }
}

main.addEventListener("click", (event) => {
  const arrived = arrivals.get(event.target.closest("button"));
  if (event.pointerType !== "touch" || !(performance.now() - arrived < REACH_MS)) return;
  event.preventDefault();
  say("The page changed as you tapped, so nothing was done. Tap again.", true);
});

// ---- Polling

// A login in the address would be inherited by a relative URL, and fetch refuses those.
function request(address, options) {
  const url = new URL(address, location.origin + location.pathname);
  return fetch(url, { signal: AbortSignal.timeout(15000), ...options });
}

let [asked, shown, shownAt, trouble, frozen, title] = [0, 0, new Date(), "", false, document.title];
async function refresh({ everything = false } = {}) {
  const mine = ++asked;
  try {
    const response = await request(location.search, { headers: { accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("main[data-live]");
    if (!fresh) throw new Error(`answered ${response.status}`);
    // A pointer that is on its way somewhere is let arrive, for a while.
    const giveUpAt = performance.now() + POLL_MS;
    while (!everything && performance.now() < Math.min(pointerMovedAt + REACH_MS, giveUpAt)) await pause(100);
    if (mine < shown || (selecting() && !everything)) return;
    addViewersTimes(fresh);
    identifyForms(fresh);
    show(fresh, everything ? { pinned: new Set(), aimed: new Set() } : attention());
    [shown, shownAt, trouble, title] = [mine, new Date(), "", page.title];
  } catch (error) {
    if (mine > shown) trouble = error.name === "Error" ? error.message : "is not answering";
  } finally {
    tellAge();
  }
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const selecting = () => !getSelection().isCollapsed;
const polling = () => !document.hidden && !frozen && !selecting();

function tellAge() {
  const seconds = Math.floor((new Date() - shownAt) / 1000);
  const age = seconds < 120 ? `${seconds} s old` : `${Math.floor(seconds / 60)} min old`;
  const late = seconds * 1000 > FRESH_MS;
  const at = shownAt.toLocaleTimeString("en", { hourCycle: "h23", timeZoneName: "short" });
  const warning = `The app ${trouble || "is slow to answer"}. This is how things stood at ${at}.`;
  live.textContent = frozen || selecting() ? `Frozen, ${age}` : late || trouble ? age : "Live";
  live.className = frozen || selecting() ? "off" : late || trouble ? "late" : "";
  stale.hidden = !(trouble || (late && waitingSince < performance.now() - POLL_MS));
  if (stale.textContent !== warning && !stale.hidden) stale.textContent = warning;
  document.body.classList.toggle("stale", !stale.hidden);
  document.title = stale.hidden ? title : `Out of date: ${title}`;
}

let waitingSince = Infinity;
async function pollForever() {
  for (;;) {
    await pause(POLL_MS);
    waitingSince = performance.now();
    if (polling()) await refresh();
    waitingSince = Infinity;
  }
}

// ---- Acting

let toastTimer;
function say(message, bad) {
  toast.textContent = message;
  toast.className = bad ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), bad ? 12000 : 4000);
}

// The job's page says why a plain retry is refused, and has the two ways on.
function showWays(address) {
  say("A plain retry is refused. Choose a way on.", true);
  location.assign(address);
}

const lastUsed = new WeakMap();
// Once the form has been edited, the next press is another wish.
main.addEventListener("input", ({ target }) => {
  for (const button of target.form?.elements ?? []) if (lastUsed.get(button) < Infinity) lastUsed.delete(button);
});

async function act(form, button) {
  // A second press of the same button is the same wish. Presses of other buttons all count.
  const used = lastUsed.get(button);
  if (performance.now() - used < REACH_MS) return;
  if (used && button.closest(".outdated")) return say("This has changed since you pressed it. Press Update first.", true);
  lastUsed.set(button, Infinity);
  try {
    const address = button.getAttribute("formaction") ?? form.getAttribute("action");
    const response = await request(address, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    const answer = await response.json();
    if (answer.ways) return showWays(button.dataset.ways);
    if (!response.ok) return say(answer.error, true);
    const count = answer.ticks ? `: ${answer.ticks.toLocaleString("en")} tick${answer.ticks === 1 ? "" : "s"}` : "";
    say(answer.changed ? button.dataset.done + count : "That had been done already.");
    form.reset();
  } catch {
    return say("The app gave no answer. Look before you try again.", true);
  } finally {
    lastUsed.set(button, performance.now());
  }
  await refresh();
  setTimeout(refresh, 600); // By now a replica has probably acted on it.
}

addViewersTimes(main);
identifyForms(main);
if ("live" in main.dataset) {
  main.addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    event.preventDefault();
    act(event.target, event.submitter);
  });
  live.hidden = false;
  live.addEventListener("click", () => {
    frozen = !frozen;
    tellAge();
    if (!frozen) refresh();
  });
  held.addEventListener("click", () => refresh({ everything: true }));
  document.addEventListener("visibilitychange", () => polling() && refresh());
  setInterval(tellAge, 1000);
  pollForever();
}
