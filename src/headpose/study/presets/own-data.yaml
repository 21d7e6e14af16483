# Fine-tune the built-in model on your own labels.
name: headpose
datasets:
  mine: {path: data/labels.csv}  # image, yaw, pitch, roll; subject, split and a box if you have them
  heads: {render: {count: 1000, seed: 1, range: full}, check_geometry: false}
protocols:  # a dataset on both sides is split by person
  mine: {train: [mine], test: [mine]}
defaults:
variants:  # what differs from the defaults
  small:
    init_from: builtin
    learn_offset: true
    enough_faces: 8000
    auto_faces: 50000
    turn: 15  # a short run does better with gentler changes
    color: 0.4
    blur: 0
    erase: 0.1
    extra_data: [heads]  # so that the model keeps the poses that your labels lack
    extra_ratio: 0.5
grid: {protocols: [mine], variants: [small], seeds: [0]}
