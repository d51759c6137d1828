// What is typed into a field with `data-draft` is kept in this browser until it is sent.

import { $$, enliven, page } from "./page.js";

const PREFIX = "homarus-draft ";
const keyOf = (field) => `${PREFIX}${page.agent} ${field.dataset.draft}`;
// A file's draft belongs with the version that it was made from, and pasted words teach nothing.
const companions = (field) => $$("[name=pasted], [name=seen]", field.form);

export function keepDraft(field) {
  if (field.value === field.defaultValue) return localStorage.removeItem(keyOf(field));
  const values = [field, ...companions(field)].map((one) => one.value);
  try {
    localStorage.setItem(keyOf(field), JSON.stringify(values));
  } catch {} // the browser's store is full, and the text is still in its field
}

export function dropDrafts(form) {
  const keys = form ? $$("[data-draft]", form).map(keyOf) : Object.keys(localStorage);
  for (const key of keys.filter((one) => one.startsWith(PREFIX))) localStorage.removeItem(key);
}

enliven("[data-draft]", (field) => {
  const values = JSON.parse(localStorage.getItem(keyOf(field)) ?? "[]");
  values.forEach((value, number) => ([field, ...companions(field)][number].value = value));
  field.addEventListener("input", () => keepDraft(field));
});

enliven("[data-discards]", (button) => (button.onclick = () => (dropDrafts(button.form), location.reload())));
