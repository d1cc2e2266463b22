// Conveniences only: every page works without this file. It loads before the body, so that the
// chosen theme applies from the first paint.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const TYPING_PAUSE_MS = 140;
const POLL_MS = 2000;
const FINDER_HEIGHT = 72;

// Storage throws where the browser blocks it.
function remember(key, value) {
  try {
    if (value === undefined) return localStorage.getItem(key);
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
  } catch {}
  return null;
}

root.classList.add("scripted");
root.dataset.theme = remember("memex-theme") ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  remember("memex-theme", root.dataset.theme || null);
}

// Pieces of other pages

async function fetchPage(url, signal) {
  const response = await fetch(url, { signal });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function refreshFrom(page) {
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh) return false;
    region.toggleAttribute("data-poll", fresh.hasAttribute("data-poll"));
    enhance(fresh);
    if (region.innerHTML !== fresh.innerHTML) region.replaceChildren(...fresh.childNodes);
  }
  document.title = page.title;
  return true;
}

function urlOf(form) {
  const url = new URL(form.action);
  url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
  return url;
}

// Calls `act` once typing pauses, but never while an input method is composing a word.
function afterTyping(form, act) {
  let timer;
  const schedule = (event) => {
    clearTimeout(timer);
    if (!event.isComposing && event.type !== "compositionstart") timer = setTimeout(act, TYPING_PAUSE_MS);
  };
  for (const type of ["input", "compositionstart", "compositionend"]) form.addEventListener(type, schedule);
  form.addEventListener("submit", () => clearTimeout(timer));
}

function showOffline(region) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error", role: "alert" });
  notice.textContent = root.dataset.offline;
  region.replaceChildren(notice);
}

function updateWhileTyping(form) {
  let pending;
  afterTyping(form, async () => {
    pending?.abort();
    pending = new AbortController();
    const url = urlOf(form);
    try {
      const page = await fetchPage(url, pending.signal);
      if (refreshFrom(page)) history.replaceState(null, "", url);
      else location.assign(url);
    } catch (error) {
      if (error.name !== "AbortError") showOffline(document.getElementById("results"));
    }
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(urlOf(form));
  });
}

// The home page shows the search page's results in place of its overview.
function previewWhileTyping(form) {
  const overview = document.getElementById("overview");
  const preview = Object.assign(document.createElement("div"), { className: "preview", hidden: true });
  overview.before(preview);
  let pending;
  const update = async () => {
    pending?.abort();
    pending = new AbortController();
    const url = urlOf(form);
    try {
      if (url.search) {
        const results = (await fetchPage(url, pending.signal)).getElementById("results");
        if (!results) return location.assign(url);
        preview.replaceChildren(...enhance(results).childNodes);
      }
    } catch (error) {
      if (error.name === "AbortError") return;
      showOffline(preview);
    }
    history.replaceState(form.elements.query.value, "");
    preview.hidden = !url.search;
    overview.hidden = !preview.hidden;
  };
  afterTyping(form, update);
  // Coming back from a result shows the results again.
  if (history.state) {
    form.elements.query.value = history.state;
    update();
  }
}

async function pollWhileIndexing() {
  while (document.querySelector("[data-poll]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    try {
      if (!refreshFrom(await fetchPage(location.href))) return;
    } catch {
      return;
    }
  }
}

async function loadCall(call) {
  const link = call.querySelector("a[data-load]");
  if (!link) return;
  link.removeAttribute("data-load");
  try {
    const body = (await fetchPage(link.href)).querySelector(".call-body");
    if (body) link.closest(".call-body").replaceWith(enhance(body));
  } catch {
    link.setAttribute("data-load", "");
  }
}

// Small additions to the markup

function enhance(within) {
  for (const code of all(".code", within)) {
    const button = Object.assign(document.createElement("button"), { type: "button", className: "copy" });
    button.textContent = root.dataset.copy;
    code.append(button);
  }
  all("time[data-form]", within).forEach(showInBrowserZone);
  return within;
}

function showInBrowserZone(time) {
  const moment = new Date(time.dateTime);
  const [, sign, hours, minutes] = time.dateTime.match(/([+-])(\d\d):(\d\d)$/) ?? [];
  if (!sign || -moment.getTimezoneOffset() === (sign + 1) * (hours * 60 + +minutes)) return;
  const clock = moment.toLocaleTimeString(root.lang, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
  const day = moment.toLocaleDateString(root.lang, { dateStyle: "medium" });
  time.title = `${day} ${clock}`;
  // A clock time stands under the server's day, which may not be the browser's.
  const isSameDay = moment.getDate() === +time.dateTime.slice(8, 10);
  const dated = `${moment.toLocaleDateString(root.lang, { month: "short", day: "numeric" })} ${clock}`;
  const forms = { clock: isSameDay ? clock : dated, day, full: time.title };
  time.textContent = forms[time.dataset.form] ?? time.textContent;
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Plain HTTP to another machine has no clipboard API.
    getSelection().selectAllChildren(code);
    if (!document.execCommand("copy")) return;
  }
  button.textContent = root.dataset.copied;
  setTimeout(() => (button.textContent = root.dataset.copy), 1500);
}

