// What an element is and is called: ARIA's rules in short, and guesses where a page follows none.

const words = (list) => new Set(list.split(" "));

const tagRoles = {
  article: "article", aside: "complementary", button: "button", canvas: "canvas", dialog: "dialog", fieldset: "group",
  footer: "contentinfo", form: "form", h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading",
  header: "banner", iframe: "iframe", img: "img", li: "listitem", main: "main", nav: "navigation", ol: "list", option: "option",
  p: "paragraph", progress: "progressbar", output: "status", section: "region", summary: "button", table: "table", td: "cell",
  textarea: "textbox", th: "columnheader", tr: "row", ul: "list",
};
const inputRoles = {
  button: "button", checkbox: "checkbox", file: "button", image: "button", number: "spinbutton", radio: "radio",
  range: "slider", reset: "button", search: "searchbox", submit: "button",
};
const fieldRoles = words("textbox searchbox combobox listbox spinbutton slider");
const toggleRoles = words("checkbox radio switch menuitemcheckbox menuitemradio");
const controlRoles = new Set([...fieldRoles, ...toggleRoles, ...words("button link menuitem option tab treeitem")]);
const namedByContent = words("heading cell gridcell columnheader rowheader row listitem tooltip alert status paragraph generic");
const shapes = words("circle ellipse rect polygon polyline line path text image use");

const isShape = (el) => el instanceof SVGElement && shapes.has(el.localName);
const isEditor = (el) => el.isContentEditable && !el.parentElement?.isContentEditable;
const isPushButton = (el) => el.localName === "input" && ["button", "submit", "reset"].includes(el.type);
// A pane that scrolls is the same pane whatever has been loaded into it.
const isPane = (el) => el.firstElementChild && /auto|scroll/.test(getComputedStyle(el).overflowY) && el.scrollHeight > el.clientHeight + 1;
const isControl = (el) => controlRoles.has(roleOf(el));

function roleOf(el) {
  const given = el.getAttribute("role")?.trim().split(/\s+/)[0];
  if (given && given !== "none" && given !== "presentation") return given.slice(0, 40);
  if (el.localName === "input") return el.list ? "combobox" : (inputRoles[el.type] ?? "textbox");
  if (el.localName === "select") return el.multiple || el.size > 1 ? "listbox" : "combobox";
  if (el.localName === "a" || el.localName === "area") return el.hasAttribute("href") ? "link" : "generic";
  if (el.localName === "th" && el.scope.startsWith("row")) return "rowheader";
  if (isEditor(el)) return "textbox";
  if (isShape(el)) return el.localName;
  return Object.hasOwn(tagRoles, el.localName) ? tagRoles[el.localName] : "generic";
}

// wordingOf returns an element's text as a name. An icon's glyph counts only if there is nothing else.
const wordingOf = (el, skip) => textOf(el, { skip, images: true, undecorated: true }) || textOf(el, { skip, images: true });

// labelOf returns the name that an element has been given from outside.
function labelOf(el) {
  const said = (sources) => squeeze([...(sources ?? [])].map((s) => wordingOf(s, el) || (isVisible(s) ? "" : s.textContent)).join(" "));
  return said(el.ariaLabelledByElements) || squeeze(el.getAttribute("aria-label")) || said(el.labels);
}

const anyField = "input:not([type=hidden]),select,textarea,button";

// guessLabel returns the text that stands by a field as its label would.
function guessLabel(el, role) {
  if (toggleRoles.has(role)) return textBeside(el, "nextSibling", 3);
  if (!fieldRoles.has(role)) return "";
  // What follows a field is the next one's label, unless the two are wrapped together.
  let levels = 0;
  for (let at = parentOf(el); levels < 2 && at && at !== document.body && at.querySelectorAll(anyField).length === 1; at = parentOf(at)) levels++;
  return textBeside(el, "previousSibling", 3) || textBeside(el, "nextSibling", levels);
}

