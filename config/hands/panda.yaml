# The Franka Hand, with a camera of the size of a RealSense D435 on its side.
gaps: [0, 0.08]
length: 0.1124
palm: [0.064, 0.208, 0.066]
fittings:
  - {centre: [0, -0.081, -0.013], size: [0.035, 0.046, 0.026]}  # the plug of its cable
pad: [0.018, 0.0145, 0.018]
finger:
  - {centre: [0, 0.0125, -0.0215], size: [0.021, 0.019, 0.014]}
  - {centre: [0, 0.0145, -0.0395], size: [0.021, 0.024, 0.022]}
force: 40
most_squeeze: 1.5   # it can keep up 70 N, which would dent a carton
speed: 0.05
mass: 0.73
camera: {position: [0.055, 0, 0.02], rpy_deg: [12, 0, -90]}
palm_meshes:
  - file: package://example-robot-data/robots/panda_description/meshes/visual/hand.dae
finger_meshes:
  - file: package://example-robot-data/robots/panda_description/meshes/visual/finger.dae
    position: [0, 0, -0.0505]
