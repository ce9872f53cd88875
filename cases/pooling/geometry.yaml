format: 1
defaults:
  matrix:
    op: [pooling, pooling_backward]
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]
    mode: [max, avg, avg_include_padding]

cases:
  - name: unpadded
    tier: standard
    matrix: {mode: [max, avg], shape: {use: pooling_unpadded}}

  - name: edges
    matrix: {shape: {use: pooling_edges}}

  - name: other_ranks
    tier: standard
    matrix: {layout: [channels_first, channels_last], shape: {use: pooling_other_ranks}}

  - name: tails
    tier: standard
    with: {window: [3, 2], padding: [1, 0]}
    matrix: {mode: [max, avg], shape: {use: image_tails}}

  - name: tiny_sweep
    description: Every pair of window, stride, padding and ceil mode, on an input barely larger than the window.
    tier: standard
    combine: pairwise
    matrix:
      x: [[2, 3, 5, 6], [1, 16, 7, 5], [2, 33, 6, 9]]
      window: [2, 3, [2, 5], [4, 3], 5]
      stride: [1, 2, [3, 1], [2, 4], 6]
      padding: [0, 1, [0, 1], [1, 0]]
      ceil_mode: [false, true]
