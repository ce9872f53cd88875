format: 1
defaults:
  with: {op: conv_dgrad}
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: ordinary
    matrix: {shape: {use: conv_ordinary}}

  - name: grouped
    matrix: {shape: {use: conv_groups}}

  - name: long_sums
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    with: {dy.fill: {uniform: [0.5, 1]}, w.fill: {uniform: [0.5, 1]}}
    matrix:
      along:
        filters: {x: [1, 8, 2, 2], w: [4104, 8, 1, 1]}
        filters_and_taps: {x: [1, 8, 4, 4], w: [512, 8, 3, 3], padding: 1}
        odd_filters: {x: [1, 3, 1, 2], w: [4103, 3, 1, 1]}
        taps: {x: [1, 1, 1, 1], w: [1, 1, 65, 65], padding: 64, tier: standard}

  - name: nonfinite
    matrix:
      shape:
        dense: {x: [2, 8, 7, 7], w: [8, 8, 3, 3], padding: 1}
        grouped_with_gaps: {x: [2, 6, 11, 11], w: [6, 3, 2, 2], stride: 3}
      values: {use: nonfinite_dy}

  - name: magnitudes
    with: {x: [2, 7, 4, 4], w: [16, 7, 1, 1]}
    matrix:
      values:
        products_pass_fp16: {dy.fill: {uniform: [290, 310]}, w.fill: {values: [256, -256]}}
        inputs_pass_fp16: {dy.fill: {uniform: [-1e9, 1e9]}}
        small: {dy.fill: {uniform: [-0.01, 0.01]}, w.fill: {uniform: [-0.1, 0.1]}}
    exclude: [{dtype: fp16, values: inputs_pass_fp16}]
