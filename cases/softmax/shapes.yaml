format: 1
defaults:
  matrix:
    op: [softmax, softmax_backward]
    log: [false, true]
    dtype: [fp32, fp16, bf16]

cases:
  - name: axes
    tier: standard
    with: {x: [3, 16, 5, 8]}
    matrix: {layout: [nchw, nhwc], axis: [0, 1, 3]}

  - name: tails
    tier: standard
    matrix: {shape: {use: row_tails}}

  - name: other_shapes
    matrix:
      shape:
        one_class: {x: [5, 1]}
        classes: {x: [4, 1000, 1, 1], axis: 1}
        odd_channels: {x: [2, 71, 3, 3], axis: 1}
        rank_5: {x: [2, 3, 9, 2, 5], axis: -3}

  - name: fp64
    with: {x: [4, 33, 2, 2], axis: 1, dtype: fp64, compute_dtype: io}

  - name: wide_rows
    tier: standard
    matrix: {shape: {use: wide_rows}}
