# For --backend baxter. docs/baxter.md has the steps.
baxter:
  master: null    # such as http://011304P0026.local:11311
  serial: null    # on the robot's back; its calibrations are kept under this
  python: python3 # the one that has ROS, in a shell that has sourced the workspace
  bridge: []      # or a whole command, such as [ssh, workstation, ./start_bridge.sh]
  waist_camera: /waist_camera/image_raw  # a topic, webcam:0 or realsense:SERIAL
  waist_depth: null                      # for --depth: the topic of depth aligned to that topic
  waist_intrinsics: null                 # a camera_info file; null takes the camera's own
  wrist_exposure: null                   # 0 to 100; null is automatic
  wrist_gain: null                       # 0 to 79; null is automatic
  planner: moveit                        # or built_in
  # These cap `motion`'s.
  tool_speed: 0.2
  joint_speed_ratio: 0.3
  grip_force_percent: 60
  force_frame: null  # how the robot reports the force at the hand; null takes what `calibrate` found
