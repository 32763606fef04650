// Keeps the figures fresh. It fetches the same address again and changes only what differs, so that what is being
// read, the focus and a selection stay. The page reads the same without it.
"use strict";

// A view that costs the server more is fetched less often.
const PERIOD_MS = document.querySelector("[data-slow]") ? 60000 : 5000;
const TIMEOUT_MS = 30000;
// After so long without scrolling, nobody is taken to be reading, and lists get their true order again.
const READING_MS = 300000;

const age = document.getElementById("age");
const pause = document.getElementById("pause");

let updatedAt = Date.now();
let triedAt = updatedAt;
let isPaused = false;
let isFetching = false;
let failure = null;
let scrolled = { to: 0, at: updatedAt };

function keyOf(node) {
  return `${node.nodeName} ${node.id ?? ""} ${node.dataset?.key ?? ""}`;
}

function patchAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    // Whether a chart's figures are open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

// Children are matched by key, and in order among those that share one.
function patchChildren(shown, fresh) {
  const unmatched = new Map();
  for (const child of shown.childNodes) {
    const key = keyOf(child);
    if (!unmatched.has(key)) unmatched.set(key, []);
    unmatched.get(key).push(child);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = unmatched.get(keyOf(child))?.shift();
    if (match) patch(match, child);
    return match ?? child;
  });
  for (const child of [...unmatched.values()].flat()) child.remove();
  let next = shown.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType === Node.ELEMENT_NODE) {
    patchAttributes(shown, fresh);
    patchChildren(shown, fresh);
  } else {
    shown.nodeValue = fresh.nodeValue;
  }
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > Math.max(0, document.querySelector("header").getBoundingClientRect().bottom) && top < innerHeight;
}

// Rearranges a fresh list so that the rows in view stay together and in order. One that has left the list is struck out.
function holdRows(shown, fresh) {
  const held = [...shown.rows].filter(isInView);
  if (held.length === 0 || !fresh) return;
  const successors = new Map([...fresh.rows].map((row) => [keyOf(row), row]));
  const rows = held.map((row) => {
    const successor = successors.get(keyOf(row));
    successors.delete(keyOf(row));
    return successor ?? Object.assign(row.cloneNode(true), { className: "gone", title: "No longer on this page" });
  });
  fresh.replaceChildren(...[...successors.values()].toSpliced(held[0].sectionRowIndex, 0, ...rows));
}

function patchMain(fresh) {
  const main = document.querySelector("main");
  const focused = document.activeElement;
  if (scrollY !== scrolled.to) scrolled.at = Date.now();
  if (scrollY > 0 && Date.now() - scrolled.at < READING_MS) {
    for (const list of main.querySelectorAll("[data-ranked]")) {
      holdRows(list, fresh.querySelector(`#${list.closest("section").id} [data-ranked]`));
    }
  }
  const landmarks = scrollY > 0 ? [...main.querySelectorAll("h2, tbody tr, figure")].filter(isInView) : [];
  const tops = landmarks.map((landmark) => landmark.getBoundingClientRect().top);
  patch(main, fresh);
  const kept = landmarks.findIndex((landmark) => landmark.isConnected);
  if (kept >= 0) scrollBy(0, landmarks[kept].getBoundingClientRect().top - tops[kept]);
  scrolled.to = scrollY;
  // A row that has moved has lost the focus.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

async function fetchMain() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new Error("the server does not answer");
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A queue that has gone gets a page of ours, unlike an error from a proxy.
  if (response.status >= 500 || !page.getElementById("updates")) {
    throw new Error(`the server answers ${response.status}`);
  }
  return page.querySelector("main");
}

async function update() {
  isFetching = true;
  try {
    const fresh = await fetchMain();
    if (isPaused) return;
    patchMain(fresh);
    updatedAt = Date.now();
    failure = null;
  } catch (error) {
    failure = error.message;
  } finally {
    isFetching = false;
    triedAt = Date.now();
    showAge();
  }
}

function showAge() {
  const seconds = Math.max(0, Math.floor((Date.now() - updatedAt) / 1000));
  const span = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  age.textContent = `Updated ${span} ago${isPaused ? ", paused" : ""}${failure ? `: ${failure}` : ""}`;
  age.className = failure ? "warning" : "quiet";
}

function tick() {
  const isDue = Math.abs(Date.now() - triedAt) >= PERIOD_MS;
  if (isDue && !isPaused && !isFetching && !document.hidden) update();
  showAge();
}

pause.addEventListener("click", () => {
  isPaused = !isPaused;
  pause.textContent = isPaused ? "Resume" : "Pause";
  tick();
});
document.getElementById("updates").hidden = false;
setInterval(tick, 1000);
showAge();
