// Keeps the page up to date. It patches in place, so that focus, typed text and open sections stay as they are.
"use strict";

const main = document.querySelector("main");
const stale = document.getElementById("stale");
const source = main.dataset.source || location.href;
const GIVE_UP_MS = 30000;
let timer;
let busy = false;
let freshAt = new Date();
// What was typed into a dialog that has gone, for the next one.
let orphan = "";

function patch(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a section is open is the reader's choice.
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  if (shown.nodeName !== "TEXTAREA") patchChildren(shown, [...fresh.childNodes]);
}

function patchChildren(parent, wanted) {
  // Moving an element would take its focus and close its dialog, so one that is in order stays where it is.
  const kept = new Map();
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...parent.children].filter((child) => child.id)) {
    if (ids.has(child.id)) kept.set(child.id, child);
    else child.remove();
  }
  let place = parent.firstChild;
  const drop = () => {
    const next = place.nextSibling;
    place.remove();
    place = next;
  };
  for (const fresh of wanted) {
    while (kept.has(fresh.id) && place && !place.id) drop();
    const alike = place && !place.id && !fresh.id && place.nodeName === fresh.nodeName;
    const shown = kept.get(fresh.id) || (alike ? place : null);
    if (shown && shown === place) place = place.nextSibling;
    else parent.insertBefore(shown || fresh, place);
    if (shown) patch(shown, fresh);
  }
  while (place) drop();
}

async function update() {
  if (busy || document.hidden) return;
  busy = true;
  try {
    // A redirect is the platform's sign-in, which only a reload can go through.
    const answer = await fetch(source, { redirect: "manual", signal: AbortSignal.timeout(GIVE_UP_MS) });
    if (answer.type === "opaqueredirect" || [401, 403].includes(answer.status)) warn("Reload to sign in again.");
    else if (!answer.ok) warn(`The app answered ${answer.status}.`);
    else show(new DOMParser().parseFromString(await answer.text(), "text/html"));
  } catch {
    warn("The app does not answer.");
  }
  busy = false;
  schedule();
}

function show(page) {
  // A question that is no longer asked is not taken from under somebody who is answering it.
  const open = document.querySelector(".dialog:popover-open");
  if (open && !page.getElementById(open.id)) {
    open.querySelector(".flash").textContent = "Things have moved on. Cancel to see how they stand; your comment is kept.";
    open.querySelector("button:not([type])").disabled = true;
    open.ontoggle = () => {
      const typed = document.getElementById("typed");
      orphan = typed.lastElementChild.textContent = open.querySelector("textarea").value;
      typed.hidden = !orphan;
      update();
    };
    return;
  }
  patch(main, page.querySelector("main"));
  document.title = page.title;
  stale.textContent = "";
  freshAt = new Date();
}

function warn(cause) {
  const text = `This page has not been updated since ${freshAt.toISOString().slice(11, 19)} UTC. ${cause}`;
  if (stale.textContent !== text) stale.textContent = text;
}

function schedule() {
  clearTimeout(timer);
  const seconds = Number(main.dataset.refresh);
  if (seconds) timer = setTimeout(update, 1000 * seconds);
}

// A comment outlasts a reload and a sign-in, until the app has taken it.
const draftFor = (label) => `${new URL(source, location).pathname} ${label}`;
const keep = (label, text) => sessionStorage.setItem(draftFor(label), text);
const kept = (label) => sessionStorage.getItem(draftFor(label));
const labelOf = (field) => `${field.dataset.for}/${field.name}`;
document.addEventListener("input", ({ target }) => target.dataset.for && keep(labelOf(target), target.value));
document.addEventListener("submit", ({ target }) => target.comment && keep("sent", target.comment.dataset.for));
document.addEventListener(
  "beforetoggle",
  ({ target, newState }) => {
    for (const field of newState === "open" ? target.querySelectorAll("[data-for]") : []) {
      field.value = kept(labelOf(field)) ?? (field.value || (field.name === "comment" ? orphan : ""));
    }
  },
  true,
);
if (location.hash === "#sent") {
  const sent = draftFor(`${kept("sent")}/`);
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(sent)) sessionStorage.removeItem(key);
  history.replaceState(null, "", location.pathname);
}

// A page that says why a post was refused has the post's address, and reloading it would post again.
if (main.dataset.source && location.pathname !== main.dataset.source.split("?")[0]) history.replaceState(null, "", source);
document.addEventListener("visibilitychange", () => Number(main.dataset.refresh) && update());
schedule();
