// What every page shares. Whatever is put into the page is HTML from the server.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const page = document.documentElement.dataset;

export async function request(url, body, options = {}) {
  const posted = body && { method: "POST", body, headers: { "x-csrf": page.csrf, ...options.headers } };
  const response = await fetch(url, { ...options, ...posted });
  // A page that cannot be shown comes as HTML, and says why itself.
  if (response.ok || (response.status === 400 && options.isPage)) return response;
  if (response.status === 401 && !body) location.reload();
  const said = await response.json().catch(() => ({}));
  throw new Error(said.error?.message ?? `${page.failed} (${response.status})`);
}

export const html = async (...given) => (await request(...given)).text();

export function complain(error, place) {
  const text = error instanceof TypeError ? page.offline : error.message;
  const line = make("p", { className: "error failure", role: "alert", textContent: text });
  place ? place.append(line) : announce(line.outerHTML);
}

export function clearComplaints() {
  for (const old of $$(".failure")) old.remove();
}

let fading;
export function announce(content) {
  const said = $("#said");
  if (!content.trim()) return;
  said.innerHTML = content;
  clearTimeout(fading);
  fading = setTimeout(() => said.matches(":hover, :focus-within") || said.replaceChildren(), 12e3);
}

// Each behaviour is given once to every element that it fits, now or when that arrives.
const behaviours = [];
export function enliven(selector, give) {
  behaviours.push({ selector, give, has: new WeakSet() });
  spread();
}

function spread() {
  for (const { selector, give, has } of behaviours) {
    for (const element of $$(selector).filter((one) => !has.has(one))) {
      has.add(element);
      give(element);
    }
  }
}

export function fill(element, content) {
  element.innerHTML = content;
  spread();
}

// A refresh replaces only those children of a `data-fresh` part that the server now words
// differently. So what is open, scrolled or half typed stays as it is.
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

// A half-filled form moves into the new element. Of any other, the new one takes the caret,
// and what was typed after it was sent.
function carryOver(old, next) {
  const alike = (within, form) => formsIn(within).filter((one) => one.getAttribute("action") === form.getAttribute("action"));
  const pairs = formsIn(old).map((form) => [form, alike(next, form)[alike(old, form).indexOf(form)]]);
  for (const [form, twin] of pairs.filter(([, twin]) => twin)) {
    if (isTypedIn(form)) {
      if (form === old) return old;
      const fold = (one) => (one.parentElement.matches("details") && ![old, next].includes(one.parentElement) ? one.parentElement : one);
      fold(twin).replaceWith(fold(form));
      continue;
    }
    fieldsIn(form).forEach((field, number) => {
      const heir = fieldsIn(twin)[number];
      if (heir && sent.has(form) && field.value !== sent.get(form)[number]) heir.value = field.value;
      if (heir && field === caret?.field) caret.field = heir;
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