// textBeside returns the nearest text on one side, unless it is too long for a label, or is an instruction.
function textBeside(el, side, levels) {
  for (let at = el, level = 0; at && at !== document.body && level < levels; at = parentOf(at), level++) {
    for (let node = at[side]; node; node = node[side]) {
      if (isMasked(node)) return "";
      const isElement = node.nodeType === Node.ELEMENT_NODE;
      if (isElement && (node.matches(anyField) || node.querySelector(anyField) || node.control || isControl(node))) return "";
      const text = squeeze(isElement ? textOf(node) : node.nodeType === Node.TEXT_NODE ? node.data : "");
      const prose = !toggleRoles.has(roleOf(el)) && node.localName !== "label" && /( \S+){3}\.$/.test(text);
      if (text) return text.length <= 60 && !prose ? text : "";
    }
  }
  return "";
}

const placeholderOf = (el) => squeeze(el.getAttribute("placeholder") ?? el.getAttribute("aria-placeholder"));

function nameOf(el, role = roleOf(el)) {
  let name = labelOf(el) || el.getAttribute("alt") || svgTitle(el);
  if (isPushButton(el)) name ||= el.value || { submit: "Submit", reset: "Reset" }[el.type];
  else if (el.localName === "option") name ||= el.label;
  else if ((namedByContent.has(role) && !isPane(el)) || isShape(el) || (controlRoles.has(role) && !fieldRoles.has(role))) name ||= wordingOf(el);
  name ||= el.querySelector(":scope > legend, :scope > caption")?.textContent;
  return squeeze(name || el.getAttribute("title") || placeholderOf(el) || guessLabel(el, role));
}

// surroundingsOf returns the text of the nearest thing around an element, such as its row.
function surroundingsOf(el) {
  for (let at = parentOf(el); at && at !== document.body; at = parentOf(at)) {
    const text = textOf(at, { skip: el });
    // A row's other buttons are the same in every row.
    let rest = text;
    for (const other of [...at.querySelectorAll("button,a,[role=button]")].slice(0, 8)) rest = rest.replace(textOf(other), "");
    if (/[\p{L}\p{N}]/u.test(rest) || (text && at.matches("tr,li,article,[role=row]"))) return text;
  }
  return "";
}

// anchorOf returns what must stay as it is for a look-alike to be the same thing:
// a list may keep its elements and move its rows through them.
const anchorOf = (surroundings) => surroundings.split(/[\n\t]/).find((part) => /\p{L}|\d{2}/u.test(part)) ?? "";

// hintOf describes an element that has no name by its markup.
function hintOf(el) {
  const image = el.getAttribute("src") ?? "";
  const file = image.startsWith("data:") ? "" : image.split("?")[0].split("/").pop();
  const classes = [...el.classList].slice(0, 3).map((c) => "." + c).join("");
  const id = el.getAttribute("id");
  const field = el.getAttribute("name");
  return el.localName + (id ? "#" + id : "") + classes + (field ? `[name=${field}]` : "") + (file ? " " + file : "");
}

function isDisabled(el) {
  return Boolean(closest(el, (at) => at.getAttribute("aria-disabled") === "true" || (at.matches(":disabled") && at.localName !== "fieldset")));
}

function checkedOf(el) {
  if (el.localName === "input" && (el.type === "checkbox" || el.type === "radio")) return el.checked;
  const state = el.getAttribute("aria-checked") ?? el.getAttribute("aria-pressed");
  return state === null ? undefined : state === "true";
}

// identify returns what a ref to an element is bound to.
function identify(el, lookAlike) {
  const role = roleOf(el);
  const entry = { id: idOf(el), role, name: nameOf(el, role) };
  if (lookAlike) place(entry, el);
  return entry;
}

function place(entry, el) {
  const surroundings = surroundingsOf(el);
  entry.near = squeeze(surroundings);
  entry.anchor = anchorOf(surroundings);
}

api.identify = (id, lookAlike) => identify(element(id), lookAlike);
