import { render } from "preact";
import { takeTokenFromAddress } from "./api/client";
import { followLinks } from "./lib/router";
import { applyTheme } from "./lib/theme";
import { App } from "./shell/App";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);
applyTheme();
followLinks();
render(<App />, document.getElementById("app") as HTMLElement);
