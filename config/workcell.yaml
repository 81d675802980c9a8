# What stands around the robot, in its base frame. A tape measure is accurate enough.
# These values suit one arm on a stand, with the camera on a post to its right.
workcell:
  table:
    height: -0.1
    x: [0.45, 1.55]
    y: [-0.7, 0.7]
    bare_to: null  # for an arm that stands on the table: the x up to which you keep it bare
  camera:  # the fixed ("waist") camera, roughly; calibration finds it exactly
    position: [0.24, -0.3, 0.35]
    pitch_deg: 35
    yaw_deg: 35
    size: [0.06, 0.10, 0.05]
  has_depth: false  # whether that camera gives depth too; `--depth` says the same
  keep_out: []  # such as {name: monitor, centre: [0.9, 0.6, 0.0], size: [0.1, 0.5, 0.4], yaw_deg: 0}
  bins: {}  # such as {tray: {xy: [0.6, 0.3], size: [0.2, 0.25, 0.06]}}, for --into
  surfaces: {}  # solid boxes, such as {shelf: {centre: [0.8, -0.3, 0.0], size: [0.2, 0.4, 0.02]}}, for --onto
  workspace:  # the fingertips stay inside
    x: [0.15, 1.15]
    y: [-1.0, 1.0]
    z: [-0.4, 0.8]
  # Above the table. No arm needs to cross higher than this, and it goes round whatever is taller.
  travel_height: 0.24
  # A hand, with any load, keeps this far above the tallest thing under its way.
  # Set it to the travel height if glass may stand on the table, since the cameras miss that.
  load_clearance: 0.1
  # Where no camera has seen the table, a thing this tall is taken to stand.
  tallest_thing: 0.46
