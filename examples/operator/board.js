// Read the timetable.
const sessionId = browser.open({}).id;
browser.navigate({sessionId, url: "http://127.0.0.1:8741/"});
browser.interact({sessionId, op: "click", target: {role: "link", name: "Timetable"}});
browser.interact({sessionId, op: "select", target: {label: "Day"}, value: "Sunday"});
const sailings = browser.observe({sessionId, css: "tbody tr"}).elements.map((row) => row.name);
sailings;

// Write a page, and serve it. What came from the site is escaped, since it is not ours.
const {id} = sandbox.create({});
const items = sailings.map((text) => `<li>${text.replace(/[&<]/g, (c) => `&#${c.charCodeAt(0)};`)}</li>`);
sandbox.writeFile({id, path: "board/index.html", content: `<!doctype html><meta charset="utf-8"><title>Departures</title><h1>Sunday's ferries</h1><ul>${items.join("")}</ul>`});
const {url} = sandbox.startService({id, name: "board", command: "python3 -m http.server $PORT -d board", port: 8000});
url;

// Check it in the browser.
browser.navigate({sessionId, url});
browser.screenshot({sessionId});
({url, shows: browser.observe({sessionId}).text});
