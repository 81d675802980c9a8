tasks:
  attempts: 3  # closings of the gripper before giving up
  pick_place:
    object: sugar
    # With no --to, the object goes to the first of these that is free and 12 cm or more away,
    # with its front towards the robot.
    spots: [[0.58, 0.17], [0.58, -0.17], [0.58, 0.0], [0.70, 0.2], [0.70, -0.2], [0.72, 0.0]]
  handoff:
    object: mustard
    zone: {x: [0.62, 0.76], y: [-0.12, 0.12], z: [0.18, 0.24]}  # of the object's centre; z above the table
    tool_speed: 0.1   # m/s at most, near a person
    max_force: 15.0   # N: stop, or let go
    pull_force: 6.0   # N away from the robot: the person is taking it
    patience: 20.0    # s to wait for the person
  follow:
    object: meat
    leader: cracker
    offset: [-0.2, 0.25, 0.17]  # from the leader, in the base frame; y is mirrored for an arm on the right
    duration: 20.0
    tool_speed: 0.25  # m/s, and never more
