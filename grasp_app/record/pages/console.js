// Lets the operator choose an object and a place, and sends their orders.
const HEADINGS = { choosing: "Ready", planned: "Is this right?", ended: "Not connected" };
let panel = {}, thing = null, listed = null;
const number = id => Number.isFinite(element(id).valueAsNumber) ? element(id).valueAsNumber : null;
const spot = () => number("x") === null || number("y") === null ? null : [number("x"), number("y")];
const place = () => element("place").value ? JSON.parse(element("place").value) : spot() && { to: spot(), yaw_deg: number("yaw") };

function showProblem(text) {
  element("problem").hidden = !text;
  say("problem", text ?? "");
}

function send(what, more = {}) {
  ask("orders", { do: what, panel: panel.number, ...more }).catch(error => showProblem(error.message));
}
for (const id of ["look", "finish", "confirm", "cancel", "connect"]) element(id).onclick = () => send(id);
element("plan").onclick = () => send("plan", { thing, upright: element("upright").checked, ...place() });
element("measure").onclick = () => send("measure", { to: spot() });
element("place").onchange = showChoice;
for (const id of ["x", "y", "yaw"]) element(id).oninput = () => { element("place").value = "", showChoice(); };

// Takes the position of an object that was clicked, or a spot on the table.
function choose({ thing: position, spot }) {
  if (panel.phase !== "choosing") return;
  if (position && !panel.is_holding) {
    const gaps = panel.things.map(other => Math.hypot(...other.position.map((value, axis) => value - position[axis])));
    thing = gaps.indexOf(Math.min(...gaps));
  } else if (spot) {
    [element("x").value, element("y").value, element("place").value] = [spot[0].toFixed(3), spot[1].toFixed(3), ""];
  }
  showChoice();
}
view.switches.unseen.checked = true;  // An unknown thing may show only as that.
view.onpick = (item, layer, point) => choose({ thing: layer === "estimates" && item.pose, spot: item === view.layers.workcell[0] && point });
element("cameras").onclick = async ({ target, offsetX, offsetY }) => {
  if (!target.matches("#camera-waist img")) return;
  choose(await (await ask(`aim?across=${offsetX / target.width}&down=${offsetY / target.height}`)).json());
};

function showChoice() {
  const isChoosing = panel.phase === "choosing", chosen = isChoosing && panel.things[thing];
  [...element("things").children].forEach((button, index) => button.setAttribute("aria-pressed", index === thing));
  element("plan").disabled = !chosen || !place();
  element("measure").disabled = !spot() || panel.is_holding;
  view.pins = chosen && !panel.is_holding ? [{ pose: chosen.position, label: "move this", colour: "#1a5fb8" }] : [];
  if (isChoosing && spot() && !element("place").value) view.pins.push({ pose: [...spot(), panel.table_height], label: "here", colour: "#137a3e" });
  view.redraw();
}

function showPanel() {
  for (const part of document.querySelectorAll("[data-phase]")) part.hidden = part.dataset.phase !== panel.phase;
  showProblem(panel.problem);
  if (panel.phase === "choosing") {
    const isSame = listed === (listed = JSON.stringify(panel.things)), kept = element("place").value;
    if (!isSame) thing = panel.is_holding ? 0 : null;
    element("things").replaceChildren(...panel.things.map(({ label }, index) =>
      make("button", { onclick: () => { thing = index, showChoice(); } }, label)));
    element("place").replaceChildren(new Option("to the spot", ""),
      ...panel.places.map(({ label, ...goal }) => new Option(label, JSON.stringify(goal))));
    element("place").value = isSame ? kept : "";
  }
  showChoice();
}

async function showRuns() {
  const runs = await (await ask("runs")).json();
  element("runs").replaceChildren(...runs.map(({ name, request, tone, title }) => make("tr", {},
    make("td", {}, make("a", { href: `runs/${encodeURIComponent(name)}/report.html`, target: "_blank" }, name), make("div", { className: "quiet" }, request)),
    make("td", { className: tone }, title))));
  if (!runs.length) element("runs").append(make("tr", {}, make("td", { className: "quiet" }, "None yet.")));
}

follow(async now => {
  const { phase, text } = now.panel, verdict = phase === "ended" && now.panel.run && now.verdict;
  element("stop").disabled = !now.has_begun || Boolean(now.verdict);
  element("stop").hidden = phase === "ended";
  Object.assign(element("report"), { hidden: !verdict, target: "_blank", href: `runs/${encodeURIComponent(now.panel.run)}/report.html` });
  const progress = now.has_begun && !now.verdict ? `(${now.state}, ${now.time.toFixed(1)} s)` : "";
  showFigures(verdict ? now.figures : []);
  if (verdict) showStatus(verdict.tone, verdict.title, verdict.detail);
  else if (now.is_stopping && phase !== "ended" && !now.panel.question) showStatus("warn", "Stopping", "");
  else if (phase === "busy") showStatus("", text, now.panel.question ?? `${now.panel.detail ?? ""} ${progress}`);
  else showStatus("", HEADINGS[phase], text);
  if (now.panel.number === panel.number && phase === panel.phase) return;
  if (!panel.phase || phase === "ended") await showRuns();
  panel = now.panel;
  showPanel();
});
