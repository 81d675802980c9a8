simulation:
  waist_camera: {width: 640, height: 480, field_of_view_deg: 70}
  wrist_camera: {width: 640, height: 400, field_of_view_deg: 77}
  # One lab's fixed errors, drawn by --rig. Standard deviations.
  rig:
    joint_offset: 0.0036       # rad; about 5 mm at the fingertips
    waist_mount: 0.008         # m along each axis, from where the workcell file says
    waist_mount_deg: 1.2
    wrist_mount: 0.002
    wrist_mount_deg: 0.8
    focal_length: 0.02         # share
    radial_distortion: 0.05
    lens_calibration: 0.002    # share of the focal length by which camera_info is still wrong
    table_height: 0.004
    table_tilt_deg: 0.12
  # Drawn by --seed.
  seed:
    size: 0.02                 # each side of an object is within this share of its model's
    mass: 0.15                 # the same for its mass
    friction: [0.6, 1.0]
    joint_lag: [0.02, 0.05]    # s
    force_bias: 2.0            # N, standard deviation
    # These five are fitted to logs of a real Baxter; see docs/simulation.md.
    force_noise: 1.0
    force_drift: 1.5           # N along each axis, over a few seconds
    force_inertia: 2.0         # kg whose acceleration is mistaken for a force
    joint_noise: 0.0004        # rad
    speed_noise: 0.012         # rad/s
    light: [0.7, 1.15]         # drawn once for the run, and once for the empty table's picture
    image_noise: [1.0, 4.0]    # grey levels
    wrist_gain: [0.55, 0.8]    # a wrist camera's brightness, as a share of the waist camera's
    vignette: 0.35             # the share of that which its corners lose
    frame_delay: [0.02, 0.06]  # s, drawn for each frame
    dropped_frames: 0.03       # share
  # Simulated seconds that computing takes: what `bench` measures on two cores of a Zen 3, and at
  # least one tick. They are fixed so that runs repeat. `carve` is one picture's free space, and
  # `grasp` is one candidate's check.
  latency:
    {capture: 0.01, detect: 0.25, refine: 0.01, track: 0.01, person: 0.12, carve: 0.16, grasp: 0.01, plan: 0.03}
