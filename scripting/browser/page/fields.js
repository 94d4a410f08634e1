// Fields, and the secrets in them.

const typedInputs = words("text search email password tel url number");
const pickedInputs = { date: "2030-01-31", time: "13:45", "datetime-local": "2030-01-31T13:45", month: "2030-01", week: "2030-W05", color: "#ff8800", range: "a number within its min, max and step" };

// fieldOf returns the field that an element is, labels, or wraps.
function fieldOf(el) {
  const fields = "input:not([type=hidden]),textarea,select";
  if (el.matches(fields) || el.isContentEditable || checkedOf(el) !== undefined) return el;
  const inner = [];
  walk(el, (at) => (at.matches(fields) || isEditor(at)) && inner.push(at));
  return el.closest("label")?.control ?? (inner.length === 1 ? inner[0] : (closest(el, isControl) ?? el));
}

function usable(id) {
  const el = fieldOf(element(id));
  if (isDisabled(el)) throw new Refusal("it is disabled", true);
  if (!isVisible(el)) throw new Refusal("it is not visible", true);
  return el;
}

function announce(el) {
  el.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  el.dispatchEvent(new Event("change", { bubbles: true }));
}

function takeFocus(el) {
  (el.isContentEditable ? closest(el, isEditor) : el).focus();
  if (!contains(focused(), el) || (focused() === document.body && !document.body.isContentEditable)) {
    throw new Refusal("it does not take the focus; something modal may be in front of it", true);
  }
}

function editable(id) {
  const el = usable(id);
  if (el.localName === "select") throw new Refusal("it is a list; use the op select");
  const takes = el.localName === "input" ? typedInputs.has(el.type) || el.type in pickedInputs : el.localName === "textarea" || el.isContentEditable;
  if (!takes) throw new Refusal(`it is a ${el.type ?? roleOf(el)}, which takes no text`);
  if (el.readOnly) throw new Refusal("it is read-only; a click may open its picker", true);
  takeFocus(el);
  return el;
}

// beginFill selects what a field holds, for keys to replace. A field with a
// picker takes no keys in any fixed order, and is set at once.
api.beginFill = (id, value) => {
  const el = editable(id);
  if (el.localName === "input" && el.type in pickedInputs) {
    const before = el.value;
    // A framework's own setter is in the page's world, so it sees this as the user's change.
    el.value = value;
    const same = el.type === "range" ? value !== "" && Number(el.value) === Number(value) : el.type === "color" ? el.value === value.toLowerCase() : el.value !== "" || value === "";
    if (!same) {
      el.value = before;
      throw new Refusal(`a ${el.type} field does not take ${JSON.stringify(value)}; write ${pickedInputs[el.type]}`);
    }
    value = el.value;
    announce(el);
    return { id: idOf(el), set: value };
  }
  if (el.type === "number" && Number.isNaN(Number(value))) throw new Refusal(`a number field does not take ${JSON.stringify(value)}`);
  if (el.isContentEditable) getSelection().selectAllChildren(el);
  else el.select();
  if (secretFields.has(el)) {
    document.execCommand("delete");
    if (el.value) throw new Refusal("it holds a secret, and does not let that be removed");
    secretFields.delete(el);
    el.style.removeProperty("-webkit-text-security");
  }
  return { id: idOf(el) };
};

// filled returns what a field holds, and whether that may be shown. A page
// that controls the field may put its own value back as late as when it draws.
api.filled = async (id) => {
  await api.nextFrame();
  const el = element(id);
  return { value: el.isContentEditable ? el.innerText : el.value, hidden: el.type === "password" };
};

// focus gives an element the focus, with the caret at the end, unless it has it.
api.focus = (id) => {
  const given = element(id);
  const el = given.tabIndex >= 0 ? given : fieldOf(given);
  if (isDisabled(el)) throw new Refusal("it is disabled", true);
  if (el === document.body || el === focused()) return;
  takeFocus(el);
  if (el.isContentEditable) getSelection().collapse(el, el.childNodes.length);
  else if (typeof el.selectionStart === "number") el.setSelectionRange(el.value.length, el.value.length);
};

