# Sizes that people really multiply. Libraries tune a kernel for each, which the small cases never select.
format: 1
defaults:
  tier: standard
  with: {op: matmul}
  matrix: {dtype: [fp32, fp16, bf16]}

cases:
  - name: few_rows
    description: A wide linear layer while decoding. The inner size need not fill a warp's loads.
    with: {b.layout: channels_last}
    matrix:
      shape:
        one_row: {a: [1, 1, 344], b: [1, 344, 4096]}
        one_row_odd: {a: [1, 1, 257], b: [1, 257, 4099]}
        two_rows: {a: [1, 2, 512], b: [1, 512, 2048]}
        five_rows: {a: [1, 5, 1376], b: [1, 1376, 1024]}
        sixteen_rows: {a: [1, 16, 4096], b: [1, 4096, 256]}
        one_column: {a: [1, 4096, 344], b: [1, 344, 1]}

  - name: whole_tiles
    with: {a: [1, 256, 256], b: [1, 256, 512]}
    matrix:
      dtype: [fp32, fp16, bf16, fp64]
      operands:
        plain: {}
        a_transposed: {a.layout: channels_last}
        b_transposed: {b.layout: channels_last}
        both_transposed: {a.layout: channels_last, b.layout: channels_last}
        odd_offsets: {a.offset: 1, b.offset: 3}
        sliced: {a.strides: [66048, 258, 1], b.strides: [131840, 515, 1]}

  - name: smallest
    description: What a first test or a minimal reproducer has.
    matrix:
      shape:
        row_by_matrix: {a: [1, 5], b: [5, 3]}
        matrix_by_column: {a: [3, 5], b: [5, 1]}
        outer: {a: [3, 1], b: [1, 3]}
        two: {a: [2, 2], b: [2, 2]}
        three: {a: [3, 3], b: [3, 3]}
        sliced_column: {a: [3, 3], b: [3, 1], a.strides: [4, 1], b.strides: [4, 1]}
