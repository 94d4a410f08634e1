// The page as it is drawn: through shadow roots and slots.
//
// The files of this folder run as one function in an isolated world, which
// shares the page's DOM and none of its variables or changed prototypes.

// What Go may call.
const api = {};

// A Refusal is an error for the script. One that may pass is tried again.
class Refusal extends Error {
  constructor(message, passing = false) {
    super(message);
    this.passing = passing;
  }
}

api.run = async (name, args) => {
  try {
    return JSON.stringify({ value: await api[name](...args) });
  } catch (e) {
    return JSON.stringify({ error: e.message, passing: e.passing });
  }
};

const ids = new WeakMap();
const elements = [null];

function idOf(el) {
  if (!ids.has(el)) ids.set(el, elements.push(new WeakRef(el)) - 1);
  return ids.get(el);
}

function element(id) {
  const el = elements[id].deref();
  if (!el?.isConnected) throw new Refusal("it has left the page", true);
  return el;
}

api.element = (id) => elements[id].deref();
api.idOf = idOf;
api.document = () => document;
api.title = () => document.title;

// Only DevTools sees closed shadow roots and event listeners, so Go passes them in.
const closedRoots = new WeakMap();
const listening = new WeakSet();
const examined = new WeakSet();

api.adopt = (...nodes) => {
  for (const node of nodes) {
    if (node.nodeType === Node.ELEMENT_NODE) listening.add(node);
    for (let root = node.getRootNode(); root.host; root = root.host.getRootNode()) closedRoots.set(root.host, root);
  }
};

// suspects returns the elements, not yet asked about, that may have a closed root.
api.suspects = () => {
  const found = [];
  walk(document.documentElement, (el) => {
    if (examined.has(el) || shadowOf(el)) return;
    const custom = el.localName.includes("-") && el.matches(":defined");
    if (custom || (!el.firstChild && el.matches("div,span,section") && el.offsetHeight > 0)) {
      examined.add(el);
      found.push(el);
    }
  });
  return found;
};

const shadowOf = (el) => el.shadowRoot ?? closedRoots.get(el);

// A form's fields hide its properties by their names, in every world. One that
// has lost any that matter is passed over, as if its content stood in its place.
const needed = `assignedSlot attributes checkVisibility childNodes classList closest firstChild firstElementChild getAttribute
  getBoundingClientRect hasAttribute localName matches nextSibling nodeType parentElement previousSibling querySelector
  querySelectorAll shadowRoot textContent`.split(/\s+/);
const isMasked = (node) => node instanceof HTMLFormElement && needed.some((name) => Object.hasOwn(node, name));
const native = (node, name) => Reflect.get(HTMLElement.prototype, name, node);

function parentOf(node) {
  const above = native(node, "parentNode");
  const slots = closedRoots.get(above)?.querySelectorAll("slot") ?? [];
  const slot = node instanceof HTMLFormElement ? native(node, "assignedSlot") : node.assignedSlot;
  const parent = slot ?? [...slots].find((s) => s.assignedNodes().includes(node)) ?? (above instanceof ShadowRoot ? above.host : native(node, "parentElement"));
  return isMasked(parent) ? parentOf(parent) : parent;
}

function childrenOf(el) {
  const slotted = el instanceof HTMLSlotElement && el.assignedNodes();
  const nodes = slotted.length ? slotted : isMasked(el) ? native(el, "childNodes") : (shadowOf(el) ?? el).childNodes;
  const children = [];
  for (const node of nodes) {
    if (isMasked(node)) children.push(...childrenOf(node));
    else children.push(node);
  }
  return children;
}

function closest(el, test) {
  while (el && !test(el)) el = parentOf(el);
  return el;
}

const contains = (outer, inner) => Boolean(closest(inner, (el) => el === outer));

function walk(el, visit) {
  if (!el) return;
  visit(el);
  for (const child of childrenOf(el)) if (child.nodeType === Node.ELEMENT_NODE) walk(child, visit);
}

const isFrame = (el) => el.localName === "iframe" || el.localName === "frame";

