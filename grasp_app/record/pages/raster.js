// Draws triangles with a depth buffer. It needs no WebGL, which a machine with no GPU may lack.
class Raster {
  // `textured` is called when a model's texture has been decoded.
  static surface(data, textured) {
    const numbers = (text, Kind) => new Kind(Uint8Array.from(atob(text), c => c.charCodeAt(0)).buffer);
    const surface = {
      vertices: Float32Array.from(numbers(data.vertices, Int16Array), value => value * 1e-4),
      faces: numbers(data.faces, Uint16Array),
      rgb: data.rgb,
    };
    if (data.texture) {
      const image = new Image();
      image.onload = () => {
        const side = image.width, pen = new OffscreenCanvas(side, side).getContext("2d");
        pen.drawImage(image, 0, 0);
        surface.uv = Float32Array.from(numbers(data.uv, Uint16Array), value => value / 65536 * (side - 1));
        surface.texture = pen.getImageData(0, 0, side, side);
        textured();
      };
      image.src = `data:image/jpeg;base64,${data.texture}`;
    }
    return surface;
  }

  clear(width, height) {
    if (this.image?.width !== width || this.image?.height !== height) {
      this.image = new ImageData(width, height);
      this.nearness = new Float32Array(width * height);  // One over the depth.
      this.owners = new Int16Array(width * height);  // The number of the item at each pixel.
      this.tinted = new Uint8Array(width * height);
    }
    new Uint32Array(this.image.data.buffer).fill(0xfff8f4f1);
    this.nearness.fill(0);
    this.owners.fill(-1);
    this.tinted.fill(0);
  }

  // `matrix` has three rows of four, and takes a vertex into the view: x right, y down, z away.
  // A `style` has a `colour` and an `owner`. One with `onto` darkens only that owner's pixels, and
  // one with a `tint` blends in, once for each pixel and tint.
  draw(surface, matrix, focal, style) {
    const { width, height, data } = this.image, { nearness, owners, tinted } = this;
    const { vertices, faces } = surface, count = vertices.length, m = matrix;
    const view = new Float32Array(count), screen = new Float32Array(count);
    for (let i = 0; i < count; i += 3) {
      for (let row = 0; row < 3; row++) {
        view[i + row] = m[4 * row] * vertices[i] + m[4 * row + 1] * vertices[i + 1] + m[4 * row + 2] * vertices[i + 2] + m[4 * row + 3];
      }
      const near = screen[i + 2] = 1 / view[i + 2];
      screen[i] = width / 2 + focal * view[i] * near - 0.5;
      screen[i + 1] = height / 2 + focal * view[i + 1] * near - 0.5;
    }
    const [red, green, blue, alpha = 1] = style.colour ?? surface.rgb, { owner, onto = -2, tint = 0 } = style;
    const texture = style.colour ? null : surface.texture, texels = texture?.data, uv = surface.uv;
    for (let f = 0; f < faces.length; f += 3) {
      const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
      const ax = screen[a], ay = screen[a + 1], bx = screen[b], by = screen[b + 1], cx = screen[c], cy = screen[c + 1];
      const area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax);
      const left = Math.max(Math.ceil(Math.min(ax, bx, cx)), 0), right = Math.min(Math.floor(Math.max(ax, bx, cx)), width - 1);
      const top = Math.max(Math.ceil(Math.min(ay, by, cy)), 0), bottom = Math.min(Math.floor(Math.max(ay, by, cy)), height - 1);
      const an = screen[a + 2], bn = screen[b + 2], cn = screen[c + 2];
      if (left > right || top > bottom || !area || Math.min(an, bn, cn) <= 0 || (tint && area > 0)) continue;
      const px = view[b] - view[a], py = view[b + 1] - view[a + 1], pz = view[b + 2] - view[a + 2];
      const qx = view[c] - view[a], qy = view[c + 1] - view[a + 1], qz = view[c + 2] - view[a + 2];
      const nx = py * qz - pz * qy, ny = pz * qx - px * qz, nz = px * qy - py * qx;
      const facing = (0.25 * nx + 0.7 * ny + 0.67 * nz) * Math.sign(area) / Math.sqrt(nx * nx + ny * ny + nz * nz);
      const light = 0.72 + 0.36 * facing, lift = 22 * light;  // The lift keeps black parts legible.
      const r = 235 * red * light + lift, g = 235 * green * light + lift, bl = 235 * blue * light + lift;
      const sx = (cy - ay) / area, sy = (ax - cx) / area, tx = (ay - by) / area, ty = (bx - ax) / area;
      for (let y = top; y <= bottom; y++) {
        let s = (left - ax) * sx + (y - ay) * sy, t = (left - ax) * tx + (y - ay) * ty;
        for (let at = y * width + left, end = y * width + right; at <= end; at++, s += sx, t += tx) {
          if (s < -1e-6 || t < -1e-6 || s + t > 1.000001) continue;
          const near = an + s * (bn - an) + t * (cn - an), i = 4 * at;
          if (onto !== -2) {
            if (owners[at] === onto && !(tinted[at] & 1)) this.darken(at, 0.86), tinted[at] |= 1;
          } else if (near <= nearness[at] || tinted[at] & tint) {
            continue;
          } else if (tint) {
            tinted[at] |= tint;
            data[i] += alpha * (r - data[i]), data[i + 1] += alpha * (g - data[i + 1]), data[i + 2] += alpha * (bl - data[i + 2]);
          } else {
            nearness[at] = near, owners[at] = owner;
            if (!texture) { data[i] = r, data[i + 1] = g, data[i + 2] = bl; continue; }
            const ia = a / 1.5, ib = b / 1.5, ic = c / 1.5, rest = 1 - s - t, gain = light * 1.2;
            const u = rest * uv[ia] + s * uv[ib] + t * uv[ic], v = rest * uv[ia + 1] + s * uv[ib + 1] + t * uv[ic + 1];
            const texel = 4 * ((v + 0.5 | 0) * texture.width + (u + 0.5 | 0));
            data[i] = texels[texel] * gain, data[i + 1] = texels[texel + 1] * gain, data[i + 2] = texels[texel + 2] * gain;
          }
        }
      }
    }
  }

  // Darkens one owner's pixels along a line between two of them.
  rule([x0, y0], [x1, y1], onto) {
    const { width, height } = this.image, steps = Math.ceil(Math.max(Math.abs(x1 - x0), Math.abs(y1 - y0)));
    for (let k = 0; k <= steps; k++) {
      const x = Math.floor(x0 + (x1 - x0) * k / steps), y = Math.floor(y0 + (y1 - y0) * k / steps);
      if (x >= 0 && x < width && y >= 0 && y < height && this.owners[y * width + x] === onto) this.darken(y * width + x, 0.87);
    }
  }

  darken(at, share) {
    for (let i = 4 * at; i < 4 * at + 3; i++) this.image.data[i] *= share;
  }
}
