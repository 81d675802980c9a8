robot:
  # The slot (1 to 4) that each of a hand's two fingers is screwed into. The fingers travel only
  # 4 cm, so the two hands are set for different objects. Paddle tips on long, narrow fingers.
  fingers:
    left: [3, 3]   # 35 to 77 mm
    right: [3, 4]  # 45 to 86 mm
  # Measured, closed and open, such as {left: [0.034, 0.076]}. Default: what the slots should give.
  finger_gaps: {}
  # Where an arm waits: hand down, beside the camera's view. s0 s1 e0 e1 w0 w1 w2, radians.
  ready:
    left: [0.0, -1.1, -0.45, 1.55, 0.22, 1.17, 0.0]
    right: [0.0, -1.1, 0.45, 1.55, -0.22, 1.17, 0.0]

motion:
  joint_speed_ratio: 0.7     # of Baxter's limits
  joint_acceleration: 2.5    # rad/s², on planned moves
  servo_acceleration: 8.0    # rad/s², when following something, so as to stop quickly
  servo_jerk: 160.0          # rad/s³
  arm_lag: 0.085             # s by which the arm trails its setpoints; a servo aims that far ahead
  tool_speed: 0.5            # m/s
  approach_speed: 0.12       # m/s, on straight moves among objects
  contact_speed: 0.02        # m/s, when feeling for a surface
  contact_force: 5.0         # N: the surface is there
  collision_force: 25.0      # N: stop
  max_joint_error: 0.2       # rad behind the command: stop
  arm_margin: 0.01           # m kept between an arm and anything else
  hand_margin: 0.003         # the same for the gripper and what it holds
  max_scene_age: 90.0        # s: no motion on an older look at the table
  max_state_age: 0.2         # s: no motion on older joint readings
