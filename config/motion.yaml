motion:
  joint_speed_ratio: 0.7     # of the URDF's limits
  joint_acceleration: 2.5    # rad/s², on planned moves
  servo_acceleration: 8.0    # rad/s², when following something, so as to stop quickly
  servo_jerk: 160.0          # rad/s³
  arm_lag: 0.085             # s by which the arm trails its setpoints; a servo aims that far ahead
  tool_speed: 0.5            # m/s
  approach_speed: 0.12       # m/s, on straight moves among objects
  contact_speed: 0.012       # m/s, when feeling for a surface
  contact_force: 5.0         # N: the surface is there
  collision_force: 25.0      # N: stop
  max_joint_error: 0.2       # rad behind the command: stop
  arm_margin: 0.01           # m kept between an arm and anything else
  hand_margin: 0.003         # the same for the gripper and what it holds
  max_scene_age: 90.0        # s: no motion on an older look at the table
  max_state_age: 0.2         # s: no motion on older joint readings
