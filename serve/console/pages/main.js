// Chooses the view by the address, and asks for the key when the server wants one.
import articles from "./articles.js";
import keywords from "./keywords.js";
import models from "./models.js";
import overview from "./overview.js";
import preview from "./preview.js";
import rules from "./rules.js";
import {call, make} from "./ui.js";

const VIEWS = {overview, articles, preview, rules, models, keywords};
const [nav, main, footer, login, generated] = ["nav", "main", "footer", "#login", "#generated"].map((each) => document.querySelector(each));
const served = {};

function show() {
  const names = Object.keys(VIEWS).filter((name) => served.rec || name === "keywords");
  const current = names.find((name) => `#${name}` === location.hash) ?? names[0];
  if (nav.children.length !== names.length) {
    nav.replaceChildren(...names.map((name) => make("a", {href: `#${name}`}, name[0].toUpperCase() + name.slice(1))));
  }
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  main.replaceChildren(...VIEWS[current](served));
}

async function start() {
  // Only a 404 means that an application is not served. After any other failure, its views say what is wrong.
  await Promise.all(["rec", "keywords"].map(async (kind) => {
    served[kind] = await call(`${kind}/health`).then(() => true, (error) => error.status !== 404);
  }));
  const link = (kind, name) => served[kind] && make("a", {href: `${kind}/docs`}, `API reference: ${name}`);
  footer.replaceChildren(...[link("rec", "recommendations"), link("keywords", "keywords")].filter(Boolean));
  show();
  if (served.rec) call("rec/stats/overview").then((state) => { generated.hidden = !state.generated; }, () => {});
}

addEventListener("hashchange", show);
addEventListener("retry", () => main.querySelectorAll("section").forEach((section) => section.refresh?.()));
addEventListener("locked", () => {
  login.querySelector("p").textContent = sessionStorage.apiKey ? "That key is wrong." : "It is kept until you close this tab.";
  if (!login.hidden) return;
  login.hidden = false;
  main.hidden = true;
  login.key.focus();
});
login.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.apiKey = login.key.value.trim();
  login.hidden = true;
  main.hidden = false;
  start();
};
start();