// isFolded reports whether nothing in an element is drawn.
function isFolded(el, style) {
  if (style.display === "contents") return false;
  if (style.display === "none" || !el.checkVisibility()) return true;
  if (style.overflow === "visible" || el === document.body || el === document.documentElement) return false;
  const box = el.getBoundingClientRect();
  return box.width === 0 || box.height === 0;
}

function isVisible(el) {
  const style = getComputedStyle(el);
  if (style.display === "contents") return contentBox(el).width > 0;
  if (!el.checkVisibility({ visibilityProperty: true })) return false;
  const box = el.getBoundingClientRect();
  if (el instanceof SVGElement) return box.width > 0 || box.height > 0;
  if (box.width > 0 && box.height > 0) return true;
  return style.overflow === "visible" && contentBox(el).height > 0;
}

function contentBox(el) {
  const range = document.createRange();
  range.selectNodeContents(el);
  return range.getBoundingClientRect();
}

const squeeze = (text) => (text ?? "").replace(/[\s\u200b\u00ad]+/g, " ").trim();

const opaque = new Set(["select", "textarea", "script", "style", "noscript", "canvas", "video", "audio", "iframe", "title", "desc"]);

// textOf returns what an element shows, with a line to a block and a tab between cells.
// The options give the text for a frame, leave out one element or all decoration, and count images.
function textOf(root, { frame, skip, undecorated, images, limit = 2000 } = {}) {
  let out = "";
  const visit = (el) => {
    const style = getComputedStyle(el);
    if (el === skip || isFolded(el, style) || (undecorated && el !== root && isUnspoken(el))) return;
    const shown = style.visibility === "visible";
    const block = el instanceof SVGElement ? el.localName === "text" : !/^(inline|contents|ruby)/.test(style.display);
    const edge = style.display === "table-cell" ? "\t" : block || el.localName === "br" ? "\n" : style.display.startsWith("inline-") ? " " : "";
    out += edge;
    if (frame && isFrame(el) && isVisible(el)) out += frame(el);
    const said = images && el !== root && (el.getAttribute("aria-label") || el.getAttribute("alt") || svgTitle(el));
    if (said) out += ` ${said} `;
    else if (!opaque.has(el.localName)) {
      const kept = style.whiteSpaceCollapse !== "collapse";
      const shut = el.localName === "details" && !el.open;
      for (const child of childrenOf(el)) {
        if (out.length > limit) break;
        if (child.nodeType === Node.ELEMENT_NODE) visit(child);
        else if (child.nodeType === Node.TEXT_NODE && shown && !shut) {
          const data = child.data.slice(0, limit).replaceAll("\0", "");
          // Spaces that the page keeps pass the tidying below as U+0001.
          out += kept ? data.replaceAll(" ", "\x01") : data.replace(/\s+/g, " ");
        }
      }
    }
    out += edge;
  };
  visit(root);
  return out.replace(/\s+/g, (gap) => (gap.includes("\n") ? "\n" : gap.includes("\t") ? "\t" : " ")).replaceAll("\x01", " ").trim();
}

const isUnspoken = (el) => el.getAttribute("aria-hidden") === "true";

const modalIn = (root) => [...root.querySelectorAll("dialog:modal,[aria-modal=true]")].findLast(isVisible);

const isInert = (el, modal) => Boolean(closest(el, (at) => at.hasAttribute("inert")) || (modal && !contains(modal, el)));

const svgTitle = (el) => (el instanceof SVGElement ? el.querySelector(":scope > title")?.textContent : "");

function focused() {
  let el = document.activeElement;
  while (el && shadowOf(el)?.activeElement) el = shadowOf(el).activeElement;
  return el;
}

// nextFrame lets the page draw once. The timer is for a frame that is out of sight.
api.nextFrame = () =>
  Promise.race([
    new Promise((done) => requestAnimationFrame(() => scheduler.postTask(done))),
    scheduler.postTask(() => {}, { delay: 100 }),
  ]);

let saving = false;
globalThis.navigation?.addEventListener("navigate", (e) => (saving ||= e.downloadRequest !== null));

// flush waits for the next frame, and tells whether a download link has been followed since the last time.
api.flush = async () => {
  await api.nextFrame();
  const was = saving;
  saving = false;
  return was;
};
