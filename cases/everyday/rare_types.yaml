# Vectors, outer products and long axes have kernels of their own in the rarer types too.
format: 1
defaults:
  tier: standard

sets:
  types:
    fp64: {dtype: fp64, compute_dtype: io}
    int8: {dtype: int8, compute_dtype: int32, c.dtype: int32}
    fp8: {dtype: fp8_e4m3, c.dtype: bf16}
    fp16_to_fp32: {dtype: fp16, c.dtype: fp32}

cases:
  - name: matmul
    op: matmul
    matrix:
      dtype: {use: types}
      shape:
        outer_whole: {a: [512, 1], b: [1, 512]}
        outer_odd: {a: [259, 1], b: [1, 261]}
        one_column: {a: [512, 256], b: [256, 1]}
        dot: {a: [1, 4099], b: [4099, 1]}
        odd: {a: [131, 135], b: [135, 133]}
        a_transposed: {a: [256, 128], b: [128, 256], a.layout: [1, 0]}
        batch: {a: [33, 32, 32], b: [33, 32, 32]}
        long_rows: {a: [65543, 4], b: [4, 4]}
        long_columns: {a: [4, 4], b: [4, 65543]}
        long_batch: {a: [65543, 2, 2], b: [65543, 2, 2]}

  - name: millions_of_tiles
    op: matmul
    tier: full
    matrix:
      dtype: {use: types}
      shape:
        rows: {a: [9530399, 4], b: [4, 4]}
        columns: {a: [4, 4], b: [4, 9530399]}

  - name: fp64
    with: {dtype: fp64, compute_dtype: io}
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, <<: &layer {x: [2, 32, 32, 32], w: [32, 32, 3, 3], padding: 1}}
        conv_dgrad: {op: conv_dgrad, <<: *layer}
        conv_wgrad: {op: conv_wgrad, <<: *layer}
        conv_batch: {op: conv_fprop, x: [65543, 2, 1, 2], w: [2, 2, 1, 2]}
        pooling_batch: {op: pooling, mode: max, x: [65543, 1, 1, 2], window: [1, 2]}
        batchnorm_batch: {op: batchnorm, x: [65543, 2]}
        softmax_rows: {op: softmax, x: [65543, 3]}
        softmax_row: {op: softmax, x: [2, 65543]}
        sum_of_all: {op: reduction, mode: add, in: [131075], out: [1]}
        sum_of_columns: {op: reduction, mode: add, in: [2, 65543], out: [1, 65543]}
        sort: {op: topk, x: [65543], k: 65543}
        add: {op: pointwise, mode: add, in_0: [131075]}
