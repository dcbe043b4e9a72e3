// Where the reader is, and how to get somewhere else. An item is a message, a mark, or the head
// or foot of a session. Groups of them that are out of view have only a guessed height, so a
// place is an item with its distance from the top, and never a scroll position.
const $ = (id) => document.getElementById(id);
const main = document.querySelector("main");
const groups = [...main.querySelectorAll(".group")];
const items = groups.flatMap((group) => [...group.children]);
const folds = [...main.querySelectorAll("details")];
const numbers = new Map(items.map((item, number) => [item, number]));
const MARGIN = 12; // between the bar and an item that is brought to the top
let chosen = null; // the item that the reader last went to
let settling = 0;

const itemOf = (element) => element.closest(".group > *");
const viewTop = () => $("bar").getBoundingClientRect().bottom;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function topItem() {
  const top = viewTop() + MARGIN;
  const reachesIn = (element) => element.getBoundingClientRect().bottom > top;
  const group = groups.find(reachesIn) ?? groups.at(-1);
  return [...group.children].find(reachesIn) ?? group.lastElementChild;
}

function isInView(element) {
  const box = element.getBoundingClientRect();
  return box.bottom > viewTop() + MARGIN && box.top < innerHeight;
}

function currentItem() {
  return chosen && isInView(chosen) ? chosen : topItem();
}

// Groups that come into view get their real height, so the move is repeated for a few frames.
function settle(target, move, frames = 3) {
  target.closest(".group").classList.add("seen");
  cancelAnimationFrame(settling);
  move();
  if (frames) settling = requestAnimationFrame(() => settle(target, move, frames - 1));
}

function putAt(element, top) {
  settle(element, () => scrollBy(0, element.getBoundingClientRect().top - top));
}

function choose(element) {
  chosen = itemOf(element);
  const fold = element.closest("details");
  if (fold) fold.open = true;
}

function goTo(element) {
  choose(element);
  chosen.focus({ preventScroll: true });
  putAt(element, viewTop() + MARGIN);
}

// To the next or previous of `stops`, which are items in the order of the page.
function step(stops, by) {
  const from = currentItem();
  const offset = from.getBoundingClientRect().top - viewTop() - MARGIN;
  // An item that the reader has only scrolled to is itself a stop, if its start lies that way.
  const start = numbers.get(from) + (from !== chosen && offset * by > 2 ? 0 : by);
  const stop = by > 0
    ? stops.find((item) => numbers.get(item) >= start)
    : stops.findLast((item) => numbers.get(item) <= start);
  if (stop) goTo(stop);
}

function place() {
  const item = currentItem();
  const open = [...folds.keys()].filter((number) => folds[number].open);
  return { id: item.id, top: item.getBoundingClientRect().top, open };
}

function returnTo({ id, top, open }) {
  const wasOpen = new Set(open);
  folds.forEach((fold, number) => { fold.open = wasOpen.has(number); });
  chosen = null;
  if ($(id)) putAt($(id), top);
}
