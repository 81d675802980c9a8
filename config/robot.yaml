# A robot's own file, such as those in robots/, is laid over all of these defaults. See docs/robots.md.
robot:
  model: baxter     # a name from robots/, or the path of a robot's file
  packages: {}      # where each package://NAME of the URDF is, if it is not around the URDF
  mount: {position: [0, 0, 0], rpy_deg: [0, 0, 0]}  # of the URDF's root link, in the base frame
  joints: {}        # what differs from the URDF: {NAME: {origin: {position, rpy_deg}, range: [low, high]}}
  payload: 2.0      # kg
  ready: {}         # each arm's joint angles, in radians, while it waits out of the camera's view
  ready_position: [0.52, 0.36, 0.34]  # of the fingertips, for an arm that has no `ready`
  fingers: {}       # the slot (1 to 4) of each finger, for a hand that has slots
  finger_gaps: {}   # as measured, closed and open, such as {left: [0.034, 0.076]}