// select chooses in a native list, and returns false for any other kind.
api.select = (id, wanted) => {
  const el = usable(id);
  if (el.localName !== "select") return false;
  if (wanted.length !== 1 && !el.multiple) throw new Refusal("it takes exactly one option");
  const options = [...el.options];
  const chosen = wanted.map((text) => {
    const fitting = [(o) => o.label === text, (o) => o.value === text, (o) => closeness(squeeze(o.label), squeeze(text)) >= 2]
      .map((test) => options.filter(test))
      .find((found) => found.length);
    if (!fitting) throw new Refusal(`it has no option ${JSON.stringify(text)}, only ${JSON.stringify(options.slice(0, 30).map((o) => o.label))}`, true);
    if (new Set(fitting.map((o) => o.value)).size > 1) throw new Refusal(`${JSON.stringify(text)} is ambiguous; give one of the values ${JSON.stringify(fitting.map((o) => o.value))}`);
    if (fitting[0].matches(":disabled")) throw new Refusal(`the option ${JSON.stringify(text)} is disabled`, true);
    return fitting[0];
  });
  // A list that is out of the tab order backs one that the page draws, which the focus would open.
  if (el.tabIndex >= 0 || isInert(el, modalIn(document))) takeFocus(el);
  for (const option of options) option.selected = chosen.includes(option);
  announce(el);
  if (chosen.some((o) => o.isConnected && !o.selected)) throw new Refusal("the page undid the choice");
  return true;
};

api.role = (id) => roleOf(element(id));

api.toggle = (id) => {
  const el = fieldOf(element(id));
  if (checkedOf(el) === undefined) throw new Refusal("it is not a checkbox, a radio button or a switch; use the op click");
  return { id: idOf(el), checked: checkedOf(el), radio: roleOf(el) === "radio" };
};

api.state = (id) => ({ visible: isVisible(element(id)), disabled: isDisabled(element(id)) });

// setFiles returns false for an element that is not a file input.
api.setFiles = (id, files) => {
  const el = fieldOf(elements[id].deref());
  if (el.type !== "file") return false;
  if (isDisabled(el)) throw new Refusal("it is disabled", true);
  if (files.length > 1 && !el.multiple) throw new Refusal("it takes one file");
  const transfer = new DataTransfer();
  for (const { name, type, data } of files) transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name, { type }));
  el.files = transfer.files;
  announce(el);
  return true;
};

const secretFields = new Map(); // to the secret's name

const conceal = (el) => el.style.setProperty("-webkit-text-security", "disc", "important");

// A frame with no address of its own has its parent's origin, and a sandboxed one has none.
api.address = () => (location.protocol.startsWith("http") ? location.href : origin);

// fillSecret types through the document's own editor, in the same task as it
// checks the address and the focus. Keys would go wherever the focus had gone.
api.fillSecret = (id, address, name, value) => {
  if (api.address() !== address) throw new Refusal("the page has moved on", true);
  const el = editable(id);
  if (el.localName !== "textarea" && !(el.localName === "input" && typedInputs.has(el.type))) throw new Refusal("a secret goes only into a text or password field");
  secretFields.set(el, name);
  conceal(el);
  for (const type of ["copy", "cut", "dragstart"]) el.addEventListener(type, (e) => secretFields.has(el) && e.preventDefault());
  el.select();
  document.execCommand("insertText", false, value);
  if (el.value !== value) throw new Refusal("the field did not keep the whole secret");
};

// secretsHeld tells whether a field holds a secret, and whether the focus is in it.
api.secretsHeld = () => ({
  any: [...secretFields.keys()].some((el) => el.isConnected && el.value),
  focused: secretFields.has(focused()) && focused().value !== "",
  // To show a password, a page may move it to another field.
  value: focused()?.matches("input,textarea") ? focused().value : "",
});

api.attributeValues = (name) => {
  const values = new Set();
  const note = (el) => {
    for (const a of [...native(el, "attributes")]) if (a.localName.toLowerCase() === name.toLowerCase()) values.add(a.value);
  };
  // The first is for what is not drawn, which :has() still sees.
  document.querySelectorAll("*").forEach(note);
  walk(document.documentElement, note);
  return [...values].join("\n");
};

let printed = [];

// printed returns each text that is drawn, for Go to say which of them to conceal.
api.printed = () => {
  printed = [];
  const texts = [];
  const frames = [];
  walk(document.documentElement, (el) => {
    if (secretFields.has(el)) conceal(el);
    if (isFrame(el) && isVisible(el)) frames.push(idOf(el));
    const text = el.matches("input,textarea") ? el.value : !el.matches("script,style") && hasOwnText(el) && el.textContent;
    if (!text) return;
    printed.push(el);
    texts.push(text);
  });
  return { texts, frames };
};

api.conceal = (indexes) => {
  for (const i of indexes) conceal(printed[i]);
};
