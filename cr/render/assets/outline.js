// The outline: the sessions with their dates and projects, and the prompts and marks of the one in view.
const headers = items.filter((item) => item.matches("header"));
const landmarks = items.filter((item) => item.matches("header, .user, .mark"));
let outlined = null; // the header of the session whose landmarks are listed

const textIn = (item, selector) => item.querySelector(selector)?.textContent ?? "";
const headerOf = (element) => element.closest("section").querySelector("header");
const titleOf = (element) => textIn(headerOf(element), "h1");

function entryFor(item, ...children) {
  return Object.assign(make("a", "entry", ...children), { href: `#${item.id}` });
}

function listSessions() {
  for (const header of headers) {
    const project = textIn(header, ".project").split(/[/\\]/).findLast(Boolean);
    const facts = [textIn(header, ".date"), project, textIn(header, ".verdict") && "broken"];
    const about = make("small", "", facts.filter(Boolean).join(" \u00b7 "));
    $("sessions").append(entryFor(header, make("span", "", titleOf(header)), about));
  }
  if (headers.length > 1) document.title = `${headers.length} sessions`;
}

function listLandmarks(header) {
  outlined = header;
  $("landmarks").replaceChildren();
  for (const item of header.closest("section").querySelectorAll(".user, .mark")) {
    const words = item.matches(".mark") ? item.textContent : textIn(item, ":scope > .plain");
    const entry = entryFor(item, make("span", "", words.slice(0, 160) || "(no text)"));
    entry.dataset.kind = item.className;
    $("landmarks").append(entry);
  }
}

function showInPanel(entry) {
  entry.scrollIntoView({ block: "nearest" });
}

function markCurrent(list, entry) {
  const before = list.querySelector("[aria-current]");
  if (entry === before) return;
  before?.removeAttribute("aria-current");
  if (!entry) return;
  entry.setAttribute("aria-current", "true");
  showInPanel(entry);
}

function showWhere() {
  const item = currentItem(), header = headerOf(item), number = headers.indexOf(header);
  const landmark = landmarks.findLast((each) => numbers.get(each) <= numbers.get(item));
  if (header !== outlined) listLandmarks(header);
  markCurrent($("sessions"), $("sessions").children[number]);
  markCurrent($("landmarks"), $("landmarks").querySelector(`[href="#${landmark.id}"]`));
  const count = headers.length > 1 ? `${number + 1}/${headers.length} ` : "";
  $("where").textContent = $("where").title = count + titleOf(item);
}
