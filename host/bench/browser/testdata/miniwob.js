// Plays MiniWoB++ tasks from what their pages show. With no arguments it lists the tasks.

let sessionId;
const act = (op, target, more) => browser.interact({sessionId, op, target, ...more});
const click = (target, more) => act("click", target, more);
const fill = (target, value) => act("fill", target, {value});
const press = (value, more) => act("press", undefined, {value, ...more});
const look = (query) => browser.observe({sessionId, ...query});
const textOf = (css) => look({target: {css}, limit: 0}).text;
const all = (css) => look({css, detail: true, maxText: 0}).elements;
const offered = (css = "#area") => look({target: {css}, maxText: 0}).elements;
const ref = (element) => ({ref: element.ref});
const button = (name) => ({role: "button", name, exact: true});
const submit = () => click(button("Submit"));
const textbox = {role: "textbox"};

const quoted = (query) => [...query.matchAll(/"([^"]*)"/g)].map((match) => match[1]);
const number = (text) => Number(text.match(/-?\d+/)[0]);
const listed = (query) => query.match(/^Select (.*?) (?:and click|from the)/)[1].split(", ").filter((name) => name !== "nothing");
const centre = ({box}) => ({x: box.x + box.width / 2, y: box.y + box.height / 2});
const rows = (css) => Object.fromEntries(textOf(css).split("\n").map((row) => row.split(/\t| \| /)));
const months = ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"];

function pickDate(field, query) {
  const [month, day] = query.match(/\d+\/\d+\/\d+/)[0].split("/").map(Number);
  click(field);
  const ahead = month - 1 - months.indexOf(textOf(".ui-datepicker-month"));
  for (let i = 0; i < Math.abs(ahead); i++) click({css: ahead < 0 ? ".ui-datepicker-prev" : ".ui-datepicker-next"});
  click({role: "link", name: String(day), exact: true});
  act("wait", {css: "#ui-datepicker-div"}, {state: "hidden"});
}

// findLink opens one panel after another, until the link is on show.
function findLink(query) {
  const [name] = quoted(query);
  const link = () => all(".alink").find((element) => element.name === name);
  for (const tab of offered().filter((element) => element.role === "tab")) {
    if (link()) break;
    click(ref(tab));
    if (tab.expanded !== undefined) act("wait", {css: ".ui-accordion-content-active, .ui-tabs-panel[aria-hidden=false]"});
  }
  click(ref(link()));
}

// moveItem drops a list's item a little past the middle of the place that it is to have.
function moveItem(from, to) {
  const items = all("#sortable li"), start = centre(items[from]), end = centre(items[to]), past = 4 * Math.sign(to - from);
  act("drag", ref(items[from]), {value: {x: end.x - start.x, y: end.y - start.y + past}});
}

function slide(handle, shown, wanted) {
  click(handle);
  const steps = wanted - number(textOf(shown));
  if (steps) press(steps > 0 ? "ArrowRight" : "ArrowLeft", {count: Math.abs(steps)});
}

