format: 1
defaults:
  with: {op: softmax, x: [6, 1, 1, 72]}
  matrix:
    log: [false, true]
    dtype: [fp32, fp16, bf16]

cases:
  - name: scores
    description: The exponential overflows or vanishes unless the row's own maximum is subtracted.
    matrix:
      values:
        large: {x.fill: {uniform: [200, 210]}}
        very_negative: {x.fill: {uniform: [-210, -200]}}
        far_apart: {x.fill: {uniform: [-30000, 30000]}}
        one_peak_a_row: {x.fill: {at: [[0, 120], [101, 120], [-1, 120]]}}
        equal: {x.fill: {constant: 3.3}}

  - name: masked
    matrix:
      values:
        some: {x.fill: {values: [-inf, 0.5, -1, -inf, 2]}}
        all_but_the_last: {x: [2, 1, 1, 300], x.fill: {constant: -inf, at: [[298, 1], [299, 2], [-1, 0.5]]}}
        a_whole_row: {x: [3, 1, 1, 2], x.fill: {values: [0.5, 1, -inf, -inf]}}

  - name: nonfinite
    description: It spoils its own row and no other.
    matrix: {axis: [0, 3], values: {use: nonfinite_x}}

  - name: nan_gradient
    op: softmax_backward
    with: {dy.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}

  - name: long_sums
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    matrix:
      direction:
        forward: {op: softmax, x.fill: {uniform: [0, 0.5]}}
        backward: {op: softmax_backward, dy.fill: {uniform: [0.5, 1]}}
        scaled_loss: {op: softmax_backward, dy.fill: {uniform: [4, 12]}}
      along:
        rows: {x: [2, 1, 1, 4103], axis: 3}
        columns: {x: [1, 4104, 1, 3], axis: 1}
