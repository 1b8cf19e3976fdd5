// The browser's side of the review. Users' text is only ever set as text, never as HTML.

const KEYS = { ArrowLeft: "left", ArrowRight: "right", t: "tie", T: "tie", Backspace: "undo" };
const LOOK_MS = 500; // a key that comes sooner after a pair appears was meant for the last one
const FOLD_FROM = 400; // characters
const PREVIEW = 160;

const LAYOUT = `
  <header>
    <strong>Which reply is better?</strong>
    <progress aria-label="Ratings until the next verdict"></progress>
    <span class="count" role="status">Waiting for the kernel…</span>
    <span class="hint">Click here to use the keys</span>
  </header>
  <nav>
    <button data-action="left"><kbd>←</kbd> Left</button>
    <button data-action="tie"><kbd>T</kbd> Tie</button>
    <button data-action="right">Right <kbd>→</kbd></button>
    <button data-action="undo" class="minor"><kbd>⌫</kbd> Undo</button>
    <button data-action="verdict" class="minor">Show the verdict</button>
  </nav>
  <p class="error" role="alert"></p>
  <div class="pair" hidden>
    <div class="conversation"></div>
    <div class="replies">
      <section class="left" aria-label="Left reply"></section>
      <section class="right" aria-label="Right reply"></section>
    </div>
  </div>
  <div class="verdict"></div>`;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function folded(label, preview, ...content) {
  const heading = [element("span", "role", label), element("span", "preview", preview)];
  return element("details", "", element("summary", "", ...heading), ...content);
}

function message({ role, content }, mayFold) {
  const text = element("div", "text", content);
  if (mayFold && content.length > FOLD_FROM) return folded(role, content.slice(0, PREVIEW), text);
  return element("div", "message", element("span", "role", role), text);
}

// The user's last message and the very last one are open. Each run of others takes one line.
function conversation(messages) {
  const isUsers = ({ role }) => role === "user";
  const begins = Math.max(0, messages.findIndex(isUsers));
  const asked = Math.max(0, messages.findLastIndex(isUsers));
  const brief = (run) => run.map((each) => message(each, true));
  const together = (run) =>
    run.length > 2 ? [folded("…", `${run.length} more messages`, ...brief(run))] : brief(run);
  const whole = (run) => run.map((each) => message(each, false));
  const since = messages.slice(asked + 1);
  return [
    ...brief(messages.slice(0, begins)),
    ...together(messages.slice(begins, asked)),
    ...whole(messages.slice(asked, asked + 1)),
    ...together(since.slice(0, -1)),
    ...whole(since.slice(-1)),
  ];
}

function render({ model, el }) {
  const root = element("div", "rl-review mathjax_ignore tex2jax_ignore");
  root.tabIndex = 0;
  root.innerHTML = LAYOUT;
  el.append(root);
  const part = (selector) => root.querySelector(selector);
  let turn = null;
  let timer;

  // Answers are taken only while a pair has been in view for a moment, and has none yet.
  function setReady(isReady) {
    clearTimeout(timer);
    root.classList.toggle("ready", isReady);
  }

  function show({ pair, rated, goal, total }) {
    Object.assign(part("progress"), { max: goal, value: rated });
    part(".count").textContent = pair
      ? `${rated} of ${total} rated. The verdict is updated at ${goal}.`
      : `All ${total} rated.`;
    part(".error").textContent = "";
    part(".pair").hidden = !pair;
    for (const action of ["left", "tie", "right"]) part(`[data-action=${action}]`).disabled = !pair;
    part(".conversation").replaceChildren(...conversation(pair?.conversation ?? []));
    for (const side of ["left", "right"]) {
      part(`.${side}`).replaceChildren(element("div", "text", pair?.[side] ?? ""));
    }
    setReady(false);
    timer = setTimeout(setReady, LOOK_MS, true);
  }

  function receive(news) {
    if (news.error) {
      part(".error").textContent = news.error;
      setReady(true);
    } else if (news.verdict) {
      part(".verdict").innerHTML = news.verdict; // which the kernel has escaped
    } else {
      turn = news.turn;
      show(news);
    }
  }

  function act(action) {
    if (action === "verdict") part(".verdict").scrollIntoView({ block: "center" });
    else if (root.classList.contains("ready")) setReady(false);
    else return;
    model.send({ action, turn });
  }

  function onKey(event) {
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    const movesOn = ["Tab", "Escape"].includes(event.key) || (event.shiftKey && event.key === "Enter");
    if (isModified || movesOn || !event.composedPath().includes(root)) return;
    event.stopPropagation(); // to JupyterLab, a stray X would mean "cut this cell"
    if (!(event.key in KEYS)) return;
    event.preventDefault();
    if (!event.repeat) act(KEYS[event.key]);
  }

  part("nav").addEventListener("click", (event) => {
    root.focus({ preventScroll: true }); // so that a held Enter does not click again
    const button = event.target.closest("button");
    if (button) act(button.dataset.action);
  });
  // JupyterLab listens on the document, and only the window hears a key before that.
  window.addEventListener("keydown", onKey, true);
  model.on("msg:custom", receive);
  model.send({ action: "show" });
  return () => {
    window.removeEventListener("keydown", onKey, true);
    model.off("msg:custom", receive);
  };
}

export default { render };
