# Rethink's Baxter, with electric grippers and a camera at its waist.
robot:
  urdf: package://example-robot-data/robots/baxter_description/urdf/baxter.urdf
  payload: 2.2
  arms:
    left: {flange: left_hand_link, hand: baxter}
    right: {flange: right_hand_link, hand: baxter}
  ready:  # s0 s1 e0 e1 w0 w1 w2
    left: [0.0, -1.1, -0.45, 1.55, 0.22, 1.17, 0.0]
    right: [0.0, -1.1, 0.45, 1.55, -0.22, 1.17, 0.0]
  # The fingers travel only 4 cm, so the two hands are set for different objects.
  fingers:
    left: [3, 3]   # 35 to 77 mm
    right: [3, 4]  # 45 to 86 mm

workcell:
  table: {height: -0.18}
  camera: {position: [0.20, 0.0, 0.25], yaw_deg: 0}

tasks:
  follow: {offset: [-0.05, 0.30, 0.2]}
