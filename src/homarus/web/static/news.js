// Asks the gateway what is new. A stream for each tab would use up the browser's six connections.

import { $, $$, announce, complain, enliven, html, page, request } from "./page.js";
import { refresh } from "./refresh.js";

const QUIET_TICKS = 4;
const MOST_SHOWN = 4;
const canNotify = () => window.Notification?.permission === "granted";
let [ticks, isBusy, isAsking, questions] = [0, false, false, 0];

function markTitle() {
  const count = questions + $$(".news[data-kind=letter]").length;
  document.title = count ? `(${count}) ${page.title}` : page.title;
}

function tell({ key, kind, address, html: content }) {
  const [there, here] = [new URL(address, location), new URL(location.href)];
  const session = there.searchParams.get("session");
  const isInView = session && there.pathname === here.pathname && session === here.searchParams.get("session");
  $("#news").insertAdjacentHTML("beforeend", content);
  const card = $("#news").lastElementChild;
  if (canNotify() && (!document.hasFocus() || (!isInView && ["letter", "run", "approval"].includes(kind)))) {
    try {
      const shown = new Notification($("b", card).textContent, { body: $("p", card).textContent, tag: key });
      shown.onclick = () => (focus(), isInView || location.assign(address));
    } catch {} // Chrome on Android has them only for installed apps
  }
  if (isInView) card.remove();
  else if (!["letter", "approval"].includes(kind)) setTimeout(() => card.remove(), 20e3);
  for (const old of $$(".news").slice(0, -MOST_SHOWN)) old.remove();
}

async function ask() {
  const query = new URLSearchParams({ since: sessionStorage.newsSince, page: page.name });
  const news = await (await request(`news?${query}`)).json();
  [sessionStorage.newsSince, isBusy, questions] = [news.now, news.is_busy, news.questions.length];
  const isErased = news.erased !== page.erased; // no card or title may outlast a `forget`
  if (isErased) $("#news").replaceChildren();
  news.items.forEach(tell);
  for (const card of $$(".news[data-kind=approval]")) news.questions.includes(card.dataset.key) || card.remove();
  markTitle();
  if (isErased || (news.version !== page.version && !document.hidden)) await refresh();
  page.erased = news.erased;
}

function showOffline(isOffline) {
  const isBack = !isOffline && !$("#offline").hidden;
  if (isBack) for (const old of $$(".failure")) if (old.textContent === page.offline) old.remove();
  $("#offline").hidden = !isOffline;
}

function tick(isDue) {
  if (isAsking || !(isDue || isBusy || $("progress:not([hidden])") || ++ticks >= QUIET_TICKS)) return;
  [ticks, isAsking] = [0, true];
  ask()
    .then(() => showOffline(false), (error) => showOffline(error instanceof TypeError))
    .finally(() => (isAsking = false));
}

// Until the owner has a time zone, the server's stands in, which may be far from them.
async function offerZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (!page.assumedZone || !zone || page.assumedZone.replace("Etc/", "") === zone) return;
  announce(await html("offer_zone", new URLSearchParams({ zone })));
  await refresh();
}

if (page.agent) {
  sessionStorage.newsSince ??= page.now;
  page.title = document.title;
  document.addEventListener("refreshed", markTitle);
  // A hidden tab's own timers are slowed to one a minute, and a worker's are not.
  new Worker(new URL("ticker.js", import.meta.url)).onmessage = () => tick(false);
  document.addEventListener("visibilitychange", () => tick(true));
  $("#news").addEventListener("click", ({ target }) => {
    if (target.closest(".dismiss")) target.closest(".news").remove();
    markTitle();
  });
  enliven("[data-notify]", (button) => {
    const show = () => (button.dataset.notify = window.Notification?.permission ?? "denied");
    button.onclick = () => window.Notification?.requestPermission().then(show);
    show();
  });
  enliven("[data-own-zone]", (button) => {
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    button.hidden = zone === button.dataset.ownZone;
    button.append(` ${zone}`);
    button.onclick = () => (button.form.zone.value = zone);
  });
  offerZone().catch(complain).finally(() => tick(true));
}
