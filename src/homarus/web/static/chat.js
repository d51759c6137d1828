// The chat page. One stream brings a line of JSON whenever parts of its running turns have changed.

import { dropDrafts, keepDraft } from "./drafts.js";
import { $, $$, clearComplaints, complain, enliven, fill, make, page, request } from "./page.js";
import { refresh } from "./refresh.js";

const composer = $("#composer");
const LAST = `homarus-chat ${page.agent}`;
const addressOf = (session) => `chat?${new URLSearchParams({ session })}`;

enliven("[data-resumes]", (link) => (link.href = localStorage.getItem(LAST) ?? "chat"));

function goOnIn(address) {
  localStorage.setItem(LAST, address);
  for (const link of $$("[data-resumes]")) link.href = address;
}

// Without loading a page, so that no keystroke is lost.
function moveTo(session) {
  dropDrafts(composer);
  composer.session.value = $("#stopping").session.value = composer.text.dataset.draft = session;
  keepDraft(composer.text);
  const address = new URL(location.href);
  for (const name of ["page", "turn"]) address.searchParams.delete(name);
  address.searchParams.set("session", session);
  history.replaceState(null, "", address.search);
  goOnIn(addressOf(session));
}

async function* linesOf(reader) {
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function startAfresh(turn) {
  $(".welcome")?.remove();
  const article = make("article", { id: turn, ariaBusy: "true" });
  article.dataset.live = "true";
  const old = document.getElementById(turn);
  old ? old.replaceWith(article) : $("#log").append(article);
  return { article, parts: {} };
}

let following;
async function follow(response) {
  following?.cancel();
  const reader = (following = response.body.pipeThrough(new TextDecoderStream()).getReader());
  const turns = {};
  try {
    for await (const update of linesOf(reader)) {
      for (const [turn, changed] of Object.entries(update.parts)) {
        const { article, parts } = (turns[turn] ??= startAfresh(turn));
        for (const [number, content] of Object.entries(changed)) {
          fill((parts[number] ??= article.appendChild(make("div", { className: "part" }))), content);
        }
      }
      for (const [turn, session] of Object.entries(update.ended)) {
        if (session !== composer.session.value) moveTo(session); // /new
        delete document.getElementById(turn)?.dataset.live;
      }
      if (Object.keys(update.ended).length && !update.done) refresh().catch(complain);
    }
  } catch {} // cut short, and the refresh says so or takes it up again
  if (following !== reader) return;
  following = null;
  for (const article of $$("[data-live]")) delete article.dataset.live;
  await refresh();
}

let joining;
function join() {
  if (following || joining || !$("#log article[aria-busy]")) return;
  joining = request(`watch?${new URLSearchParams({ session: composer.session.value })}`)
    .finally(() => (joining = null))
    .then((response) => (following ? response.body.cancel() : follow(response)))
    .catch(complain);
}

async function send(form) {
  const [body, files, session] = [new FormData(form), attached, composer.session.value];
  const isNew = form === composer;
  if (isNew ? !form.text.value.trim() && !files.length : form.ariaBusy) return;
  clearComplaints();
  form.ariaBusy = "true";
  if (isNew) {
    form.text.value = form.pasted.value = "";
    attach([]);
  }
  let response;
  try {
    response = await request("send", body);
  } catch (error) {
    if (isNew) {
      form.text.value = [body.get("text"), form.text.value].filter(Boolean).join("\n");
      form.pasted.value += body.get("pasted");
      attach([...files, ...attached]);
    }
    form.ariaBusy = null;
    return complain(error, isNew ? $("#attached") : form);
  }
  if (!isNew) form.reset(), dropDrafts(form);
  moveTo(session);
  follow(response).catch(complain);
  await refresh().catch(complain);
  $("#scroller").scrollTop = 0;
  form.ariaBusy = null;
}

let attached = [];
function attach(files) {
  const transfer = new DataTransfer();
  for (const file of (attached = files)) transfer.items.add(file);
  composer.files.files = transfer.files;
  const onclick = (file) => () => attach(attached.filter((other) => other !== file));
  $("#attached").replaceChildren(...files.map((file) =>
    make("button", { type: "button", className: "tag", textContent: `${file.name} ×`, onclick: onclick(file) })));
}

if (composer) {
  enliven("form[action=send]", (form) => {
    form.onsubmit = (event) => (event.preventDefault(), send(form));
    form.ondragover = (event) => event.preventDefault();
    form.ondrop = form.onpaste = (event) => {
      const given = event.dataTransfer ?? event.clipboardData;
      form.pasted.value += `${given.getData("text/plain")}\x1f`; // such words teach nothing
      // Cells copied from a spreadsheet come as text and as a picture: the text is meant.
      if (!given.files.length || (event.clipboardData && given.types.includes("text/plain"))) return;
      event.preventDefault();
      attach([...attached, ...given.files]);
    };
  });
  composer.files.onchange = () => attach([...attached, ...composer.files.files]);
  composer.text.onkeydown = (event) => {
    // Safari ends the composition before it sends the Enter that ended it, as key 229.
    if (event.key !== "Enter" || event.isComposing || event.keyCode === 229) return;
    if (event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    composer.requestSubmit();
  };
  enliven("[data-say]", (button) => (button.onclick = () => {
    const isOwn = !$$("[data-say]").some((one) => one.dataset.say === composer.text.value);
    composer.text.value = [isOwn && composer.text.value, button.dataset.say].filter(Boolean).join("\n");
    composer.text.focus();
  }));

  const list = $("#conversations");
  list.scrollTop = sessionStorage.listScroll ?? 0;
  list.onscroll = () => (sessionStorage.listScroll = list.scrollTop);
  list.ontoggle = () => (list.scrollTop = sessionStorage.listScroll ?? 0);

  const session = new URLSearchParams(location.search).get("session");
  goOnIn(session ? addressOf(session) : "chat");
  document.addEventListener("refreshed", join);
  join();
}
