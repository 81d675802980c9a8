# For --backend franka. docs/franka.md has the steps.
franka:
  address: null  # of the control box, as Desk shows it under Settings
  serial: null   # its calibrations are kept under this, or else under the address
  bridge: []     # a command that starts the bridge elsewhere, such as on a real-time computer
  waist_camera: null      # the fixed camera: realsense:SERIAL or webcam:0
  waist_intrinsics: null  # a camera_info file; null takes a RealSense's own
  wrist_camera: null
  wrist_intrinsics: null
  # These cap `motion`'s.
  tool_speed: 0.25
  joint_speed_ratio: 0.3
  # The robot's own reflex stops it at these. It counts the weight of what the hand holds.
  reflex_force: 40                              # N at the hand
  reflex_torques: [30, 30, 25, 25, 15, 12, 10]  # N m at each joint
  force_frame: base_reversed  # as libfranka documents it; `doctor` tests that
