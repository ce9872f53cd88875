format: 1
defaults:
  with: {op: matmul, a: [2, 16, 32], b: [2, 32, 16]}
  matrix:
    dtype: [fp32, fp16, bf16]
    b.layout: [channels_first, channels_last]

cases:
  - name: long_sums
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    with: {a.fill: {uniform: [0.5, 1]}, b.fill: {uniform: [0.5, 1]}}
    matrix:
      shape:
        matrices: {a: [1, 8, 4104], b: [1, 4104, 8]}
        row_by_matrix: {a: [1, 1, 4103], b: [1, 4103, 5]}
        matrix_by_column: {a: [1, 5, 4103], b: [1, 4103, 1]}
        dot_product: {a: [1, 1, 8200], b: [1, 8200, 1]}

  - name: nonfinite
    description: It spoils its own row or column and no other.
    matrix:
      shape:
        aligned: {a: [2, 16, 32], b: [2, 32, 16]}
        odd: {a: [2, 9, 13], b: [2, 13, 7]}
      values:
        nan_in_a: {a.fill: {at: [[0, nan], [104, nan], [-1, nan]]}}
        inf_in_a: {a.fill: {at: [[0, inf], [104, -inf], [-1, inf]]}}
        nan_in_b: {b.fill: {at: [[0, nan], [104, nan], [-1, nan]]}}

  - name: magnitudes
    matrix:
      values:
        products_pass_fp16: {a.fill: {values: [256, -256]}, b.fill: {uniform: [290, 310]}}
        inputs_pass_fp16: {a.fill: {uniform: [-1e9, 1e9]}}
        small: {a.fill: {uniform: [-0.01, 0.01]}, b.fill: {uniform: [-0.1, 0.1]}}
    exclude: [{dtype: fp16, values: inputs_pass_fp16}]

  - name: fp64
    with: {dtype: fp64, compute_dtype: io}

  - name: fp32_output
    description: A wide output shows errors that rounding to 16 bits would hide.
    with: {a: [1, 16, 1024], b: [1, 1024, 16], c.dtype: fp32}
    matrix: {dtype: [fp16, bf16]}

  - name: fp8
    with: {a: [1, 32, 128], b: [1, 128, 32]}
    matrix:
      dtype: [fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, fp8_e5m2_fnuz]
      output:
        fp8: {c.dtype: io}
        bf16: {c.dtype: bf16}
        fp32_from_full_range: {c.dtype: fp32, a.fill: {uniform: [-240, 240]}, b.fill: {uniform: [-240, 240]}}

  - name: mixed_fp8
    with: {a: [1, 32, 128], b: [1, 128, 32], dtype: fp8_e4m3, b.dtype: fp8_e5m2, c.dtype: bf16}

  - name: int8
    with: {a: [1, 32, 128], b: [1, 128, 32], dtype: int8, compute_dtype: int32, c.dtype: int32}
    matrix:
      values:
        full_range: {a.fill: {uniform: [-128, 127]}, b.fill: {uniform: [-128, 127]}}
        pairs_pass_int16: {a.fill: {constant: -128}, b.fill: {values: [-128, -128, -128, 127, 127]}}
        unsigned_a: {a.dtype: uint8, a.fill: {uniform: [128, 255]}, b.fill: {uniform: [64, 127]}}
