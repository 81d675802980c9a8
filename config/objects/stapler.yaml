format_version: 1
kind: stapler  # Other instances are found too, and measured.
bop_id: 103
plain: true
scan_rotation: [[1, 0, 0], [0, 0, -1], [0, 1, 0]]
scan_translation: [0, 0, 0]
size: [0.123, 0.0406, 0.03]  # its mouth is towards +x
mass: 0.15
grasps:
  - name: top
    position: [-0.005, 0.0053, 0]
    approach: [0, 1, 0]
    closing: [0, 0, 1]
    slide: [[0, -0.005, 0], [0.018, -0.002, 0], [-0.018, -0.002, 0]]
    tilt_deg: [0, -20, 20]
  - name: end
    position: [-0.015, 0, 0]
    approach: [1, 0, 0]
    closing: [0, 0, 1]
