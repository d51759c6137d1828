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

export function spread() {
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
