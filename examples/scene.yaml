# Two known objects, and a mug-sized thing that the robot was never taught. See docs/simulation.md.
objects:
  - {name: sugar, xy: [0.6, 0.15], yaw_deg: 20}
  - {name: soup, xy: [0.78, 0.22]}
  - {name: jar, shape: cylinder, size: [0.07, 0.07, 0.1], xy: [0.85, -0.05], colour: [0.2, 0.5, 0.3]}
