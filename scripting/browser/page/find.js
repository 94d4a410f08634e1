// Targets.

const maxMatches = 1000;

// closeness is 3 for the same text, 2 for the same but for case and a label's
// colon or star, 1 for text that holds it, and 0 for none of these.
function closeness(text, wanted) {
  if (text === wanted) return 3;
  const loose = (s) => s.toLowerCase().replace(/(?<=.)[\s:*]+$/, "");
  if (loose(text) === loose(wanted)) return 2;
  return wanted && text.toLowerCase().includes(wanted.toLowerCase()) ? 1 : 0;
}

function isSelector(css) {
  try {
    document.createDocumentFragment().querySelector(css);
    return true;
  } catch {
    return false;
  }
}

// matcher returns a test for a selector, in which a space also leads from a host into its shadow root.
function matcher(css) {
  const cuts = css.includes(",") ? [] : [...css.matchAll(/\s+/g)].map(({ index }) => index).filter((at) => isSelector(css.slice(0, at)) && isSelector(css.slice(at)));
  const fits = (el, selector) => {
    if (el.matches(selector)) return true;
    const root = el.getRootNode();
    if (!(root instanceof ShadowRoot)) return false;
    return cuts.some((at) => at < selector.length && el.matches(selector.slice(at)) && closest(root.host, (outer) => fits(outer, selector.slice(0, at))));
  };
  return (el) => fits(el, css);
}

function selectAll(root, css) {
  if (!isSelector(css)) throw new Refusal(`${JSON.stringify(css)} is not a CSS selector`);
  const [selected, fits] = [new Set(), matcher(css.trim())];
  walk(root, (el) => fits(el) && selected.add(el));
  return selected;
}

// byText returns the innermost elements that show a text most closely.
function byText(root, wanted) {
  const found = new Set();
  const bare = (s) => s.toLowerCase().replace(/[\s\u200b\u00ad]+/g, "");
  const needle = bare(wanted);
  // It returns an element's characters, which are cheap to get and rule most elements out.
  const visit = (el) => {
    if (opaque.has(el.localName) && roleOf(el) !== "listbox") return { raw: "", best: 0 };
    let raw = "";
    let best = 0;
    const style = getComputedStyle(el);
    if (isFolded(el, style)) return { raw, best };
    for (const child of childrenOf(el)) {
      if (child.nodeType === Node.TEXT_NODE) raw += bare(child.data);
      else if (child.nodeType === Node.ELEMENT_NODE) {
        const inner = visit(child);
        raw += inner.raw;
        best = Math.max(best, inner.best);
      }
    }
    let own = 0;
    if (isPushButton(el)) own = closeness(nameOf(el), wanted);
    else if (best < 3 && (best === 0 || raw.length <= needle.length + 2) && raw.includes(needle)) {
      own = closeness(squeeze(textOf(el, { limit: maxPageText })), wanted);
    }
    if (own > best) found.add(el);
    return { raw, best: Math.max(own, best) };
  };
  visit(root);
  return found;
}

const hasRole = (role, wanted) => role === wanted || (wanted === "textbox" && role === "searchbox") || (wanted === "image" && role === "img");

// find returns the elements that fit a target best, and the frames that may hold more.
// With evidence, a match comes with each text that was compared, and what was wanted of it.
api.find = (target, scope, { hiddenFiles, evidence }) => {
  const root = scope ? element(scope) : document.documentElement;
  const result = { closeness: 0, matches: [], hidden: 0, folded: false, frames: [] };
  if (!root) return result;
  const selected = target.css && selectAll(root, target.css);
  // With a role or a selector the text may be anywhere in the element, as in a row.
  const texts = target.text && !target.role && !selected && byText(root, squeeze(target.text));
  let matches = [];
  walk(root, (el) => {
    if (isFrame(el) && isVisible(el)) result.frames.push(idOf(el));
    if (selected && !selected.has(el)) return;
    const role = roleOf(el);
    if (target.role && !hasRole(role, target.role)) return;
    let fit = 3;
    const compared = [];
    const weigh = (wanted, read) => {
      if (!wanted || !fit) return;
      compared.push([read(), squeeze(wanted)]);
      fit = Math.min(fit, closeness(...compared.at(-1)));
    };
    if (texts && !texts.has(el)) return;
    weigh(target.text, () => (isPushButton(el) ? nameOf(el) : squeeze(textOf(el, { limit: maxPageText }))));
    weigh(target.placeholder, () => placeholderOf(el));
    weigh(target.label, () => labelOf(el) || guessLabel(el, role));
    weigh(target.name, () => (target.role || selected || controlRoles.has(role) || !el.firstElementChild ? nameOf(el, role) : ""));
    if (fit === 0 || (target.exact && fit < 3)) return;
    if (!isVisible(el) && !isStoodInFor(el) && !(hiddenFiles && el.type === "file")) {
      result.hidden++;
      result.folded ||= el.localName === "option" && isVisible(el.closest("select") ?? el);
    } else if (fit > result.closeness) [result.closeness, matches] = [fit, [{ el, compared }]];
    else if (fit === result.closeness) matches.push({ el, compared });
  });
  const modal = matches.length > 1 && modalIn(document);
  result.matches = matches.slice(0, maxMatches).map(({ el, compared }) => ({
    id: idOf(el),
    control: Boolean(closest(el, isControl)) || el.hasAttribute("onclick") || getComputedStyle(el).cursor === "pointer",
    inert: isInert(el, modal) || Boolean(target.role && closest(el, isUnspoken)),
    compared: evidence ? compared : undefined,
  }));
  return result;
};
