# One file for every study: params.yaml fills it in. Stages depend on plan's hash files, never on
# paths, so that a change reruns only what it can affect.
stages:
  plan:
    desc: Check params.yaml, and hash the data, the settings and the code.
    cmd: headpose stage plan
    always_changed: true
    outs:
      - work/plan: {cache: false}

  prepare:
    foreach: ${datasets}
    do:
      desc: Read the labels as rotation matrices, and find the faces.
      cmd: headpose stage prepare ${key}
      deps:
        - work/plan/datasets/${key}.json
      outs:
        - work/prepared/${key}

  validate:
    foreach: ${datasets}
    do:
      desc: Check the labels with Great Expectations.
      cmd: headpose stage validate ${key}
      deps:
        - work/plan/checks/${key}.json
        - work/prepared/${key}
      outs:
        - work/validated/${key}.json

  split:
    foreach: ${grid.protocols}
    do:
      desc: Divide the people between training, validation and test.
      cmd: headpose stage split ${item}
      deps:
        - work/plan/protocols/${item}.json
        - work/validated
      outs:
        - work/splits/${item}/train.json
        - work/splits/${item}/test.json

  train:
    matrix: &grid
      protocol: ${grid.protocols}
      variant: ${grid.variants}
      seed: ${grid.seeds}
    desc: Train one job, and keep its best epoch on the validation faces.
    cmd: headpose stage train ${key}
    deps:
      - work/plan/jobs/${key}.json
      - work/splits/${item.protocol}/train.json
    outs:
      - runs/${key}/model
    plots:
      - runs/${key}/history.csv:
          x: epoch
          y: val_geodesic
          y_label: validation geodesic error (°)
          title: ${key}

  evaluate:
    matrix: *grid
    desc: Score the model on each test set.
    cmd: headpose stage evaluate ${key}
    deps:
      - work/plan/stages/evaluate.json
      - work/splits/${item.protocol}/test.json
      - runs/${key}/model
    outs:
      - runs/${key}/evaluation

  report:
    desc: Gather the grid into tables and plots.
    cmd: headpose stage report
    deps:
      - work/plan/stages/report.json
      - work/validated
      - runs
    outs:
      - reports/results.csv: {cache: false}
      - reports/index.html: {cache: false}
      - reports/tables.md: {cache: false}
      - reports/tables.tex: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

  publish:
    desc: Bring MLflow in line with the files, and promote the champion.
    cmd: headpose stage publish
    always_changed: true
    deps:
      - reports/results.csv
