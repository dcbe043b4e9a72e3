// Search marks its matches where they stand, among their neighbours, and lists them in the panel.
// A block is an element whose text is searched as one, so a match may span its formatting.
const BLOCKS = "h1, .facts, .verdict, .mark, h2 > i, .plain, .rich, details > pre, summary > b";
const MAX_MATCHES = 100000;
const HITS_AT_A_TIME = 100;
let blocks = null; // each with its text
let query = "";
let matches = [];
let matchesIn = new Map(); // by block
let visited = -1;
let firstListed = 0;

// Marks are made only in blocks that come into view.
const watcher = new IntersectionObserver((changes) => {
  for (const change of changes) if (change.isIntersecting) paint(change.target);
}, { rootMargin: "100%" });

function* matchesOf(words) {
  blocks ??= [...main.querySelectorAll(BLOCKS)]
    .filter((block) => !block.parentElement.closest(".rich"))
    .map((block) => [block, block.textContent]);
  const literal = words.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = new RegExp(literal.replace(/\s+/g, "\\s+"), "gi");
  for (const [block, text] of blocks) {
    for (let found; (found = pattern.exec(text)); ) {
      yield { block, text, start: found.index, end: pattern.lastIndex, marks: [] };
    }
  }
}

function paint(block) {
  const own = matchesIn.get(block);
  if (!own || own[0].marks.length) return;
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  let offset = 0, next = 0;
  for (const node of nodes) {
    const pieces = new DocumentFragment();
    let done = 0;
    while (own[next]?.start < offset + node.length) {
      const start = Math.max(own[next].start - offset, 0), end = own[next].end - offset;
      const mark = make("mark", "", node.data.slice(start, end));
      own[next].marks.push(mark);
      pieces.append(node.data.slice(done, start), mark);
      done = end;
      if (end > node.length) break; // it goes on in the next node
      next += 1;
    }
    offset += node.length;
    if (done) node.replaceWith(pieces, node.data.slice(done));
  }
}

function unpaint() {
  watcher.disconnect();
  for (const [block, own] of matchesIn) {
    block.closest("details")?.classList.remove("matches");
    if (!own[0].marks.length) continue;
    for (const mark of own.flatMap((match) => match.marks)) mark.replaceWith(...mark.childNodes);
    block.normalize();
  }
}

function search(words) {
  if (words === query) return;
  unpaint();
  [query, matches, matchesIn, visited] = [words, [], new Map(), -1];
  for (const match of query ? matchesOf(query) : []) {
    if (!matchesIn.has(match.block)) matchesIn.set(match.block, []);
    matchesIn.get(match.block).push(match);
    if (matches.push(match) === MAX_MATCHES) break;
  }
  for (const block of matchesIn.keys()) {
    watcher.observe(block);
    block.closest("details")?.classList.add("matches");
  }
  $("outline").hidden = Boolean(query);
  $("found").hidden = $("previous").hidden = $("next").hidden = !query;
  $("show-panel").textContent = query ? "Matches" : "Outline";
  listHits(0);
  showCount();
}

function showCount() {
  const total = matches.length.toLocaleString("en") + (matches.length === MAX_MATCHES ? "+" : "");
  const found = `${matches.length ? total : "No"} match${matches.length === 1 ? "" : "es"}`;
  const position = `${(visited + 1).toLocaleString("en")} of ${total}`;
  $("count").textContent = !query ? "" : visited < 0 ? found : position;
}

function sourceOf(block) {
  const item = itemOf(block);
  const kind = item.matches("article") ? item.classList[0] : item.matches("header") ? "title" : "mark";
  const tool = block.closest("details")?.querySelector("b").textContent;
  const source = tool ?? kind[0].toUpperCase() + kind.slice(1);
  return headers.length > 1 ? `${source} \u00b7 ${titleOf(block)}` : source;
}

function hitFor({ block, text, start, end }, offset) {
  const before = text.slice(Math.max(start - 30, 0), start);
  const lead = start > 30 ? `\u2026${before.replace(/^\S*\s/, "")}` : before;
  const found = make("mark", "", text.slice(start, end));
  const snippet = make("span", "", lead, found, text.slice(end, end + 90));
  const hit = entryFor(itemOf(block), make("small", "", sourceOf(block)), snippet);
  hit.dataset.match = firstListed + offset;
  return hit;
}

function listHits(first) {
  firstListed = first;
  $("hits").replaceChildren(...matches.slice(first, first + HITS_AT_A_TIME).map(hitFor));
  $("earlier").hidden = !first;
  $("later").hidden = first + HITS_AT_A_TIME >= matches.length;
  $("found").scrollTop = 0;
}

// Makes it the current match, and brings it into view in whatever box scrolls around it.
function select(number) {
  for (const mark of matches[visited]?.marks ?? []) mark.className = "";
  visited = matches[number] ? number : -1;
  const offset = visited % HITS_AT_A_TIME;
  if (visited - offset !== firstListed) listHits(visited - offset);
  markCurrent($("hits"), $("hits").children[offset]);
  showCount();
  if (visited < 0) return;
  const { block, marks } = matches[visited];
  paint(block);
  for (const mark of marks) mark.className = "current";
  choose(block);
  settle(block, () => marks[0].scrollIntoView({ block: "center", inline: "nearest" }));
}

// The first step starts from where the reader is.
function stepMatch(by) {
  if (!matches.length) return;
  let number = visited + by;
  if (visited < 0) {
    const here = numbers.get(topItem());
    const ahead = matches.findIndex(({ block }) => numbers.get(itemOf(block)) >= here);
    number = Math.max(ahead, 0) - (by < 0);
  }
  select((number + matches.length) % matches.length);
}
