// Ties the 3-D view, the pictures, the steps and the plots to one slider.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const [slider, play, when, main] = ["#time", "#play", "#when", "main"].map(selector => all(selector)[0]);
const view = new SceneView(document.getElementById("scene")), steps = all(".story tr");
Object.assign(view, { focus: motion.focus, subject: motion.subject, isOnlySurveyed: motion.is_only_surveyed });
motion.moments.forEach((moment, index) => {  // Each holds only what has changed.
  const before = motion.moments[index - 1];
  view.learn(moment);
  moment.frames = { ...before?.frames, ...moment.frames };
  moment.layers = { ...before?.layers, ...moment.layers };
});
view.switches.unseen.checked = document.querySelector("header").textContent.includes("unseen");
let now = 0, playing = null;

function show(time) {
  slider.value = now = Math.min(Math.max(time, 0), duration);
  main.style.setProperty("--at", now / duration);
  const isPast = each => each.time <= now + 0.001;
  const { frames, layers } = motion.moments.findLast(isPast);
  const pins = !failure || !isPast(failure) ? [] : motion.pin.map(({ pose }) => ({
    pose, label: `${failure.word} at ${failure.time.toFixed(1)} s`, colour: failure.tone === "bad" ? "#b3122b" : "#8f5a00",
  }));
  Object.assign(view, { frames, layers, pins }).redraw();

  const step = steps.findLast(row => isPast({ time: +row.dataset.time })) ?? steps[0];
  const list = step.closest(".story"), top = step.offsetTop - list.scrollTop;
  if (top < 0 || top + step.offsetHeight > list.clientHeight) list.scrollTop = step.offsetTop - list.clientHeight / 2;
  for (const row of steps) row.classList.toggle("now", row === step);
  when.value = `${now.toFixed(1)} s, ${step.cells[1].textContent.trim()}`;
  slider.ariaValueText = when.value;
  for (const figure of all("[data-camera]")) {
    const name = figure.dataset.camera, taken = cameras[name].findLast(isPast), picture = taken ?? cameras[name][0];
    if (!picture) continue;
    if (figure.picture !== picture) figure.firstElementChild.src = (figure.picture = picture).uri;
    figure.classList.toggle("stale", !taken);
    const found = picture.found.length ? `: finds ${picture.found.join(", ")}` : "";
    figure.lastElementChild.textContent = `${name} camera${taken ? ` at ${picture.time.toFixed(1)} s${found}` : ": no picture yet"}`;
  }
  for (const plot of all(".plot")) {
    all("polyline", plot).forEach((line, index) => {
      line.samples ??= Array.from(line.points);
      const point = line.samples.findLast(({ x }) => x <= 1000 * now / duration) ?? line.samples[0];
      all("output", plot)[index].value = `${((1 - point.y / 100) * plot.dataset.top).toFixed(1)} ${plot.dataset.unit}`;
    });
  }
}

function pause() {
  playing = cancelAnimationFrame(playing);
  play.textContent = "Play";
}
const seek = time => { pause(), show(time); };

play.onclick = () => {
  if (playing) return pause();
  const began = performance.now() - 1000 * (now < duration && now !== failure?.time ? now : 0);
  play.textContent = "Pause";
  (function advance() {
    playing = requestAnimationFrame(advance);
    show((performance.now() - began) / 1000);
    if (now >= duration) pause();
  })();
};
slider.oninput = () => seek(+slider.value);
for (const box of all(".plot .box")) {
  box.onpointerdown = box.onpointermove = event => {
    const { left, width } = box.getBoundingClientRect();
    if (event.buttons) seek((event.clientX - left) / width * duration);
  };
}
document.addEventListener("click", ({ target }) => {
  const link = target.closest("[data-time]");
  if (link) seek(+link.dataset.time);
  if (link && "show" in link.dataset) main.scrollIntoView({ behavior: "smooth" });
});
// The live view hands a report over with no folder around it, and the console serves its own.
document.getElementById("files").hidden = location.protocol === "blob:";
if (location.protocol === "http:" && location.pathname.includes("/runs/")) {
  document.getElementById("neighbours").append(Object.assign(document.createElement("a"), { href: "../../", textContent: "‹ Console" }));
}
show(failure?.time ?? duration);
