# Our own recipes, on the papers' datasets and protocols.
name: headpose
datasets:
  300w_lp: {path: data/300W_LP}
  aflw2000: {path: data/AFLW2000}
  biwi: {path: data/BIWI}
protocols:  # a dataset on both sides is split by person
  p1: {train: [300w_lp], test: [aflw2000, biwi]}
  p2: {train: [biwi], test: [biwi]}
defaults:
variants:  # what differs from the defaults
  small: {}
grid: {protocols: [p1, p2], variants: [small], seeds: [0]}
