# At rank 3, channels_first is row-major and channels_last is column-major.
format: 1
defaults:
  with: {op: matmul}
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    with: {a: [2, 64, 128], b: [2, 128, 32]}
    matrix:
      layout: [channels_first, channels_last]
      transposed:
        none: {a.layout: channels_first, b.layout: channels_first}
        a: {a.layout: channels_last, b.layout: channels_first}
        b: {a.layout: channels_first, b.layout: channels_last}
        both: {a.layout: channels_last, b.layout: channels_last}

  - name: tails
    tier: standard
    matrix:
      b.layout: [channels_first, channels_last]
      shape:
        one_of_everything: {a: [1, 1, 1], b: [1, 1, 1]}
        dot_product: {a: [2, 1, 71], b: [2, 71, 1]}
        one_row: {a: [1, 1, 64], b: [1, 64, 72]}
        one_column: {a: [1, 72, 64], b: [1, 64, 1]}
        outer_product: {a: [2, 17, 1], b: [2, 1, 15]}
        all_odd: {a: [3, 7, 9], b: [3, 9, 5]}
        rows_129: {a: [1, 129, 32], b: [1, 32, 16]}
        columns_65: {a: [1, 16, 32], b: [1, 32, 65]}
        inner_33: {a: [1, 16, 33], b: [1, 33, 16]}
        inner_127: {a: [2, 31, 127], b: [2, 127, 17]}
        half_tiles: {a: [1, 72, 136], b: [1, 136, 40]}

  - name: batches
    matrix:
      shape:
        none: {a: [24, 32], b: [32, 16]}
        one_a: {a: [1, 8, 16], b: [3, 16, 24]}
        one_b: {a: [3, 8, 16], b: [1, 16, 24]}
        two_axes: {a: [2, 3, 8, 16], b: [2, 3, 16, 8]}
        crossed: {a: [2, 1, 8, 16], b: [1, 3, 16, 8]}
        divisor: {a: [6, 8, 16], b: [2, 16, 8]}

  - name: views
    with: {a: [2, 16, 24], b: [2, 24, 8]}
    matrix:
      view:
        padded_batches: {a.strides: [400, 24, 1], b.strides: [224, 8, 1], c.strides: [136, 8, 1]}
        padded_input_rows: {a.strides: [512, 32, 1], b.strides: [384, 16, 1]}
        padded_output_rows: {c.strides: [256, 16, 1], c.offset: 8}
        odd_row_strides: {a.strides: [400, 25, 1], b.strides: [216, 9, 1], c.strides: [176, 11, 1]}
        no_unit_stride: {a.strides: [768, 48, 2], b.strides: [576, 24, 3], c.strides: [256, 16, 2]}
        interleaved_batches: {a.layout: [1, 0, 2], b.layout: [1, 0, 2], c.layout: [1, 0, 2]}
        unaligned: {a.offset: 1, b.offset: 3, c.offset: 1}

  - name: unit_axes
    description: The stride of a size-1 axis means nothing, yet BLAS calls need a leading dimension.
    matrix:
      view:
        one_matrix: {a: [1, 16, 24], b: [1, 24, 8], a.strides: [1, 24, 1]}
        one_row: {a: [2, 1, 24], b: [2, 24, 8], a.strides: [24, 1, 1]}
        one_column: {a: [2, 16, 24], b: [2, 24, 1], b.strides: [24, 1, 7]}

  - name: many_tiles
    description: Large enough for several tiles and for split sums, with a remainder on every axis.
    tier: standard
    matrix:
      b.layout: [channels_first, channels_last]
      shape:
        aligned: {a: [2, 520, 392], b: [2, 392, 264]}
        odd: {a: [1, 513, 257], b: [1, 257, 383]}
        deep: {a: [1, 40, 16392], b: [1, 16392, 24]}
        skinny: {a: [1, 3, 1032], b: [1, 1032, 2056]}
