"use strict";
const $ = (id) => document.getElementById(id);
const main = document.querySelector("main");
const messages = [...main.querySelectorAll("article")];
const PAGE = 25;
const MAX_MARKS = 200;
let texts, matches = [], pattern, timer, current = -1;

function bodies(message) {
  return [...message.querySelectorAll(".plain, .rich, details > pre, .call > summary > b")];
}

function highlight(copy) {
  let marks = 0;
  for (const body of bodies(copy)) {
    const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
    const nodes = [];
    for (let at = 0; walker.nextNode(); at += walker.currentNode.length) {
      nodes.push([walker.currentNode, at]);
    }
    const found = [...body.textContent.matchAll(pattern)].slice(0, Math.max(MAX_MARKS - marks, 0));
    marks += found.length;
    // Backwards, so that earlier offsets stay true. A match may span several nodes.
    for (const match of found.reverse()) {
      for (const [node, at] of nodes) {
        const start = Math.max(match.index - at, 0);
        const end = Math.min(match.index + match[0].length - at, node.length);
        if (start >= end) continue;
        const inside = node.splitText(start);
        inside.splitText(end - start);
        const mark = document.createElement("mark");
        inside.replaceWith(mark);
        mark.append(inside);
      }
    }
    if (found.length) body.closest("details")?.setAttribute("open", "");
  }
  return copy;
}

function button(label, action) {
  const element = document.createElement("button");
  element.textContent = label;
  element.onclick = () => action(element);
  return element;
}

function neighbours(label, index, step, insert) {
  const session = messages[index].closest("section");
  const has = (at) => messages[at]?.closest("section") === session;
  const element = button(label, () => {
    index += step;
    insert(highlight(messages[index].cloneNode(true)));
    element.disabled = !has(index + step);
  });
  element.disabled = !has(index + step);
  return element;
}

function hit(index) {
  const box = document.createElement("div");
  const shown = document.createElement("div");
  box.className = "hit";
  box.tabIndex = -1;
  shown.append(highlight(messages[index].cloneNode(true)));
  box.append(
    neighbours("Earlier message", index, -1, (copy) => shown.prepend(copy)),
    shown,
    neighbours("Later message", index, 1, (copy) => shown.append(copy)),
    button("Show in the transcript", () => { clear(); go(messages, index); }),
  );
  return box;
}

function showMore() {
  const done = $("hits").children.length;
  $("hits").append(...matches.slice(done, done + PAGE).map(hit));
  $("more").hidden = $("hits").children.length === matches.length;
}

function search() {
  clearTimeout(timer);
  timer = undefined;
  const query = $("search").value.trim();
  $("found").hidden = !query;
  main.hidden = Boolean(query);
  $("hits").replaceChildren();
  current = -1;
  if (!query) return;
  texts ??= messages.map((message) => bodies(message).map((body) => body.textContent).join("\n"));
  pattern = new RegExp(query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\s+/g, "\\s+"), "gi");
  matches = [...texts.keys()].filter((index) => texts[index].search(pattern) >= 0);
  $("count").textContent = `${matches.length} of ${messages.length} messages match`;
  showMore();
  scrollTo(0, 0);
}

function clear() {
  $("search").value = "";
  search();
}

function go(items, index) {
  current = Math.max(0, Math.min(index, items.length - 1));
  items[current]?.focus({ preventScroll: true });
  items[current]?.scrollIntoView({ block: "start" });
}

function step(by) {
  if (main.hidden && current + by >= $("hits").children.length) showMore();
  go(main.hidden ? $("hits").children : messages, current + by);
}

function toggleTools() {
  const open = $("unfold").getAttribute("aria-pressed") !== "true";
  $("unfold").setAttribute("aria-pressed", open);
  for (const fold of document.querySelectorAll(".call, .result, .failure")) fold.open = open;
}

function toggleTheme() {
  const root = document.documentElement.dataset;
  const now = root.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.theme = now === "dark" ? "light" : "dark";
}

const KEYS = {
  "/": () => { $("search").focus(); $("search").select(); },
  j: () => step(1),
  k: () => step(-1),
  t: toggleTools,
  d: toggleTheme,
};

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target.matches("input, select");
  if (event.key === "Escape") {
    clear();
    $("search").blur();
  } else if (event.key === "Enter" && event.target.matches("input, .hit")) {
    if (timer) search();
    step(event.shiftKey ? -1 : 1);
  } else if (!isTyping && Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
};
$("search").oninput = () => { clearTimeout(timer); timer = setTimeout(search, 120); };
$("more").onclick = showMore;
$("unfold").onclick = toggleTools;
$("theme").onclick = toggleTheme;
main.onclick = (event) => { current = messages.indexOf(event.target.closest("article")); };

const headings = [...main.querySelectorAll("section > header > h1")];
document.title = headings.length > 1 ? `${headings.length} sessions` : headings[0].textContent;
$("sessions").hidden = headings.length < 2;
$("sessions").append(...headings.map((heading) => new Option(heading.textContent)));
$("sessions").onchange = () => {
  clear();
  headings[$("sessions").selectedIndex].scrollIntoView({ block: "center" });
};