const tasks = {
  "click-button": (query) => click({...button(quoted(query)[0]), nth: 0}),
  "click-link": (query) => click(ref(offered().find((element) => element.name === quoted(query)[0]))),
  "click-dialog-2": (query) => click(button(quoted(query)[0].replace(/^x$/, "Close"))),
  "click-checkboxes-large"(query) {
    for (const label of listed(query)) act("check", {label, exact: true});
    submit();
  },
  "click-option"(query) {
    act("check", {role: "radio", name: listed(query)[0], exact: true});
    submit();
  },
  "choose-list"(query) {
    act("select", {role: "combobox"}, {value: listed(query)[0]});
    submit();
  },
  "click-scroll-list"(query) {
    act("select", {role: "listbox"}, {value: listed(query)});
    submit();
  },
  "click-shades"(query) {
    const channel = ["red", "green", "blue"].indexOf(query.match(/red|green|blue/)[0]);
    for (const patch of all("#area span")) {
      const rgb = patch.background.match(/\d+/g).map(Number);
      if (rgb[channel] === Math.max(...rgb)) click(ref(patch));
    }
    submit();
  },
  "grid-coordinate"(query) {
    const [x, y] = query.match(/-?\d/g).map(Number);
    click({css: "svg"}, {position: {x: 75 + 30 * x, y: 75 - 30 * y}});
  },

  "login-user"(query) {
    const [user, password] = quoted(query);
    fill({label: "Username"}, user);
    fill({label: "Password"}, password);
    click(button("Login"));
  },
  "enter-password"(query) {
    for (const label of ["Password", "Verify password"]) fill({label}, quoted(query)[0]);
    submit();
  },
  "copy-paste"() {
    click({css: "textarea"});
    press("Control+a");
    press("Control+c");
    click({css: "#answer-input"});
    press("Control+v");
    submit();
  },
  "scroll-text"() {
    fill({css: "#answer-input"}, all("textarea")[0].value.trim().split(/\s+/).pop().replace(/\W/g, ""));
    submit();
  },
  "scroll-text-2"(query) {
    act("scroll", {css: "textarea"}, {value: query.match(/top|bottom/)[0]});
    submit();
  },
  "highlight-text"() {
    click({css: "#randomText"}, {count: 3, position: {x: 5, y: 5}});
    submit();
  },
  "guess-number"() {
    for (let low = 0, high = 9; low <= high; ) {
      const guess = (low + high) >> 1;
      fill({role: "spinbutton"}, String(guess));
      submit();
      const hint = textOf("#feedback");
      if (hint.includes("lower")) high = guess - 1;
      else if (hint.includes("higher")) low = guess + 1;
      else break;
    }
  },
  terminal(query) {
    const type = (line) => {
      act("type", undefined, {value: line});
      press("Enter");
    };
    click({css: "#terminal"});
    type("ls");
    const extension = query.match(/extension (\.\S+)/)?.[1];
    type("rm " + all(".output").pop().name.split(/\s+/).find((name) => (extension ? name.endsWith(extension) : !name.includes("."))));
  },

  "enter-date"(query) {
    fill({css: "input"}, query.replace(/.*?(\d+)\/(\d+)\/(\d+).*/, "$3-$1-$2"));
    submit();
  },
  "enter-time"(query) {
    const [, hour, minute, half] = query.match(/(\d+):(\d+)\s(AM|PM)/);
    fill({css: "input"}, `${String((hour % 12) + (half === "PM" ? 12 : 0)).padStart(2, "0")}:${minute}`);
    submit();
  },
  "choose-date"(query) {
    pickDate(textbox, query);
    submit();
  },
  "use-autocomplete"(query) {
    const [start, end = ""] = quoted(query);
    fill({label: "Tags"}, start);
    act("wait", {css: ".ui-menu-item"});
    click(ref(all(".ui-menu-item").find(({name}) => name.startsWith(start) && name.endsWith(end))));
    submit();
  },
  "book-flight"(query) {
    const [, best, from, to] = query.match(/the (\w+) one-way flight from: (.*) to: (.*) on /);
    for (const [placeholder, place] of [["From:", from], ["To:", to]]) {
      fill({placeholder}, place);
      click({css: ".ui-menu-item", text: /^[A-Z]{3}$/.test(place) ? `(${place})` : place, nth: 0});
    }
    pickDate({css: "#datepicker"}, query);
    click(button("Search"));
    const minutes = (text) => text.match(/\d+/g).reduce((hours, rest) => 60 * hours + Number(rest));
    const costs = best === "cheapest" ? all(".flight-price").map(({name}) => number(name)) : all(".time-duration").map(({name}) => minutes(name));
    click({role: "button", name: "Book flight", nth: costs.indexOf(Math.min(...costs))});
  },
  "use-slider"(query) {
    slide({css: ".ui-slider-handle"}, "#val", number(query));
    submit();
  },
  "use-slider-2"(query) {
    for (const [i, wanted] of JSON.parse(query.match(/\[.*\]/)[0]).entries()) slide({css: ".ui-slider-handle", nth: i}, `#val-${i + 1}`, wanted);
    submit();
  },
  "use-spinner"(query) {
    for (let i = 0; i < Math.abs(number(query)); i++) click({css: number(query) > 0 ? ".ui-spinner-up" : ".ui-spinner-down"});
    submit();
  },

  "click-menu"(query) {
    const path = query.replace("Select ", "").split(">");
    for (const [i, name] of path.entries()) act(i < path.length - 1 ? "hover" : "click", {role: "menuitem", name, exact: true});
  },
  "click-menu-2"(query) {
    const name = quoted(query)[1], icon = name ? undefined : all("#query .ui-icon")[0].attributes.class.split(" ").pop();
    const item = name ? {role: "menuitem", name} : {css: `#menu .${icon}`};
    click(button("Menu"));
    if (/prev|stop|play|next|seek/i.test(name ?? icon)) act("hover", {role: "menuitem", name: "Playback"});
    click({...item, exact: true});
  },
  "click-tab-2-hard": findLink,
  "click-collapsible-2": findLink,
  "navigate-tree"(query) {
    const entry = () => all("#tree span").find(({name}) => name === quoted(query)[0]);
    while (!entry()) click({css: ".expandable-hitarea", nth: 0});
    click(ref(entry()));
  },
  "read-table"(query) {
    fill(textbox, rows("table")[query.match(/value of (.*) into/)[1]]);
    submit();
  },
  "read-table-2"() {
    const table = rows("table");
    for (const field of offered("#form").filter(({role}) => role === "textbox")) fill(ref(field), table[field.name.replace(/:$/, "")]);
    submit();
  },
  "search-engine"(query) {
    const place = number(query.match(/the (\d+)\w+ search/)[1]) - 1;
    fill(textbox, quoted(query)[0]);
    click(button("Search"));
    if (place >= 3) click({role: "link", name: String(Math.floor(place / 3) + 1), exact: true});
    click({css: ".search-title", nth: place % 3});
  },
  "social-media"(query) {
    const [action] = quoted(query), user = query.match(/@[^,]+/)[0];
    const within = {css: ".media", nth: all(".username").findIndex(({name}) => name === user)};
    const icon = {css: ["Reply", "Retweet", "Like"].includes(action) ? "." + action.toLowerCase() : ".more", within};
    click(icon);
    if (icon.css === ".more") click({css: "li", text: action, within});
  },

  "drag-box"() {
    act("drag", {css: "#draggableSmall"}, {value: {css: "#draggableLarge"}});
    submit();
  },
  "drag-items"(query) {
    const names = textOf("#sortable").split("\n"), [, name, where] = query.match(/^Drag (.*?) ((?:to|up|down) .*)/), from = names.indexOf(name);
    const named = {"to the top.": 0, "to the bottom.": names.length - 1, "up by one position.": from - 1, "down by one position.": from + 1};
    moveItem(from, named[where] ?? number(where) - 1);
  },
  "drag-sort-numbers"() {
    const numbers = () => textOf("#sortable").split("\n").map(Number);
    numbers().sort((a, b) => a - b).forEach((wanted, to) => {
      const from = numbers().indexOf(wanted, to);
      if (from !== to) moveItem(from, to);
    });
    submit();
  },
  "drag-shapes"(query) {
    const tag = {rectangles: "rect", circles: "circle", triangles: "polygon"}[query.match(/rectangles|circles|triangles/)[0]];
    const {box} = all("#shape-container")[0];
    for (const [i, shape] of all(`${tag}:not(#shape-container)`).entries()) {
      act("drag", ref(shape), {toPosition: {x: box.x + 14 + 17 * i, y: box.y + box.height / 2}});
    }
    submit();
  },
  "resize-textarea"(query) {
    act("drag", {css: ".ui-resizable-se"}, {value: {[query.includes("width") ? "x" : "y"]: query.includes("larger") ? 20 : -20}});
    submit();
  },
  "draw-line"(query) {
    const {x, y} = centre(all("circle")[0]), reach = query.includes("horizontal") ? {x: 25, y: 0} : {x: 0, y: 25};
    act("drag", undefined, {position: {x: x - reach.x, y: y - reach.y}, toPosition: {x: x + reach.x, y: y + reach.y}});
    submit();
  },
};

// play returns what it was asked and how it ended, for when the page gives no reward.
function play(seed) {
  browser.navigate({sessionId, url: `${args.site}/miniwob/${args.task}.html?seed=${seed}`});
  click({text: "START"});
  const query = textOf("#query").replace(/\s+/g, " ");
  try {
    tasks[args.task](query);
    act("wait", {text: "START"});
    return query;
  } catch (error) {
    return `${query}\n${error}\n${JSON.stringify(look())}`;
  }
}

if (args.task) sessionId = browser.open({}).id;
args.task ? Array.from({length: Number(args.seeds)}, (_, i) => play(i + 1)) : Object.keys(tasks);
