// Keeps what is typed into forms, in this tab and for this user, until it is saved or discarded.
//
// Every POST form keeps its text areas, its reason and its ticket. With `data-draft` it keeps its
// other fields too. With `data-draft="whole"` its fields come and go, so the server draws it again
// from the draft. No password or file is ever kept.
import { seemsToHoldCredential } from "./credentials.js";

const on = (type, handler) => document.addEventListener(type, handler);
const user = document.body.dataset.user;
const PREFIX = "draft:";
const SENT = "form-sent";
// These stand for a session, or for a plan that was on screen.
const NEVER_KEPT = ["csrfmiddlewaretoken", "planned", "shown", "warned"];

// By key: for each field, its `value` and the `base` that the page had put there.
const drafts = new Map();
const notStored = new Set();
let mayLeave = false;
let hasEnded = false;

const forms = () => [...document.querySelectorAll("main form[method=post]")];
const isWhole = (form) => form.dataset.draft === "whole";
const isTick = (field) => field.type === "checkbox";
const valueOf = (field) => (isTick(field) ? (field.checked ? field.value : "") : field.value);

function keyOf(form) {
  const action = new URL(form.getAttribute("action") ?? "", location.href);
  return `${PREFIX}${user}:${action.pathname}${action.search}`;
}

function fieldsOf(form) {
  let kept = "textarea, input[name=reason], input[name=ticket]";
  if (isWhole(form)) kept = "textarea, select, input";
  else if ("draft" in form.dataset) kept = "textarea, select, input:not([type=hidden])";
  return [...form.querySelectorAll(kept)].filter(
    ({ name, type }) =>
      name && !NEVER_KEPT.includes(name) && !["password", "file", "radio"].includes(type),
  );
}

function baseOf(field) {
  if (isTick(field)) return field.defaultChecked ? field.value : "";
  if (!field.options) return field.defaultValue;
  return (field.querySelector("[selected]") ?? field.options[0])?.value ?? "";
}

// Keeping

function remember(form) {
  const key = keyOf(form);
  const draft = {};
  for (const field of fieldsOf(form)) {
    const value = valueOf(field);
    const base = drafts.get(key)?.[field.name]?.base ?? baseOf(field);
    if (isWhole(form)) draft[field.name] = { value };
    else if (value !== base) draft[field.name] = { value, base };
  }
  forget(key);
  if (Object.keys(draft).length) {
    drafts.set(key, draft);
    if (!store(key, draft)) notStored.add(key);
  }
  document.getElementById("draft-not-kept").hidden = notStored.size === 0;
}

function store(key, draft) {
  if (Object.values(draft).flatMap(Object.values).some(seemsToHoldCredential)) return false;
  try {
    sessionStorage.setItem(key, JSON.stringify(draft));
    return true;
  } catch {
    return false; // The storage is full.
  }
}

function forget(key) {
  drafts.delete(key);
  notStored.delete(key);
  sessionStorage.removeItem(key);
}

on("input", ({ target }) => {
  if (user && forms().includes(target.form)) remember(target.form);
});

// Restoring

function refill(form, { announce }) {
  const draft = drafts.get(keyOf(form)) ?? {};
  for (const field of fieldsOf(form)) {
    const { value, base } = draft[field.name] ?? {};
    if (value === undefined || value.trim() === valueOf(field).trim()) continue;
    if (field.type === "textarea" && base !== field.defaultValue) {
      offer(field, value);
    } else {
      if (isTick(field)) field.checked = Boolean(value);
      else if (!field.options || [...field.options].some((o) => o.value === value)) field.value = value;
      if (announce) addNotice(field, "draft-restored");
    }
  }
}

// A draft never takes the place of newer text unasked.
function offer(field, value) {
  const notice = addNotice(field, "draft-outdated");
  notice.querySelector("button").addEventListener("click", () => {
    notice.remove();
    field.value = value;
    forget(keyOf(field.form));
    remember(field.form);
  });
}

function addNotice(field, id) {
  const notice = document.getElementById(id).content.firstElementChild.cloneNode(true);
  const earlier = field.form.querySelector("[data-draft-notice]");
  if (earlier && id === "draft-restored") return earlier;
  earlier?.remove();
  (field.closest(".field") ?? field).before(notice);
  return notice;
}

