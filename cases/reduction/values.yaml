format: 1
defaults:
  with: {op: reduction, in: [1, 8, 40], out: [1, 8, 1]}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: long_sums
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    with: {in.fill: {uniform: [0.5, 1]}}
    matrix:
      mode: [add, avg, norm1, norm2]
      along:
        rows: {in: [1, 3, 4103], out: [1, 3, 1]}
        columns: {in: [1, 4104, 8], out: [1, 1, 8]}
        outer_and_inner: {in: [65, 3, 65], out: [1, 3, 1]}

  - name: start_value
    description: The start value may not win.
    matrix:
      values:
        max_of_negative: {mode: max, in.fill: {uniform: [-9, -1]}}
        min_of_positive: {mode: min, in.fill: {uniform: [1, 9]}}
        max_of_minus_inf: {mode: max, in.fill: {constant: -inf}}
        min_of_inf: {mode: min, in.fill: {constant: inf}}
        amax_of_negative: {mode: amax, in.fill: {uniform: [-9, -1]}}
        norm_of_zeros: {mode: norm2, in.fill: {constant: 0}}
        product_of_only_zeros: {mode: mul_no_zeros, in.fill: {constant: 0}}
        product_with_a_zero: {mode: mul, in.fill: {at: [[0, 0], [101, 0], [-1, 0]]}}

  - name: passes_fp16_midway
    description: The answer fits every type.
    matrix:
      values:
        avg: {mode: avg, in.fill: {uniform: [30000, 60000]}}
        norm2: {mode: norm2, in.fill: {uniform: [-4000, 4000]}}
        add: {mode: add, in.fill: {values: [60000, 50000, -60000, -49000]}}
        mul: {mode: mul, in: [1, 8, 4], in.fill: {values: [500, 700, 0.002, 0.003]}}

  - name: nonfinite
    matrix:
      mode: [add, norm2, min, max, amax, mul]
      over: {rows: {out: [1, 8, 1]}, columns: {out: [1, 1, 40]}}
      values:
        nan: {in.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
        inf: {in.fill: {at: [[0, inf], [101, -inf], [-1, inf]]}}

  - name: nan_in_long_rows
    with: {in: [1, 4, 1031], out: [1, 4, 1], in.fill: {at: [[[0, 0, 0], nan], [[0, 1, 515], nan], [[0, 2, -1], nan]]}}
    matrix: {mode: [min, max, amax]}
