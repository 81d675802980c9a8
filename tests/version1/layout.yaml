format_version: 1
objects:
- name: slab
  xy: [0.6, 0.1]
  yaw_deg: 30.0
  rests_on: back
- name: mug
  xy: [0.6, -0.15]
  yaw_deg: 0.0
  rests_on: bottom
