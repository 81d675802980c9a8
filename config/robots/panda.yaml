# Franka's Panda, with its own hand and a camera on it. The base frame is `panda_link0`.
robot:
  urdf: package://example-robot-data/robots/panda_description/urdf/panda.urdf
  payload: 2.2  # the arm's 3 kg, less the hand and the camera
  arms:
    main: {flange: panda_link8, turn_deg: -45, hand: panda}