function unfold(button) {
  const open = button.ariaPressed !== "true";
  button.ariaPressed = String(open);
  for (const folded of all(".conversation details")) folded.open = open;
}

// Moving about

function step(direction) {
  const stops = all("[data-stop]").filter((stop) => stop.checkVisibility());
  const inView = (box) => box.bottom > 0 && box.top < innerHeight;
  const current = document.activeElement.closest("[data-stop]");
  let next;
  if (current && inView(current.getBoundingClientRect())) next = stops[stops.indexOf(current) + direction];
  else if (direction > 0) next = stops.find((stop) => stop.getBoundingClientRect().top >= 0);
  else next = stops.findLast((stop) => stop.getBoundingClientRect().top < FINDER_HEIGHT);
  if (!next) return;
  next.classList.add("stepped");
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: next.matches(".message") ? "start" : "center" });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    else if (event.key === "ArrowDown" && event.target.type === "search") step(1);
    else return;
  } else if (event.key === "/") {
    const box = document.querySelector("[data-slash]");
    box?.focus();
    box?.select();
  } else if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else if (event.key === "n" || event.key === "N") {
    document.querySelector(`[data-match="${event.key === "n" ? "next" : "prev"}"]`)?.click();
  } else return;
  event.preventDefault();
}

// The first of the marks that, within a few lines, cover most of the query.
function bestMark(marks) {
  const tops = marks.map((mark) => mark.getBoundingClientRect().top);
  const worths = marks.map((_, place) => {
    const near = marks.slice(place, place + 8).filter((_, ahead) => Math.abs(tops[place + ahead] - tops[place]) < 60);
    return [...new Set(near.map((mark) => mark.textContent.toLowerCase()))].join("").length;
  });
  return marks[worths.indexOf(Math.max(...worths))];
}

// The browser goes to the top of the message; the match may be a long way down it.
function revealMatch() {
  const landing = document.querySelector(".landing");
  if (!landing || performance.getEntriesByType("navigation")[0]?.type !== "navigate") return;
  const mark = bestMark(all("mark", landing).filter((mark) => !mark.closest("details:not([open]), summary")));
  landing.scrollIntoView({ block: "start" });
  scrollBy(0, -innerHeight / 6);
  const frame = mark?.closest(".block")?.getBoundingClientRect().bottom ?? Infinity;
  if (mark && mark.getBoundingClientRect().bottom > Math.min(frame, innerHeight * 0.85)) {
    mark.scrollIntoView({ block: "center" });
  }
}

function followOutline() {
  const links = all('.outline a[href^="#"]');
  if (!links.length) return;
  const update = () => {
    const isPassed = (link) => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 2;
    const current = links.findLast(isPassed) ?? links[0];
    if (current.ariaCurrent) return;
    for (const link of links) link.ariaCurrent = link === current ? "location" : null;
    const side = current.closest(".side");
    const top = current.getBoundingClientRect().top - side.getBoundingClientRect().top;
    if (top < 0 || top > side.clientHeight - FINDER_HEIGHT) side.scrollTop += top - side.clientHeight / 3;
  };
  addEventListener("scroll", update, { passive: true });
  update();
}

document.addEventListener("keydown", onKey);
document.addEventListener("toggle", ({ target }) => target.open && target.matches(".call") && loadCall(target), true);
document.addEventListener("change", ({ target }) => target.classList.toggle("filled", Boolean(target.value)));
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  else if (target.matches(".copy")) copy(target);
  else if (target.matches("[data-unfold]")) unfold(target);
});
document.addEventListener("DOMContentLoaded", () => {
  enhance(document);
  if (matchMedia("(max-width: 56rem)").matches) {
    for (const panel of all("[data-fold-when-narrow]")) panel.open = false;
  }
  all("[data-live-form]").forEach(updateWhileTyping);
  all("[data-search-on-typing]").forEach(previewWhileTyping);
  // An answer arrives by POST; give it the address that shows its evidence again.
  const address = document.querySelector("form[method=post][data-address]")?.dataset.address;
  if (address) history.replaceState(null, "", address);
  followOutline();
  pollWhileIndexing();
});
addEventListener("load", () => requestAnimationFrame(revealMatch));
