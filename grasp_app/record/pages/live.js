// Asks the robot's program for its state several times a second, and shows it.
const element = id => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
const say = (id, text) => { if (element(id).textContent !== text) element(id).textContent = text; };
const rest = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));
const view = new SceneView(element("scene"));
let wantsStop = false;

async function ask(path, order) {
  const post = order && { method: "POST", body: JSON.stringify(order) };
  const reply = await fetch(path, { ...post, signal: AbortSignal.timeout(8000) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

async function sendStop() {
  await ask("stop", {});
  wantsStop = false;
}

element("stop").onclick = () => {
  wantsStop = true;  // If this request is lost, `follow` sends it again.
  sendStop().catch(() => {});
};
document.addEventListener("keydown", ({ key }) => key === "Escape" && element("stop").click());

// Calls `show` with each state, until that gives true. A failed request is tried again.
async function follow(show) {
  for (let revision = 0, failures = 0, last = ""; ; await rest(failures ? 500 : 100)) {
    try {
      if (wantsStop) await sendStop();
      const now = await (await ask(`now?since=${revision}`)).json();
      if (now.has_begun) {
        revision = now.revision;
        view.learn(now);
        Object.assign(view, { focus: now.focus, frames: now.frames, layers: { ...view.layers, ...now.layers } });
        if (last !== (last = JSON.stringify(now.frames)) || Object.keys(now.layers).length) view.redraw();
        showCameras(now);
        element("notes").replaceChildren(...now.notes.reverse().map(([time, text]) =>
          make("li", {}, make("span", { className: "quiet" }, `${time.toFixed(1)} s `), text)));
        say("folder", now.folder ? `This run's files, with report.html, go to ${now.folder}` : "");
      }
      element("lost").hidden = true, failures = 0;
      if (await show(now)) return;
    } catch {
      element("lost").hidden = ++failures < 2;
    }
  }
}

function showCameras({ cameras, time }) {
  for (const [name, taken] of Object.entries(cameras)) {
    let figure = element(`camera-${name}`);
    if (!figure) {
      figure = make("figure", { id: `camera-${name}` }, make("img", { alt: `What the ${name} camera sees` }), make("figcaption"));
      element("cameras")[name === "waist" ? "prepend" : "append"](figure);
    }
    const [image, caption] = figure.children, age = time - taken;
    if (figure.taken !== taken && image.complete) image.src = `cameras/${encodeURIComponent(name)}?at=${figure.taken = taken}`;
    image.onerror = () => { figure.taken = null; };
    caption.textContent = `${name} camera` + (age > 2 ? `, ${age.toFixed(0)} s ago` : "");
  }
}

function showStatus(tone, heading, detail) {
  element("status").className = `verdict status ${tone}`;
  say("heading", heading), say("detail", detail);
}

function showFigures(figures = []) {
  element("figures").replaceChildren(...figures.map(({ name, value, meaning }) =>
    make("div", {}, make("dt", {}, name), make("dd", {}, make("b", {}, value), make("small", {}, meaning)))));
}

async function showRun(now) {
  const { verdict } = now;
  element("stop").disabled = !now.has_begun;
  element("stop").hidden = Boolean(verdict);
  if (!now.has_begun) return showStatus("", "Starting", "A real robot first asks in the terminal, and only Ctrl-C stops it until then.");
  say("request", now.request);
  showFigures(now.figures);
  if (verdict) showStatus(verdict.tone, verdict.title, `${verdict.detail} ${now.has_report ? "" : "Writing the report…"}`);
  else if (now.is_stopping) showStatus("warn", "Stopping", "A real robot then asks for your verdict in the terminal.");
  else showStatus("", `Running: ${now.state}`, `${now.time.toFixed(1)} s`);
  if (!now.has_report) return false;
  // The program ends now, so the page keeps the report.
  element("report").href = URL.createObjectURL(await (await ask("report.html")).blob());
  Object.assign(element("report"), { hidden: false, target: "_blank" });
  return true;
}
