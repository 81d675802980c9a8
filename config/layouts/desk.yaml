# Where `--task tidy` puts things when it is given no --layout.
format_version: 1
objects:
  - {name: mug, xy: [0.66, -0.17], yaw_deg: 180}
  - {name: mouse, xy: [0.56, -0.02], yaw_deg: 90}
  - {name: stapler, xy: [0.64, 0.16], yaw_deg: 0}
