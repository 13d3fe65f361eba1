// Newsdesk for a site's pages. It defines <newsdesk-list> and window.newsdesk.
(() => {
  if (customElements.get("newsdesk-list")) return;
  const KEY = "SITE_KEY", STORED = "newsdesk";
  const SEEN_AFTER = 1000, VIEW_AFTER = 1500, TIMEOUT = 8000, RECENT = 10;
  const script = document.currentScript, given = script.dataset;
  const server = new URL(given.server?.replace(/\/?$/, "/") ?? ".", script.src);
  const attempt = (action) => { try { return action(); } catch {} };

  // Plain text needs no preflight, and keepalive lets a request outlive its page, as a beacon.
  async function post(route, body) {
    try {
      const response = await fetch(new URL(`rec/${route}?key=${encodeURIComponent(KEY)}`, server), {
        method: "POST", body: JSON.stringify(body), credentials: "omit", referrerPolicy: "no-referrer",
        ...(route === "events" ? {keepalive: true} : {signal: AbortSignal.timeout(TIMEOUT)}),
      });
      const answer = await response.json();
      if (!response.ok && response.status !== 404) console.warn("Newsdesk:", answer.detail);
      return {...answer, status: response.status};
    } catch {
      return {};
    }
  }

  // The reader. Storage is neither read nor written before consent.
  let consented = false, saved = {}, signed, issuing;
  const token = () => consented ? signed ?? saved.token : undefined;
  const save = () => consented && attempt(() => localStorage.setItem(STORED, JSON.stringify(saved)));

  async function identify() {
    if (consented && !token()) {
      const issued = await (issuing ??= post("readers", {}));
      if (consented && issued.token && !token()) {
        saved = {user: issued.user, token: issued.token};
        save();
      }
    }
  }

  async function consent(granted = true, options = {}) {
    const before = token();
    consented = Boolean(granted);
    signed = options.token ?? given.token;
    if (consented) saved = attempt(() => JSON.parse(localStorage.getItem(STORED))) ?? saved;
    else {
      saved = {};
      issuing = undefined;
      attempt(() => localStorage.removeItem(STORED));
    }
    await identify();
    if (token() === before) return;
    if (token()) sendView();
    for (const box of document.querySelectorAll("newsdesk-list")) if (box.askedAs !== token()) box.load?.();
  }

  function remember(id, list) {
    if (!token()) return;
    // Those of another reader of this browser must not reach a signed-in one.
    const recent = signed ? [] : [...(saved.recent ?? []).filter((each) => each !== id), id].slice(-RECENT);
    saved = {...saved, recent, click: list && {id, list, time: Date.now()}};
    save();
  }

  // The page's own article.
  let article, viewed, viewTimer;
  const pageArticle = () => String(article ?? given.article
    ?? document.querySelector("link[rel=canonical]")?.href ?? location.href.split("#")[0]).match(/^\S{1,1000}$/)?.[0];
  const send = (event) => post("events", {events: [event]});
  const newId = () => `view.${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

  function sendView() {
    const id = pageArticle(), click = token() && saved.click;
    if (!id || id === viewed || document.prerendering || document.readyState === "loading") return;
    viewed = id;
    // Without a reader, the server could not tell a reload from another person.
    const isReturn = !article && performance.getEntriesByType("navigation")[0]?.type.match(/reload|back/);
    const wasClicked = click && click.id === id && Date.now() - click.time < 60000;
    if (token() || !isReturn) send({id: wasClicked ? click.list : newId(), token: token(), clicked: [id]});
    remember(id);
  }

  function view(id) {
    article = id;
    clearTimeout(viewTimer);
    viewTimer = setTimeout(sendView, token() ? 0 : VIEW_AFTER);  // consent may be about to come
  }

  // A card is seen once half of it has been in view for a second.
  const watched = new WeakMap(), inView = new Map(), unsent = new Set();
  const isVisible = (element) => element.checkVisibility?.({opacityProperty: true, visibilityProperty: true}) ?? true;
  const observer = new IntersectionObserver((entries) => {
    for (const {target, intersectionRatio} of entries) {
      if (intersectionRatio >= 0.5) inView.set(target, performance.now());
      else inView.delete(target);
    }
  }, {threshold: 0.5});

  function look(least) {
    for (const [element, since] of inView) {
      if (document.hidden || !isVisible(element)) inView.set(element, performance.now());
      else if (performance.now() - since >= least) {
        watched.get(element)();
        inView.delete(element);
        observer.unobserve(element);
      }
    }
  }
  const flush = () => unsent.forEach((report) => report());

  // Returns the server's answer with `track`, or one without items if it failed.
  async function list(kind = "recommend", {anonymous, ...options} = {}) {
    await identify();
    const as = token(), page = pageArticle();
    const ask = (route, more) => post(route, {placement: kind, ...more, ...options});
    const reader = as && !anonymous ? {token: as, history: signed ? undefined : saved.recent} : {};
    if (page) options.blocked = [...options.blocked ?? [], page];
    let answer = kind === "similar" && !(options.article ??= page) ? {status: 404} : await ask(kind, reader);
    if (kind === "similar" && answer.status === 404) {  // it may be too new for the server
      delete options.article;
      answer = await ask("recommend", reader);
    }
    if (answer.status === 403 && reader.token) {  // the token has expired, or its store is gone
      if (token() === as) {
        if (!signed) attempt(() => localStorage.removeItem(STORED));
        consented = false;
        saved = {};
      }
      return list(kind, options);
    }
    const shown = new Set();

    function report(more) {
      const own = as === token() ? as : undefined;  // consent may have been withdrawn
      unsent.delete(report);
      const history = !own && page && kind === "similar" ? [options.article ?? page] : undefined;
      send({id: answer.id, token: own, context: options.context, shown: [...shown], history, ...more});
      return own;
    }

    function track(element, {id}) {
      watched.set(element, () => {
        shown.add(id);
        unsent.add(report);
      });
      observer.observe(element);
      const onClick = (event) => {
        const link = event.target.closest("a");
        if (event.button > 1 || (!link && element.querySelector("a"))) return;
        look(0);  // the click was a choice among all that is in view
        shown.add(id);
        remember(id, report({clicked: [id]}) && answer.id);
      };
      element.addEventListener("click", onClick);
      element.addEventListener("auxclick", onClick);
    }
    return {items: [], ...answer, track};
  }

  // Cards. Text only ever enters the page as text nodes.
  function make(tag, name, properties, ...children) {
    const element = Object.assign(document.createElement(tag), {className: `newsdesk-${name}`}, properties);
    element.append(...children.filter(Boolean));
    return element;
  }

  function safe(link) {
    const url = link && attempt(() => new URL(link, location.href));
    return /^https?:$/.test(url?.protocol) ? url.href : undefined;
  }

  function card(item, withAbstract) {
    const href = safe(item.url), src = safe(item.image), text = (name, value) => value && make("span", name, {}, value);
    const image = src && make("img", "image", {alt: "", loading: "lazy", src, onerror: () => image.remove()});
    const link = make(href ? "a" : "span", "link", href && {href}, image, text("title", item.title));
    return make("li", "card", {}, link, text("topic", item.topic), withAbstract && text("abstract", item.abstract));
  }

  customElements.define("newsdesk-list", class extends HTMLElement {
    connectedCallback() {
      // The rest of the page, and its consent, may still be on their way.
      const start = () => setTimeout(() => this.round || this.load());
      if (document.readyState === "loading") addEventListener("DOMContentLoaded", start);
      else start();
    }

    options() {
      const options = {anonymous: this.hasAttribute("anonymous")};
      for (const {name, value} of this.attributes) {
        if (/^(placement|article)$/.test(name)) options[name] = value;
        else if (/^(k|hours|per-topic|max-age-hours|where|context)$/.test(name)) {
          options[name.replaceAll("-", "_")] = attempt(() => JSON.parse(value)) ?? value;
        } else if (/^(exclude-)?topics$/.test(name)) options[name.replace("-", "_")] = value.split(/\s*,\s*/);
      }
      return options;
    }

    async load(after) {
      const round = this.round = {};
      await identify();
      this.askedAs = token();
      const answer = await list(this.getAttribute("kind") ?? undefined, {...this.options(), after});
      if (round !== this.round) return;
      const cards = answer.items.map((item) => {
        const element = card(item, this.hasAttribute("abstracts"));
        answer.track(element, item);
        return element;
      });
      if (after) this.cards.append(...cards);
      else if (cards.length) this.replaceChildren(this.cards = make("ol", "list", {role: "list"}, ...cards));
      if (after) cards[0]?.querySelector("a")?.focus();
      if (answer.id) this.more?.remove();
      if (answer.next && this.hasAttribute("more")) {
        const onclick = () => this.load(answer.next);
        this.append(this.more = make("button", "more", {type: "button", onclick}, this.getAttribute("more") || "More"));
      }
      this.dispatchEvent(new CustomEvent("newsdesk", {bubbles: true, detail: answer}));
    }
  });

  // :where() has no weight, so any rule of the site's own wins.
  if (given.styles !== "off") attempt(() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`
      :where(newsdesk-list, .newsdesk-link, .newsdesk-title, .newsdesk-topic, .newsdesk-abstract) { display: block }
      :where(.newsdesk-list) { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(12rem, 100%), 1fr));
        gap: 1.25rem; margin: 0; padding: 0; list-style: none; overflow-wrap: anywhere }
      :where(.newsdesk-link) { color: inherit; text-decoration: none }
      :where(a.newsdesk-link:hover) { text-decoration: underline }
      :where(.newsdesk-image) { display: block; width: 100%; aspect-ratio: 16 / 9; object-fit: cover; margin-bottom: .5em }
      :where(.newsdesk-title) { font-weight: 600; line-height: 1.3 }
      :where(.newsdesk-topic, .newsdesk-abstract) { margin-top: .25em; font-size: .85em }
      :where(.newsdesk-more) { margin-top: 1.25rem }`);
    document.adoptedStyleSheets.push(sheet);
  });

  setInterval(() => { look(SEEN_AFTER); flush(); }, 500);
  const leave = () => { sendView(); flush(); };
  addEventListener("pagehide", leave);
  document.addEventListener("visibilitychange", () => document.hidden && leave());
  for (const name of ["DOMContentLoaded", "prerenderingchange"]) document.addEventListener(name, () => view(article));

  // Until this script has loaded, window.newsdesk is a list of functions that wait for it.
  const waiting = Array.isArray(window.newsdesk) ? window.newsdesk : [];
  const newsdesk = window.newsdesk = {
    consent, list, view,
    dismiss: (id) => token() && send({id: newId(), token: token(), dismissed: [id]}),
    user: () => consented && !signed ? saved.user : undefined,
    push: (action) => action(newsdesk),
  };
  if ("consent" in given && given.consent !== "false") consent();
  view();
  for (const action of waiting) queueMicrotask(() => action(newsdesk));
})();
