import "./chat.js";
import { keepUp, open } from "./forms.js";
import "./news.js";
import { $, $$, complain, enliven, fill, html, make, page } from "./page.js";
import "./upload.js";

const choose = (name, value) =>
  (document.cookie = `homarus-${name}=${value}; path=/; max-age=31536000; samesite=lax`);

document.addEventListener("click", ({ target }) => {
  for (const menu of $$(".menu[open]")) menu.open = menu.contains(target);
  const button = target.closest("button");
  if (!button) return;
  const { open: address, language } = button.dataset;
  if (address) html(address).then(open, complain);
  if (language) choose("language", language), location.reload();
  if (button.id === "theme") {
    const dark = page.theme ? page.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    choose("theme", (page.theme = dark ? "light" : "dark"));
  }
});

document.addEventListener("toggle", ({ target }) => {
  if (!target.open || !target.matches("details")) return;
  $(":scope > form [name=text]", target)?.focus();
  const address = target.dataset.load;
  if (address) html(address).then((content) => fill(target.lastElementChild, content), complain);
}, true);

document.addEventListener("keydown", (event) => {
  const box = $("#composer textarea") ?? $("[type=search]");
  if (event.key !== "/" || !box || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  box.focus();
});

enliven(".prose pre", (block) => {
  if (!navigator.clipboard) return;
  const button = make("button", { className: "copy", textContent: page.copy });
  button.onclick = async () => {
    await navigator.clipboard.writeText($("code", block).textContent);
    button.textContent = page.copied;
  };
  block.prepend(button);
});

keepUp().catch(complain);
