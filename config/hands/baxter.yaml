# Baxter's electric gripper, with paddle tips on the long, narrow fingers.
gaps: [-0.003, 0.038666]  # in the first slots, the pads meet before the end of their travel
slot_pitch: 0.0095
length: 0.1612
depth: 0.0994             # as far as the fingers' feet
palm: [0.0773, 0.1056, 0.051]
pad: [0.042, 0.0065, 0.037]
finger:
  - {centre: [0, 0.00775, -0.0563], size: [0.01, 0.0135, 0.1127]}    # the bar
  - {centre: [-0.005, -0.0125, -0.1044], size: [0.01, 0.05, 0.017]}  # the foot
force: 20
most_squeeze: 1.65  # its motor's whole force
speed: 0.03
mass: 0.49
camera: {position: [0.03825, 0.012, 0.015355], rpy_deg: [0, 0, -90], size: null}
palm_meshes:
  - file: package://example-robot-data/robots/baxter_description/meshes/electric_gripper/electric_gripper_base.DAE
    position: [0, 0, 0.025]
    rpy_deg: [-90, 180, 0]
finger_meshes:
  - file: package://example-robot-data/robots/baxter_description/meshes/electric_gripper/fingers/extended_narrow.DAE
    position: [0, -0.0095, -0.1127]
    rpy_deg: [0, 0, 180]
  - file: package://example-robot-data/robots/baxter_description/meshes/electric_gripper/fingers/paddle_tip.DAE
    position: [0, 0.00775, 0]
    rpy_deg: [0, 0, 180]
