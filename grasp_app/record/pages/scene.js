// Draws boxes in 3-D on a canvas. Drag to orbit, scroll to zoom.
// A moment is a list of poses [x, y, z, qx, qy, qz, qw]; each shape rides on one of them, or on none.
function sceneView(canvas, shapes) {
  const FACES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];
  const add = (a, b, k = 1) => a.map((v, i) => v + k * b[i]);
  const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const apply = (pose, p) => {
    const axis = pose.slice(3, 6), t = cross(axis, p);
    return add(add(add(p, t, 2 * pose[6]), cross(axis, t), 2), pose);
  };
  let yaw = -0.5, pitch = 0.4, distance = 2.3, moment = [];

  function draw() {
    const back = [Math.cos(yaw) * Math.cos(pitch), Math.sin(yaw) * Math.cos(pitch), Math.sin(pitch)];
    const right = [-Math.sin(yaw), Math.cos(yaw), 0], up = cross(back, right);
    const eye = add([0.5, 0, 0.15], back, distance), faces = [];
    for (const shape of shapes) {
      if (shape.frame !== null && !moment[shape.frame]) continue;
      const corners = shape.corners.map(p => add(shape.frame === null ? p : apply(moment[shape.frame], p), eye, -1));
      for (const face of FACES) {
        const points = face.map(i => corners[i]);
        const normal = cross(add(points[1], points[0], -1), add(points[2], points[0], -1));
        if (dot(normal, points[0]) >= 0 || points.some(p => dot(p, back) > -0.05)) continue;
        const light = 0.7 + 0.3 * dot(normal, [0.5, -0.3, 0.8]) / Math.hypot(...normal);
        // The table is too large to sort by its middle, and nothing of interest is under it.
        const depth = shape.behind ? -9 : dot(points[0], back) + dot(points[2], back);
        faces.push({ points, depth, colour: shape.colour.map(c => c * light) });
      }
    }
    const pen = canvas.getContext("2d"), focal = 1.5 * canvas.height;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.strokeStyle = "#0003";
    for (const { points, colour } of faces.sort((a, b) => a.depth - b.depth)) {
      pen.beginPath();
      for (const p of points) {
        const scale = -focal / dot(p, back);
        pen.lineTo(canvas.width / 2 + scale * dot(p, right), canvas.height / 2 - scale * dot(p, up));
      }
      pen.closePath();
      pen.fillStyle = `rgb(${colour})`;
      pen.fill();
      pen.stroke();
    }
  }

  canvas.onpointermove = event => {
    if (!event.buttons) return;
    yaw -= event.movementX / 150;
    pitch = Math.min(Math.max(pitch + event.movementY / 150, 0), 1.55);
    draw();
  };
  canvas.onwheel = event => {
    event.preventDefault();
    distance = Math.min(Math.max(distance * Math.exp(event.deltaY / 800), 0.6), 6);
    draw();
  };
  return poses => { moment = poses; draw(); };
}
