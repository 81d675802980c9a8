# Run it with `run-robot trials --protocol trials.yaml --out DIR`.
repeats: 2
trials:
  - name: sugar across
    scene: scene.yaml
    object: sugar
    to: [0.6, -0.15]
    yaw_deg: 90
  - name: soup past a vase
    scene:
      objects:
        - {name: soup, xy: [0.6, -0.15]}
        - {name: vase, shape: cylinder, size: [0.08, 0.08, 0.2], xy: [0.72, 0.0]}
    object: soup
    to: [0.6, 0.15]
  - {name: stack, object: meat, onto: cracker, repeats: 1}
