// Keys, buttons and the browser's history. Each entry of the history holds a whole view: the
// place, the open folds and the search. So Back, Forward and a reload all just show that view.
const messages = items.filter((item) => item.matches("article"));
const root = document.documentElement;
let origin = null; // the place at which the search began
let typing = 0, saving = 0;

const areToolsOpen = () => $("unfold").getAttribute("aria-pressed") === "true";
const view = () => ({ place: place(), query, visited, origin, tools: areToolsOpen() });

function save() {
  clearTimeout(saving);
  history.replaceState(view(), "");
}

function saveSoon() {
  clearTimeout(saving);
  saving = setTimeout(save, 200);
}

// Back will return to the view as it is now.
function leave(address = location.href) {
  save();
  history.pushState(history.state, "", address);
  saveSoon();
}

function setQuery(words) {
  clearTimeout(typing);
  $("search").value = words;
  search(words);
}

function showSaved() {
  const state = history.state, linked = $(location.hash.slice(1));
  clearTimeout(saving);
  if (state) {
    origin = state.origin;
    $("unfold").setAttribute("aria-pressed", state.tools);
    setQuery(state.query);
    select(state.visited);
    const match = chosen;
    returnTo(state.place);
    if (state.visited >= 0) chosen = match;
  } else if (linked && main.contains(linked)) {
    goTo(linked);
  }
  showWhere();
}

function searchAsTyped() {
  clearTimeout(typing);
  const words = $("search").value.trim();
  if (words && !query) {
    leave();
    origin = place();
  }
  search(words);
  saveSoon();
}

function visitMatch(by) {
  searchAsTyped();
  stepMatch(by);
  showPanel(false);
  showWhere();
}

function endSearch() {
  const wasSearching = Boolean(query);
  if (wasSearching && visited >= 0) leave();
  setQuery("");
  $("search").blur();
  showPanel(false);
  if (wasSearching) returnTo(origin);
  saveSoon();
}

function follow(link) {
  leave(link.hash);
  showPanel(false);
  const target = $(link.hash.slice(1));
  if (link.dataset.match) select(Number(link.dataset.match));
  else if (main.contains(link)) choose(target); // it is in view, and only its address is wanted
  else goTo(target);
  chosen.focus({ preventScroll: true });
  showWhere();
}

// On a narrow screen the panel covers the page. On a wide one it is always there.
function showPanel(isShown) {
  $("show-panel").setAttribute("aria-expanded", isShown);
  $("panel").classList.toggle("shown", isShown);
  if (isShown) $("panel").querySelectorAll("[aria-current]").forEach(showInPanel);
}

function toggleTools() {
  const open = !areToolsOpen(), item = currentItem();
  const top = item.getBoundingClientRect().top;
  $("unfold").setAttribute("aria-pressed", open);
  for (const fold of folds) if (fold.matches(".tool")) fold.open = open;
  putAt(item, open ? top : Math.max(top, viewTop() + MARGIN));
}

function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("cr-theme", theme);
    return localStorage.getItem("cr-theme");
  } catch {
    return null; // the browser allows this page no storage
  }
}

function toggleTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
  storedTheme(root.dataset.theme);
}

const KEYS = {
  "/": () => { $("search").focus({ preventScroll: true }); $("search").select(); },
  n: () => visitMatch(1),
  N: () => visitMatch(-1),
  j: () => step(messages, 1),
  k: () => step(messages, -1),
  J: () => step(landmarks, 1),
  K: () => step(landmarks, -1),
  t: toggleTools,
  d: toggleTheme,
  "?": () => $("keys").togglePopover(),
};

function actionFor({ key, target, shiftKey }) {
  if (key === "Escape") return $("keys").matches(":popover-open") ? null : endSearch;
  if (key === "Enter") {
    return target.matches("a, button, summary") ? null : () => visitMatch(shiftKey ? -1 : 1);
  }
  return target !== $("search") && Object.hasOwn(KEYS, key) ? KEYS[key] : null;
}

const isModified = (event) => event.ctrlKey || event.metaKey || event.altKey;

document.onkeydown = (event) => {
  const action = !isModified(event) && !event.isComposing && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
};
document.onclick = (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link && !isModified(event) && !event.shiftKey) {
    event.preventDefault();
    follow(link);
  }
};
main.addEventListener("focusin", (event) => { chosen = itemOf(event.target); });
main.addEventListener("toggle", saveSoon, true);
$("search").oninput = () => { clearTimeout(typing); typing = setTimeout(searchAsTyped, 150); };
$("next").onclick = () => visitMatch(1);
$("previous").onclick = () => visitMatch(-1);
$("earlier").onclick = () => listHits(firstListed - HITS_AT_A_TIME);
$("later").onclick = () => listHits(firstListed + HITS_AT_A_TIME);
$("show-panel").onclick = () => showPanel(!$("panel").matches(".shown"));
$("unfold").onclick = toggleTools;
$("theme").onclick = toggleTheme;
window.onscroll = () => { showWhere(); saveSoon(); };
window.onpopstate = showSaved;
window.onbeforeunload = save;

history.scrollRestoration = "manual";
root.dataset.theme = storedTheme() ?? "";
listSessions();
showSaved();
