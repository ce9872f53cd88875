format: 1
defaults:
  with: {op: conv_fprop}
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
    with: {x.fill: {uniform: [0.5, 1]}, w.fill: {uniform: [0.5, 1]}}
    matrix:
      along:
        channels: {x: [1, 4104, 2, 2], w: [8, 4104, 1, 1]}
        odd_channels: {x: [1, 4103, 1, 2], w: [3, 4103, 1, 1]}
        channels_and_taps: {x: [1, 512, 4, 4], w: [8, 512, 3, 3], padding: 1}
        taps: {x: [1, 2, 66, 66], w: [2, 1, 65, 65]}

  - name: nonfinite
    matrix:
      shape:
        dense: {x: [2, 8, 7, 7], w: [8, 8, 3, 3], padding: 1}
        grouped_with_a_tail: {x: [2, 6, 7, 7], w: [6, 3, 2, 2], stride: 3}
      values: {use: nonfinite_x}

  - name: magnitudes
    with: {x: [2, 16, 4, 4], w: [8, 16, 1, 1]}
    matrix:
      values:
        products_pass_fp16: {x.fill: {uniform: [290, 310]}, w.fill: {values: [256, -256]}}
        inputs_pass_fp16: {x.fill: {uniform: [-1e9, 1e9]}}
        small: {x.fill: {uniform: [-0.01, 0.01]}, w.fill: {uniform: [-0.1, 0.1]}}
    exclude: [{dtype: fp16, values: inputs_pass_fp16}]
