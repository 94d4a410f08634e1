// What a page says and offers. Go scrubs, searches and cuts it, in that order.

const maxListed = 10000;
const maxPageText = 2_000_000;
const activeCursors = /^(pointer|move|grab|grabbing|crosshair|.*-resize)$/;

const scrolls = (el, style) =>
  (/auto|scroll/.test(style.overflowY) && el.scrollHeight > el.clientHeight + 1) ||
  (/auto|scroll/.test(style.overflowX) && el.scrollWidth > el.clientWidth + 1);

function isActive(el, style, parentCursor) {
  return (
    listening.has(el) || el.hasAttribute("onclick") || el.getAttribute("draggable") === "true" ||
    (el.hasAttribute("tabindex") && el.tabIndex >= 0) || (activeCursors.test(style.cursor) && style.cursor !== parentCursor)
  );
}

// isIcon reports whether an element is a picture or a patch of colour, with nothing in it.
function isIcon(el, style) {
  if (el.localName === "img") return true;
  if (el.firstElementChild || el.textContent.trim() || el instanceof SVGElement) return false;
  return (
    style.backgroundImage !== "none" || style.content !== "normal" || style.backgroundColor !== "rgba(0, 0, 0, 0)" ||
    getComputedStyle(el, "::before").content !== "none"
  );
}

// isItem reports whether an element is an entry of a list that listens for its entries, as a sortable one does.
const isItem = (el) => el.localName === "li" && listening.has(parentOf(el)) && !el.querySelector("a,button,input,[role=menuitem]");

const hasOwnText = (el) => childrenOf(el).some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

// offered returns what can be acted on, and the frames among it, in the page's order.
function offered(root, all) {
  const found = [];
  // In a control, all is part of it. In a delegate, a handler may be meant for what it holds.
  const visit = (el, parentCursor, inControl, inDelegate) => {
    const style = getComputedStyle(el);
    if (found.length >= maxListed) return;
    if (isFolded(el, style)) {
      if (isStoodInFor(el) || (el.type === "file" && parentOf(el).checkVisibility())) found.push(el);
      return;
    }
    const page = el === document.body || el === document.documentElement;
    const control = isControl(el);
    const standIn = el.localName === "label" && el.control;
    let active = !control && !page && !standIn && !inControl && isActive(el, style, parentCursor);
    // What listens on a whole region is its framework, and not a thing to click.
    if (active && el.textContent.length > 400 && !activeCursors.test(style.cursor)) active = false;
    const glyph = isShape(el) && (el.closest("[aria-hidden=true]") || (inDelegate && el.ownerSVGElement?.clientWidth <= 32));
    const drawn = el.localName === "canvas" || (isShape(el) && !glyph) || (inDelegate && (isIcon(el, style) || isItem(el)));
    const listed = control || active || isFrame(el) || (!inControl && !page && (drawn || scrolls(el, style) || (all && (hasOwnText(el) || isIcon(el, style)))));
    if (listed && (isVisible(el) || isStoodInFor(el))) found.push(el);
    if (opaque.has(el.localName)) return;
    const leaf = standIn || (control && !["listbox", "treeitem", "combobox"].includes(roleOf(el)));
    for (const child of childrenOf(el)) {
      if (child.nodeType === Node.ELEMENT_NODE) visit(child, style.cursor, inControl || leaf, inDelegate || active);
    }
  };
  visit(root, "auto", false, false);
  return found;
}

// isStoodInFor reports whether a hidden checkbox is shown by its label.
const isStoodInFor = (el) => el.localName === "input" && ["checkbox", "radio"].includes(el.type) && [...el.labels].some(isVisible);

function shownValue(el, role) {
  if (secretFields.has(el)) return el.value && `[secret ${secretFields.get(el)}]`;
  if (el.localName === "select") return [...el.selectedOptions].map((o) => o.label).join(", ");
  if (el.localName === "input" || el.localName === "textarea") {
    if (el.type === "file") return [...el.files].map((f) => f.name).join(", ");
    if (el.type === "password") return el.value && "[hidden]";
    return fieldRoles.has(role) ? el.value.slice(0, maxPageText) : undefined;
  }
  if (isEditor(el) || role === "combobox") return textOf(el, { limit: maxPageText });
  return el.getAttribute("aria-valuetext") ?? el.getAttribute("aria-valuenow") ?? undefined;
}

