// A slider whose moves are messages. The kernel answers each one when it has dealt with it.
function render({ model, el }) {
  el.className = "rl-slider";
  el.innerHTML = 'Cheaper <input type="range" aria-label="Cost"> Pricier';
  const input = el.querySelector("input");
  let unanswered = 0;
  let isHeld = false;
  let lastSent;

  function send() {
    if (input.value === lastSent) return;
    lastSent = input.value;
    unanswered += 1;
    model.send(Number(input.value));
  }

  function show() {
    if (unanswered || isHeld) return; // the hand is ahead of the kernel
    input.max = model.get("count") - 1;
    input.disabled = model.get("count") < 2;
    input.value = model.get("position");
    lastSent = input.value;
  }

  // During a drag, moves go only as fast as the kernel answers. The last one always goes.
  input.oninput = () => unanswered || send();
  input.onchange = send;
  input.onkeydown = (event) => {
    if (event.key.startsWith("Arrow")) event.stopPropagation(); // or JupyterLab takes the key
  };
  input.onpointerdown = () => (isHeld = true);
  input.onpointerup = input.onpointercancel = () => {
    isHeld = false;
    send();
    show();
  };
  model.on("msg:custom", () => {
    unanswered = Math.max(unanswered - 1, 0);
    if (isHeld) send();
    show();
  });
  model.on("change:count", show);
  model.on("change:position", show);
  show();
}

export default { render };
