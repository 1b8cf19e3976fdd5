// Draws the chart, moves its marker, and reports clicks. vl-convert bundles vegaEmbed in.
const ROOM_STEP = 20; // pixels

function render({ model, el }) {
  let chart, drawn;

  async function update() {
    const spec = model.get("spec");
    if (spec !== drawn) {
      // The new chart is made out of sight, so that the page does not jump.
      const holder = document.createElement("div");
      const next = await vegaEmbed(holder, structuredClone(spec), { renderer: "svg", actions: false });
      next.view.addEventListener("click", (_, item) => {
        if (item?.datum?.pick) model.send(JSON.parse(item.datum.pick));
      });
      chart?.finalize();
      [chart, drawn] = [next, spec];
      el.replaceChildren(holder);
    }
    await chart.view.signal("marker", model.get("marker")).runAsync();
  }

  let updates = Promise.resolve(); // one at a time, or an older chart could come last
  const queueUpdate = () => (updates = updates.then(update).catch(console.error));
  model.on("change:spec", queueUpdate);
  model.on("change:marker", queueUpdate);
  queueUpdate();

  // The kernel draws for the room that there is, as a shrunken chart has unreadable labels.
  const sizes = new ResizeObserver(() => {
    if (!el.clientWidth) return; // another tab is in view
    model.set("room", ROOM_STEP * Math.floor(el.clientWidth / ROOM_STEP));
    model.save_changes();
  });
  sizes.observe(el);
  return () => {
    sizes.disconnect();
    chart?.finalize();
  };
}

export default { render };