function describe(el, detail) {
  const entry = identify(el);
  const state = (name) => (el.hasAttribute(name) ? el.getAttribute(name) === "true" : undefined);
  const options = el.localName === "select" ? el.options : el.list?.options;
  Object.assign(entry, {
    value: shownValue(el, entry.role),
    type: el.localName === "input" && !["text", "search", "submit", "button", entry.role].includes(el.type) ? el.type : undefined,
    checked: checkedOf(el),
    selected: el.localName === "option" ? el.selected : state("aria-selected"),
    expanded: el.localName === "summary" ? el.parentElement.open : state("aria-expanded"),
    disabled: isDisabled(el),
    readonly: el.readOnly === true,
    multiple: el.multiple === true,
    options: options && [...options].map((o) => o.label || o.value),
    min: el.getAttribute("min") ?? el.getAttribute("aria-valuemin") ?? undefined,
    max: el.getAttribute("max") ?? el.getAttribute("aria-valuemax") ?? undefined,
  });
  const style = getComputedStyle(el);
  entry.scrollable = scrolls(el, style);
  if (entry.role === "link" && typeof el.href === "string" && !/^(#?$|javascript:)/.test(el.getAttribute("href"))) {
    entry.href = window === top && el.href.startsWith(location.origin + "/") && !el.pathname.startsWith("//") ? el.href.slice(el.origin.length) : el.href;
  }
  if (!entry.name) entry.hint = hintOf(el);
  if (detail) {
    const box = el.getBoundingClientRect();
    const paint = (colour) => (colour === "rgba(0, 0, 0, 0)" || colour === "none" ? undefined : colour);
    entry.box = { x: box.x, y: box.y, width: box.width, height: box.height };
    entry.tag = el.localName;
    entry.color = paint(el instanceof SVGElement ? style.stroke : style.color);
    entry.background = paint(el instanceof SVGElement ? style.fill : style.backgroundColor);
    // A framework may copy what is typed into the value attribute.
    entry.attributes = Object.fromEntries([...el.attributes].slice(0, 30).filter((a) => a.name !== "value" || !fieldRoles.has(entry.role)).map((a) => [a.name, a.value.slice(0, 10000)]));
  }
  return entry;
}

api.observe = ({ scope, css, all, detail }) => {
  const root = scope ? element(scope) : document.documentElement;
  if (!root) return { title: "", text: "", entries: [] };
  let listed = [];
  if (css) {
    const selected = selectAll(root, css);
    walk(root, (el) => (selected.has(el) || isFrame(el)) && listed.length < maxListed && isVisible(el) && listed.push(el));
  } else listed = offered(root, all);
  // A modal dialog is usually last in a page, where a cap would cut it off.
  const modal = modalIn(root);
  if (modal && !css) listed = [...listed.filter((el) => contains(modal, el)), ...listed.filter((el) => !contains(modal, el))];

  const entries = listed.map((el) => (isFrame(el) ? { id: idOf(el), frame: true, name: el.title || el.src } : describe(el, detail)));
  for (const group of Map.groupBy(entries.filter((e) => !e.frame), (e) => e.role + "\n" + e.name).values()) {
    if (group.length < 2) continue;
    for (const entry of group.slice(0, 1000)) place(entry, element(entry.id));
    // Say only what tells them apart.
    if (new Set(group.map((e) => e.near)).size > 1) continue;
    for (const entry of group) {
      entry.near = undefined;
      entry.hint = hintOf(element(entry.id));
    }
  }
  const read = (el, skip) => textOf(el, { skip, limit: maxPageText, frame: (frame) => `\n\0${idOf(frame)}\0\n` });
  const text = modal ? read(modal) + "\n" + read(root, modal) : read(root);
  return { title: document.title, text, entries };
};
