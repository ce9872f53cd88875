format: 1
defaults:
  with: {op: conv_wgrad}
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
    with: {x.fill: {uniform: [0.5, 1]}, dy.fill: {uniform: [0.5, 1]}}
    matrix:
      along:
        batch: {x: [4104, 8, 1, 1], w: [8, 8, 1, 1]}
        height: {x: [1, 4, 4104, 1], w: [4, 4, 3, 1], padding: [1, 0]}
        width: {x: [1, 4, 1, 4103], w: [4, 4, 1, 3], padding: [0, 1]}
        everything_depthwise: {x: [16, 8, 17, 17], w: [8, 1, 3, 3], padding: 1}

  - name: long_sum_with_a_remainder
    description: With one tap no transform applies, so lost terms cannot pass for a transform's error.
    with: {dtype: fp32, layout: nhwc, x: [4103, 8, 1, 1], w: [8, 8, 1, 1]}

  - name: nonfinite
    matrix:
      shape:
        dense: {x: [2, 8, 7, 7], w: [8, 8, 3, 3], padding: 1}
        grouped_with_a_tail: {x: [2, 6, 7, 7], w: [6, 3, 2, 2], stride: 3}
      values: {use: nonfinite_x}

  - name: magnitudes
    with: {x: [1, 8, 4, 4], w: [8, 8, 1, 1]}
    matrix:
      values:
        products_pass_fp16: {x.fill: {uniform: [290, 310]}, dy.fill: {values: [256, -256]}}
        inputs_pass_fp16: {x.fill: {uniform: [-1e9, 1e9]}}
        small: {x.fill: {uniform: [-0.1, 0.1]}, dy.fill: {uniform: [-0.01, 0.01]}}
    exclude: [{dtype: fp16, values: inputs_pass_fp16}]
