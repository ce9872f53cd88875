# Products of several tiles, where each of M, N and K is 1, odd or whole tiles, in every type and order of the operands.
format: 1
defaults:
  tier: standard
  with: {op: matmul}
  matrix:
    dtype: [fp32, fp16, bf16]
    order: {use: orders}

sets:
  orders:
    plain: {}
    b_transposed: &linear {b.layout: channels_last}
    a_transposed: {a.layout: channels_last}
    both_transposed: {a.layout: channels_last, b.layout: channels_last}
  b_orders: {plain: {}, b_transposed: *linear}

cases:
  - name: whole_depth
    matrix:
      a: [[1, 256, 512], [1, 259, 512]]
      b: [[1, 512, 256], [1, 512, 261]]

  - name: odd_depth
    matrix:
      a: [[1, 256, 263], [1, 259, 263]]
      b: [[1, 263, 256], [1, 263, 261]]

  - name: row_by_matrix
    matrix:
      order: {use: b_orders}
      shape:
        whole: {a: [1, 1, 512], b: [1, 512, 512]}
        odd_columns: {a: [1, 1, 512], b: [1, 512, 517]}
        odd_depth: {a: [1, 1, 519], b: [1, 519, 512]}
        odd: {a: [1, 1, 519], b: [1, 519, 517]}
        batched: {a: [32, 1, 128], b: [32, 128, 64]}

  - name: matrix_by_column
    matrix:
      order: {plain: {}, a_transposed: {a.layout: channels_last}}
      shape:
        whole: {a: [1, 512, 512], b: [1, 512, 1]}
        odd_rows: {a: [1, 515, 512], b: [1, 512, 1]}
        odd_depth: {a: [1, 512, 519], b: [1, 519, 1]}
        odd: {a: [1, 515, 519], b: [1, 519, 1]}
        batched: {a: [32, 64, 128], b: [32, 128, 1]}

  - name: vectors
    matrix:
      order: {plain: {}}
      shape:
        outer_whole: {a: [1, 256, 1], b: [1, 1, 256]}
        outer_odd: {a: [1, 259, 1], b: [1, 1, 261]}
        dot_whole: {a: [1, 1, 131072], b: [1, 131072, 1]}
        dot_odd: {a: [1, 1, 131075], b: [1, 131075, 1]}

  - name: batches
    matrix:
      order: {use: b_orders}
      shape:
        whole: {a: [32, 64, 64], b: [32, 64, 64]}
        odd: {a: [33, 35, 37], b: [33, 37, 39]}
        one_b: {a: [4, 128, 128], b: [1, 128, 128]}
        one_a: {a: [1, 128, 128], b: [4, 128, 128]}
        heads: {a: [2, 8, 77, 64], b: [2, 8, 64, 77]}
        shared_by_heads: {a: [2, 8, 32, 64], b: [2, 1, 64, 96]}
        rank_5: {a: [2, 1, 4, 32, 32], b: [1, 3, 4, 32, 32]}

  - name: rare_types
    matrix:
      dtype:
        fp64: {dtype: fp64, compute_dtype: io}
        int8: {dtype: int8, compute_dtype: int32, c.dtype: int32}
        fp8: {dtype: fp8_e4m3, c.dtype: bf16}
        fp16_to_fp32: {dtype: fp16, c.dtype: fp32}
        bf16_to_fp32: {dtype: bf16, c.dtype: fp32}
      order: {use: b_orders}
      shape:
        whole: {a: [1, 256, 512], b: [1, 512, 256]}
        odd_rows: {a: [1, 259, 256], b: [1, 256, 256]}
        one_row: {a: [1, 1, 512], b: [1, 512, 512]}

  - name: accumulating
    with: {alpha: 0.5, beta: 1}
    matrix:
      order: {use: b_orders}
      shape:
        whole: {a: [1, 256, 256], b: [1, 256, 256]}
        one_row: {a: [1, 1, 256], b: [1, 256, 256]}
        one_column: {a: [1, 256, 256], b: [1, 256, 1]}
    exclude: [{order: b_transposed, shape: one_column}]
