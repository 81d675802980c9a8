# A UR5 with a two-finger gripper that opens 85 mm. docs/robots.md explains each line.
robot:
  urdf: package://example-robot-data/robots/ur_description/urdf/ur5_robot.urdf
  payload: 4.0
  arms:
    main:
      flange: tool0
      hand:
        gaps: [0, 0.085]
        length: 0.16
        palm: [0.075, 0.13, 0.08]
        pad: [0.022, 0.007, 0.038]
        force: 40
