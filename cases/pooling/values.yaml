format: 1
defaults:
  with: {x: [2, 8, 7, 7], window: 3, stride: 2, padding: 1}
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: start_of_the_maximum
    description: Neither the start value nor the padding may win.
    with: {mode: max}
    matrix:
      op: [pooling, pooling_backward]
      values:
        negative: {x.fill: {uniform: [-9, -1]}}
        below_fp16: {x.fill: {uniform: [-3e38, -1e6]}}
        minus_inf: {x.fill: {constant: -inf}}
    exclude: [{dtype: fp16, values: below_fp16}]

  - name: zero_padding_wins
    with: {mode: max, padding_mode: zero_pad, x.fill: {uniform: [-9, 1]}}
    matrix: {op: [pooling, pooling_backward]}

  - name: tied_maxima
    description: Each gradient goes to exactly one of the tied cells.
    op: pooling_backward
    with: {mode: max, x.fill: {values: [0, 1, 1, 0, 1]}, dy.fill: {uniform: [0.5, 1]}}

  - name: nonfinite
    op: pooling
    matrix: {mode: [max, avg], values: {use: nonfinite_x}}

  - name: nonfinite_maximum_takes_the_gradient
    op: pooling_backward
    with: {mode: max}
    matrix: {values: {use: nonfinite_x}}

  - name: nonfinite_gradient
    op: pooling_backward
    matrix: {mode: [max, avg], values: {use: nonfinite_dy}}

  - name: sum_passes_fp16
    description: The mean fits every type.
    op: pooling
    with: {x.fill: {uniform: [30000, 60000]}}
    matrix: {mode: [avg, avg_include_padding]}

  - name: long_sums
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    op: pooling
    with: {mode: avg, stride: 1, padding: 0, x.fill: {uniform: [0.5, 1]}}
    matrix:
      along:
        plane: {x: [1, 4, 65, 66], window: [64, 65]}
        height: {x: [1, 2, 4104, 2], window: [4104, 1]}
        width: {x: [1, 2, 2, 4103], window: [1, 4103]}

  - name: long_gradient_sums
    description: The middle cell lies in more than 4,096 windows, and is the maximum of each.
    op: pooling_backward
    with:
      x: [1, 2, 129, 129]
      window: 65
      stride: 1
      padding: 0
      x.fill: {at: [[[0, 0, 64, 64], 9], [[0, 1, 64, 64], 9]]}
      dy.fill: {uniform: [0.5, 1]}
    matrix: {mode: [max, avg]}

  - name: other_types
    matrix:
      dtype:
        fp64: {dtype: fp64, compute_dtype: io}
        int8: {dtype: int8}
        fp8_e4m3: {dtype: fp8_e4m3}
      mode: [max, avg]
      op: [pooling, pooling_backward]
    exclude: [{dtype: int8, op: pooling_backward}, {dtype: fp8_e4m3, op: pooling_backward}]
