// Forms are posted with the CSRF token. `data-then` says what becomes of the answer.

import { dropDrafts } from "./drafts.js";
import { $, announce, clearComplaints, complain, enliven, fill, html, page } from "./page.js";
import { isTypedIn, refresh, retire, valuesIn } from "./refresh.js";

const dialog = $("dialog");

export function open(content) {
  fill($("#panel"), content);
  if (!dialog.open) dialog.showModal();
}

dialog?.addEventListener("close", () => {
  if (dialog.open) return;
  if (isTypedIn($("#panel")) && !confirm(page.discard)) return dialog.showModal();
  $("#panel").replaceChildren();
});

async function submit(form, submitter) {
  const [body, then] = [new FormData(form, submitter), submitter?.dataset.then ?? form.dataset.then];
  const headers = body.has("bearer") && { authorization: `Bearer ${body.get("bearer").trim()}` };
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const values = valuesIn(form);
  const answer = await html(action, body, { headers });
  dropDrafts(action === "/signout" ? null : form);
  if (then === "nothing") return;
  if (then === "reload") return location.reload();
  if (then === "leave") return location.assign(form.dataset.to);
  if (then === "panel") return open(answer);
  if (then === "output") return fill($("output", form), answer);
  if (then !== "stay") retire(form, values);
  if (then !== "quietly") announce(answer);
  form.closest(".news")?.remove();
  $("#panel").replaceChildren();
  dialog.close();
  await refresh();
  if (document.activeElement === document.body) $("#main").focus({ preventScroll: true });
  await keepUp();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || event.defaultPrevented) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  clearComplaints();
  form.ariaBusy = "true";
  const hasRoom = $("input:not([type=hidden]), textarea, pre", form) || form.popover;
  const inline = hasRoom ? form : dialog?.open && $("#panel");
  await submit(form, event.submitter).catch((error) => complain(error, form.isConnected && inline));
  form.ariaBusy = null;
});

// The wiki is shown as it is, and then brought up to date.
export async function keepUp() {
  if ($("#keep-up") && (await html($("#keep-up").action, new FormData())).trim()) await refresh();
}

function whileTyping(field, act) {
  let waiting;
  field.addEventListener("input", () => {
    clearTimeout(waiting);
    waiting = setTimeout(() => act().catch(complain), 200);
  });
}

enliven("[data-previews]", (select) =>
  select.addEventListener("change", () => $("[data-preview]", select.form).dispatchEvent(new Event("input"))));

enliven("[data-preview]", (field) =>
  whileTyping(field, async () => {
    const typed = field.value;
    const answer = typed.trim() && (await html(field.dataset.preview, new FormData(field.form)));
    if (field.value === typed) fill($("output", field.form), answer);
  }));

enliven("[data-filter]", (field) =>
  whileTyping(field, async () => {
    const address = new URL(location.href);
    address.searchParams.set(field.name, field.value);
    address.searchParams.delete(field.dataset.filter);
    history.replaceState(null, "", address);
    await refresh();
  }));

// The server's way to change a field: the time as a model read it, or no key once that is stored.
enliven("[data-sets]", ({ dataset }) => {
  const field = document.getElementById(dataset.sets);
  if (field) field.value = dataset.value;
});

enliven("select[name=provider]", (select) =>
  select.addEventListener("change", () => {
    const [fields, chosen] = [select.form.elements, select.selectedOptions[0].dataset];
    [fields.name.value, fields.key.value, fields.key.placeholder] = [chosen.name, "", chosen.key];
  }));
