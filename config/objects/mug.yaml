format_version: 1
kind: mug  # Other instances are found too, and measured.
bop_id: 101
plain: true
scan_rotation: [[1, 0, 0], [0, 0, -1], [0, 1, 0]]
scan_translation: [0, 0, 0]
size: [0.1159, 0.105, 0.0822]  # the handle is towards +x
mass: 0.3
grasps:
  - name: top
    position: [-0.017, -0.005, 0]
    approach: [0, 1, 0]
    closing: [0, 0, 1]
    slide: [[0, -0.02, 0]]
    tilt_deg: [0, -25, 25]
  - name: side
    position: [-0.005, 0, 0]
    approach: [1, 0, 0]
    closing: [0, 0, 1]
    tilt_deg: [0, -35, 35]
  # By the rim, for a mug that is too wide for the fingers. Opposite the handle, and to each side.
  - {name: rim, position: [-0.056, -0.03, 0.0], approach: [0, 1, 0], closing: [-1.0, 0, 0.0], slide: [[0, -0.005, 0]], part_width: 0.026}
  - {name: rim, position: [-0.0446, -0.03, 0.0276], approach: [0, 1, 0], closing: [-0.71, 0, 0.71], slide: [[0, -0.005, 0]], part_width: 0.026}
  - {name: rim, position: [-0.0446, -0.03, -0.0276], approach: [0, 1, 0], closing: [-0.71, 0, -0.71], slide: [[0, -0.005, 0]], part_width: 0.026}
  - {name: rim, position: [-0.017, -0.03, 0.039], approach: [0, 1, 0], closing: [0.0, 0, 1.0], slide: [[0, -0.005, 0]], part_width: 0.026}
  - {name: rim, position: [-0.017, -0.03, -0.039], approach: [0, 1, 0], closing: [0.0, 0, -1.0], slide: [[0, -0.005, 0]], part_width: 0.026}
