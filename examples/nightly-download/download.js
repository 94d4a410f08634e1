// Signs in to a portal and saves its latest report. It takes the arguments site and
// user, and the secret PORTAL_PASSWORD, which it can type but never read.
if (!args.site || !args.user) throw new Error("pass --arg site=URL and --arg user=NAME");

const sessionId = browser.open({}).id;
const act = (op, target, value) => browser.interact({sessionId, op, target, value});

// With --profile, last night's session may still hold.
const page = browser.navigate({sessionId, url: `${args.site}/reports`});
if (page.url.includes("/signin")) {
  act("fill", {label: "User"}, args.user);
  act("fill", {label: "Password"}, {secret: "PORTAL_PASSWORD"});
  act("click", {role: "button", name: "Sign in"});
  const [alert] = browser.observe({sessionId, css: "[role=alert]"}).elements;
  if (alert) throw new Error(`the portal refused the sign-in: ${alert.name}`);
}

const {downloads} = act("click", {role: "link", name: "Download", nth: 0});
if (!downloads) throw new Error("the link gave no file");
downloads[0];
