# The built-in model: `small`, on rendered heads alone.
name: headpose
datasets:
  heads: {render: {count: 48000, seed: 1000, range: full}}
protocols:
  renders: {train: [heads], test: [heads]}
defaults:
variants:
  small: {epochs: 20, batch_size: 128}
grid: {protocols: [renders], variants: [small], seeds: [0]}
