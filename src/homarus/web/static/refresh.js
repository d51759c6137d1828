// A refresh replaces only those children of a `data-fresh` part that the server now words
// differently. So what is open, scrolled or half typed stays as it is.

import { $, $$, html, page, spread } from "./page.js";

const sources = new WeakMap();
const sent = new WeakMap(); // for a form that was sent, the values that went

function noteSources(parts) {
  for (const child of parts.flatMap((part) => [...part.children])) sources.set(child, child.outerHTML);
}

const fieldsIn = (element) => $$("textarea, input:not([type=hidden], [type=file])", element);
const formsIn = (element) => (element.matches("form") ? [element] : $$("form", element));
export const valuesIn = (form) => fieldsIn(form).map((field) => field.value);
export const isTypedIn = (element) =>
  fieldsIn(element).some((field) => field.value !== field.defaultValue && !sent.has(field.form));

const withFold = (form, within) => $$("details", within).findLast((fold) => fold.contains(form)) ?? form;

// What a form does, and to what. Its version and what was pasted into it may change.
const purposeOf = (form) =>
  JSON.stringify([form.getAttribute("action"), ...$$("[name]", form).map(({ name, type, value }) =>
    type === "hidden" && !["seen", "pasted"].includes(name) ? value : name)]);

// A half-filled form moves into the new element, in its open fold. Of any other, the new one takes
// the caret, and what was typed after it was sent.
function carryOver(old, next) {
  for (const form of formsIn(old).filter((one) => fieldsIn(one).length)) {
    const twin = formsIn(next).find((one) => purposeOf(one) === purposeOf(form));
    if (!twin) continue;
    if (isTypedIn(form)) {
      if (form === old) return old;
      withFold(twin, next).replaceWith(withFold(form, old));
      continue;
    }
    fieldsIn(form).forEach((field, number) => {
      const heir = fieldsIn(twin)[number];
      if (sent.has(form) && field.value !== sent.get(form)[number]) heir.value = field.value;
      if (field === caret?.field) caret.field = heir;
    });
  }
  return next;
}

let caret;
function keepingCaret(change) {
  const field = document.activeElement;
  caret = field.setSelectionRange && { field, range: [field.selectionStart, field.selectionEnd], top: field.scrollTop };
  change();
  if (!caret || caret.field === document.activeElement) return;
  caret.field.focus({ preventScroll: true });
  if (caret.range[0] !== null) caret.field.setSelectionRange(...caret.range);
  caret.field.scrollTop = caret.top;
}

function renewed(old, next) {
  if (!old) return next;
  if (sources.get(old) === sources.get(next)) return old;
  if (next.matches("[data-fresh]")) {
    sources.set(old, sources.get(next));
    renew(old, next);
    return old;
  }
  const isStreaming = old.dataset.live || (old.matches("article[aria-busy]") && next.ariaBusy);
  return isStreaming ? old : carryOver(old, next);
}

function renew(part, fresh) {
  const spare = new Set(part.children);
  const wanted = [...fresh.children].map((next) => {
    const id = next.getAttribute("id"); // a form's `id` may be its field of that name
    const same = (one) => (id ? one.getAttribute("id") === id : sources.get(one) === sources.get(next));
    const old = [...spare].find(same);
    const chosen = renewed(old, next);
    spare.delete(old);
    if (old !== chosen) old?.remove();
    return chosen;
  });
  for (const old of spare) if (!old.dataset.live) old.remove();
  let place = part.firstElementChild;
  for (const child of wanted) {
    if (child === place) place = place.nextElementSibling;
    else part.insertBefore(child, place);
  }
}

// A form that was sent is built anew, with whatever holds it.
export function retire(form, values) {
  sent.set(form, values);
  for (let holder = form; holder; holder = holder.parentElement) sources.delete(holder);
}

let [asked, shown] = [0, 0];
export async function refresh() {
  const own = ++asked;
  const fresh = new DOMParser().parseFromString(await html(location.href, null, { isPage: true }), "text/html");
  if (own < shown) return; // of two that overlap, the later one knows more
  if (!$("#nav", fresh)) return location.reload(); // such as for an agent that is gone
  shown = own;
  noteSources($$("[data-fresh]", fresh));
  keepingCaret(() => {
    for (const part of $$("[data-fresh]:not([data-fresh] *)")) {
      if (fresh.getElementById(part.id)) renew(part, fresh.getElementById(part.id));
    }
  });
  [page.version, page.title] = [fresh.documentElement.dataset.version, fresh.title];
  spread();
  document.dispatchEvent(new Event("refreshed"));
}

noteSources($$("[data-fresh]"));
