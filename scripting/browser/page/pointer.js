// Where to point so that an element is hit.

function elementAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  while (hit && shadowOf(hit)) {
    // Over slotted text, the first answer is the host itself.
    const inner = shadowOf(hit).elementsFromPoint(x, y).find((el) => el !== hit && contains(hit, el));
    if (!inner) break;
    hit = inner;
  }
  return hit;
}

function hits(el, x, y) {
  const hit = elementAt(x, y);
  if (!hit) return false;
  if (contains(el, hit) || [...(el.labels ?? [])].some((label) => contains(label, hit))) return true;
  return getComputedStyle(el).pointerEvents === "none" && hit === closest(el, (at) => getComputedStyle(at).pointerEvents !== "none") && hit !== document.body;
}

// The middle first; the rest is for what is partly covered, or not a rectangle.
const spots = [0.5, 0.3, 0.7, 0.1, 0.9].flatMap((x, _, all) => all.map((y) => [x, y]));

function* pointsOf(el, position) {
  const whole = el.getBoundingClientRect();
  if (position) return yield { x: whole.x + (position.x ?? 0), y: whole.y + (position.y ?? 0) };
  for (const box of [...el.getClientRects(), contentBox(el)].slice(0, 8)) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [right, bottom] = [Math.min(box.right, innerWidth), Math.min(box.bottom, innerHeight)];
    if (right < left || bottom < top || (box.width === 0 && box.height === 0)) continue;
    for (const [x, y] of spots) yield { x: left + (right - left) * x, y: top + (bottom - top) * y };
  }
}

function isMoving(el) {
  return document.getAnimations().some(({ playState, effect }) => {
    if (playState !== "running" || effect.pseudoElement || effect.getComputedTiming().endTime === Infinity || !contains(effect.target, el)) return false;
    return effect.getKeyframes().some((frame) => Object.keys(frame).some((key) => /transform|translate|scale|left|top|right|bottom|margin|width|height/i.test(key) && !/color|radius/i.test(key)));
  });
}

function obstacle(x, y) {
  const hit = elementAt(x, y);
  return new Refusal(hit ? `it is covered by ${hintOf(hit)}` : "it is outside the window", true);
}

// aim scrolls to an element if it must, and returns a point that hits it.
api.aim = (id, { position, enabled, scroll, covered }) => {
  let el = element(id);
  if (enabled && isDisabled(el)) throw new Refusal("it is disabled", true);
  if (isStoodInFor(el) && (!isVisible(el) || el.offsetWidth < 4 || el.getBoundingClientRect().right < 0)) el = [...el.labels].find(isVisible);
  if (!isVisible(el)) throw new Refusal("it is not visible", true);
  if (isMoving(el)) throw new Refusal("it is still moving", true);
  const inView = ({ x, y }) => x >= 0 && y >= 0 && x < innerWidth && y < innerHeight;
  for (const block of [...(scroll ? [] : [null]), "center", "end", "start"]) {
    if (block) el.scrollIntoView({ block, inline: "center", behavior: "instant" });
    const point = pointsOf(el, position).find((p) => hits(el, p.x, p.y)) ?? (covered && pointsOf(el, position).find(inView));
    if (point) return { ...point, id: idOf(el) };
  }
  const { x, y } = pointsOf(el, position).next().value ?? { x: -1, y: -1 };
  throw obstacle(x, y);
};

// frameView returns where a frame's content starts in this page, and its scale.
api.frameView = (id) => {
  const el = element(id);
  const [box, style] = [el.getBoundingClientRect(), getComputedStyle(el)];
  const scale = box.width / el.offsetWidth || 1;
  return {
    x: box.x + (el.clientLeft + parseFloat(style.paddingLeft)) * scale,
    y: box.y + (el.clientTop + parseFloat(style.paddingTop)) * scale,
    scale,
  };
};

// through turns a point in a frame into one in this page.
api.through = (id, point) => {
  const view = api.frameView(id);
  const [x, y] = [view.x + point.x * view.scale, view.y + point.y * view.scale];
  if (elementAt(x, y) !== element(id)) throw obstacle(x, y);
  return { x, y };
};

let watch;

// reaches reports whether an event is for an element, or for what stands in for it. What is
// at its point counts only if the event went there too, since hovering may have moved things.
function reaches(e, el) {
  const path = e.composedPath();
  if (path.includes(el)) return true;
  return hits(el, e.clientX, e.clientY) && (path.includes(elementAt(e.clientX, e.clientY)) || Boolean(shadowOf(path[0])));
}

// guard watches the next press. If something else has come under the pointer by
// then, the page does not get it.
api.guard = (id) => {
  api.unguard();
  const el = element(id);
  const seen = { stop: new AbortController() };
  watch = seen;
  const on = (type, listener) => addEventListener(type, (e) => e.isTrusted && listener(e), { capture: true, signal: seen.stop.signal });
  on("pointermove", () => (seen.arrived = true));
  on("dragstart", (e) => (seen.drag = e));
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "auxclick", "dblclick", "contextmenu"]) {
    on(type, (e) => {
      seen.missed ??= !reaches(e, el);
      if (!seen.missed) return;
      e.preventDefault();
      e.stopImmediatePropagation();
    });
  }
};

api.guarded = () => ({ arrived: watch?.arrived, missed: watch?.missed, dragging: watch?.drag && !watch.drag.defaultPrevented });

api.unguard = () => {
  watch?.stop.abort();
  return api.guarded();
};

// scroll moves the nearest thing around an element that can, or the page. If nothing moves, it returns the distance.
api.scroll = (id, { x, y, unit }) => {
  const page = document.scrollingElement ?? document.documentElement;
  const can = (el) => el !== page && scrolls(el, getComputedStyle(el));
  const pageScrolls = page.scrollHeight > innerHeight + 1 || page.scrollWidth > innerWidth + 1;
  const start = id ? element(id) : pageScrolls ? null : elementAt(innerWidth / 2, innerHeight / 2);
  const el = closest(start, can) ?? page;
  const [width, height] = { pixel: [1, 1], page: [el.clientWidth * 0.9, el.clientHeight * 0.9], all: [el.scrollWidth, el.scrollHeight] }[unit];
  const before = [el.scrollLeft, el.scrollTop].join();
  if (x || y) el.scrollBy({ left: x * width, top: y * height, behavior: "instant" });
  else start?.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  return {
    scroll: { x: Math.round(el.scrollLeft), y: Math.round(el.scrollTop), maxX: el.scrollWidth - el.clientWidth, maxY: el.scrollHeight - el.clientHeight },
    unused: (x || y) && before === [el.scrollLeft, el.scrollTop].join() ? { x: x * width, y: y * height } : undefined,
  };
};

api.box = (id) => {
  const el = element(id);
  el.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const { x, y, width, height } = el.getBoundingClientRect();
  return { x, y, width, height };
};

api.view = () => {
  const page = document.scrollingElement ?? document.documentElement;
  return {
    window: { x: scrollX, y: scrollY, width: innerWidth, height: innerHeight },
    page: { width: Math.max(page?.scrollWidth ?? 0, innerWidth), height: Math.max(page?.scrollHeight ?? 0, innerHeight) },
    density: devicePixelRatio,
  };
};