async function redraw(form) {
  const key = keyOf(form);
  const values = { action: "restore", csrfmiddlewaretoken: form.csrfmiddlewaretoken.value };
  for (const [name, { value }] of Object.entries(drafts.get(key))) values[name] = value;
  form.inert = true;
  try {
    // Sent from outside the form, or htmx would add the form's own fields.
    const options = { source: document.body, target: form, select: `#${form.id}`, values };
    await htmx.ajax("POST", form.getAttribute("action"), { ...options, swap: "outerHTML" });
  } finally {
    form.inert = false;
  }
}

// A form that went through is answered with a redirect, but so is one whose session had ended.
function settleLastSubmit() {
  const sent = sessionStorage.getItem(SENT);
  sessionStorage.removeItem(SENT);
  const wasRedirected = performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
  const hasSignedOut = wasRedirected && sent === "sign-out";
  if (wasRedirected && user && sent) forget(sent);
  for (const key of Object.keys(sessionStorage).filter((name) => name.startsWith(PREFIX))) {
    if (hasSignedOut || (user && !key.startsWith(`${PREFIX}${user}:`))) forget(key);
    else if (user) drafts.set(key, JSON.parse(sessionStorage.getItem(key)));
  }
}

on("DOMContentLoaded", () => {
  settleLastSubmit();
  for (const form of user ? forms() : []) {
    // Or the browser itself would refill these after Back, whoever is signed in by then.
    for (const field of fieldsOf(form)) if (field.type === "textarea") field.autocomplete = "off";
    if (!isWhole(form)) refill(form, { announce: true });
    else if (drafts.has(keyOf(form))) redraw(form);
  }
});

on("htmx:afterSwap", ({ target }) => {
  for (const form of forms().filter((form) => drafts.has(keyOf(form)))) {
    if (!isWhole(form)) refill(form, { announce: false });
    else if (target === form) remember(form);
  }
});

// A page from the browser's cache may hold text that has been saved since, or another user's.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted && user) {
    mayLeave = true;
    location.reload();
  }
});

// Leaving

const holdsCredential = (form) =>
  "draft" in form.dataset &&
  [...form.querySelectorAll("[type=password], [type=file]")].some((field) => field.value);
const isUnsaved = (form) => drafts.has(keyOf(form)) || holdsCredential(form);
const wouldBeLost = (form) => notStored.has(keyOf(form)) || holdsCredential(form);
const hasUnsaved = () =>
  forms().some((form) => isUnsaved(form) && !form.matches("[popover]:not(:popover-open)"));

function leaveUnasked(except) {
  mayLeave = !forms().some((form) => form !== except && wouldBeLost(form));
}

// The reader may have chosen to stay, or stopped the request.
function stay() {
  mayLeave = false;
  sessionStorage.removeItem(SENT);
}
on("input", stay);

on("submit", ({ target: form, submitter, defaultPrevented }) => {
  if (submitter?.matches("[data-edits]")) remember(form);
  if (defaultPrevented || form.method !== "post") return;
  const isSignOut = form.id === "account";
  sessionStorage.setItem(SENT, isSignOut ? "sign-out" : keyOf(form));
  if (!isSignOut) leaveUnasked(form);
});

on("click", ({ target }) => {
  if (target.closest("a")) stay();
  if (target.closest("[data-resume]")) leaveUnasked();
  const form = target.closest("[data-discard]")?.closest("form");
  if (form) {
    forget(keyOf(form));
    leaveUnasked(form);
  }
});

addEventListener("beforeunload", (event) => {
  if (mayLeave || !hasUnsaved()) return;
  event.preventDefault();
  dispatchEvent(new Event("leaving-questioned"));
});

on("htmx:beforeOnLoad", (event) => {
  const { xhr, elt } = event.detail;
  if (xhr.getResponseHeader("Session-Ended")) {
    if (xhr.getResponseHeader("HX-Redirect") && !hasUnsaved()) return;
    event.preventDefault();
    hasEnded = true;
    document.getElementById("session-ended").hidden = false;
  } else if (xhr.getResponseHeader("HX-Redirect") && elt.matches("form[method=post]")) {
    forget(keyOf(elt));
    leaveUnasked(elt);
  }
});

on("htmx:beforeRequest", (event) => {
  if (hasEnded) event.preventDefault();
});
