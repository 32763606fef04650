// Keeps the figures fresh. It fetches the same address again and changes only what differs, so that the scroll
// position, the focus and a selection stay. The page reads the same without it.
"use strict";

const PERIOD_MS = 5000;
const TIMEOUT_MS = 30000;

const age = document.getElementById("age");
const pause = document.getElementById("pause");

let updatedAt = Date.now();
let triedAt = updatedAt;
let isPaused = false;
let isFetching = false;
let failure = null;

function keyOf(node) {
  return `${node.nodeName} ${node.id ?? ""} ${node.dataset?.key ?? ""}`;
}

function patchAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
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
    const focused = document.activeElement;
    patch(document.querySelector("main"), fresh);
    // A row that has moved has lost the focus.
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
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
  const span = seconds < 120 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`;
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
