// What is typed into a field with `data-draft` is kept in this browser until it is sent.

import { $$, enliven, page } from "./page.js";

const PREFIX = "homarus-draft ";
const keyOf = (field) => `${PREFIX}${page.agent} ${field.dataset.draft}`;
// A file's draft belongs with the version that it was made from, and pasted words teach nothing.
const companions = (field) => $$("[name=pasted], [name=seen]", field.form);

// Each tab has its own copy, as two may be open on one field. The other copy outlives the tab.
const STORES = [sessionStorage, localStorage];

function drop(key) {
  if (localStorage.getItem(key) === sessionStorage.getItem(key)) localStorage.removeItem(key);
  sessionStorage.removeItem(key);
}

export function keepDraft(field) {
  if (field.value === field.defaultValue) return drop(keyOf(field));
  const values = [field, ...companions(field)].map((one) => one.value);
  try {
    for (const store of STORES) store.setItem(keyOf(field), JSON.stringify(values));
  } catch {} // the browser's store is full, and the text is still in its field
}

export function dropDrafts(form) {
  if (form) return $$("[data-draft]", form).map(keyOf).forEach(drop);
  for (const store of STORES) {
    for (const key of Object.keys(store).filter((one) => one.startsWith(PREFIX))) store.removeItem(key);
  }
}

enliven("[data-draft]", (field) => {
  field.addEventListener("input", () => keepDraft(field));
  const kept = STORES.map((store) => store.getItem(keyOf(field))).find(Boolean);
  if (field.value === field.defaultValue && kept) {
    JSON.parse(kept).forEach((value, number) => ([field, ...companions(field)][number].value = value));
    field.closest("details")?.setAttribute("open", "");
  }
  if (field.value !== field.defaultValue) keepDraft(field);
});

enliven("[data-discards]", (button) => (button.onclick = () => (dropDrafts(button.form), location.reload())));
