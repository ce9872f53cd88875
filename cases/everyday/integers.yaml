# Integers, with values that a detour through a float or a signed type would change.
format: 1
defaults:
  tier: standard

sets:
  types_of_x:
    uint8: {dtype: uint8, x.fill: &uint8 {uniform: [0, 255]}}
    int8: {dtype: int8, x.fill: &int8 {uniform: [-128, 127]}}
    int32: {dtype: int32, compute_dtype: io, x.fill: &int32 {uniform: [-1e9, 1e9]}}
    int64: {dtype: int64, compute_dtype: io, x.fill: &int64 {uniform: [-1e15, 1e15]}}

cases:
  - name: moved
    matrix:
      dtype: {use: types_of_x}
      problem:
        gather: {op: gather, x: [64, 33], indices: [70]}
        argmax: {op: topk, x: [5, 1027], k: 1}
        sort: {op: topk, x: [3, 2051], k: 2051, largest: false, stable: true}
        max_pooling: {op: pooling, mode: max, x: [1, 32, 9, 9], window: 3, stride: 2, padding: 1}
        nearest: {op: resample, mode: nearest, coordinates: asymmetric, x: [1, 3, 9, 9], output_size: 20}

  - name: pointwise
    op: pointwise
    with: {in_0: [7, 37]}
    matrix:
      dtype:
        uint8: {dtype: uint8, in_0.fill: {uniform: [128, 200]}, in_1.fill: {uniform: [0, 50]}}
        int16: {dtype: int16, in_0.fill: &int16 {uniform: [-16000, 16000]}, in_1.fill: *int16}
        int32: {dtype: int32, compute_dtype: io, in_0.fill: *int32, in_1.fill: *int32}
        int64: {dtype: int64, compute_dtype: io, in_0.fill: *int64, in_1.fill: *int64}
      mode: [add, sub, max_op, min_op, cmp_lt, binary_select]

  - name: to_floats
    op: pointwise
    with: {mode: identity, in_0: [7, 37], out_0.dtype: fp32}
    matrix:
      dtype:
        uint8: {dtype: uint8, in_0.fill: *uint8}
        int32: {dtype: int32, in_0.fill: *int32}
        int64: {dtype: int64, in_0.fill: *int64}
        bool: {dtype: bool}

  - name: reduction
    op: reduction
    matrix:
      dtype:
        uint8: {dtype: uint8, compute_dtype: int32, out.dtype: int32, in.fill: *uint8}
        int32: {dtype: int32, compute_dtype: io, in.fill: {uniform: [-1e6, 2e6]}}
        int64: {dtype: int64, compute_dtype: io, in.fill: {uniform: [-1e12, 2e12]}}
      mode: [add, max, min]
      over:
        rows: {in: [5, 1027], out: [5, 1]}
        columns: {in: [1027, 5], out: [1, 5]}

  - name: scatter_add
    op: scatter_add
    with: {x: [12, 33], indices: [70], compute_dtype: io}
    matrix:
      dtype:
        int32: {dtype: int32, updates.fill: {uniform: [-1e7, 2e7]}}
        int64: {dtype: int64, updates.fill: {uniform: [-1e12, 2e12]}}

  - name: matmul
    op: matmul
    with: {a: [17, 40], b: [40, 24], compute_dtype: io, a.fill: &factors {uniform: [-5000, 5000]}, b.fill: *factors}
    matrix: {dtype: [int32, int64]}

  - name: conv
    op: conv_fprop
    with: {dtype: int8, compute_dtype: int32, y.dtype: int32, x: [1, 32, 16, 16], layout: nhwc}
    matrix:
      x.dtype: [int8, uint8]
      layer:
        1x1: {w: [64, 32, 1, 1]}
        3x3: {w: [64, 32, 3, 3], padding: 1}
        3x3_strided: {w: [64, 32, 3, 3], stride: 2, padding: 1}
        depthwise: {w: [32, 1, 3, 3], padding: 1}

  - name: products
    op: pointwise
    with: {in_0: [7, 37], compute_dtype: io}
    matrix:
      dtype: [int32, int64]
      function:
        mul: {mode: mul, in_0.fill: &roots {uniform: [-46000, 46000]}, in_1.fill: *roots}
        neg: {mode: neg, in_0.fill: *int32}
        abs: {mode: abs, in_0.fill: *int32}
        equal_but_for_one: {mode: cmp_eq, in_0.fill: {values: [16777216, 16777217]}, in_1.fill: {constant: 16777216}}
        pow: {mode: pow, in_0.fill: {values: [-3, 2, 0, 1, 3]}, in_1.fill: {values: [0, 1, 2, 7, 18, 19]}}
        pow_past_the_bits: {mode: pow, in_0.fill: {values: [0, 1, -1]}, in_1.fill: {values: [32, 33, 64, 65, 256]}}

  - name: all_and_any
    op: reduction
    with: {dtype: bool}
    matrix:
      test:
        all: {mode: min, in.fill: {constant: 1, at: [[0, 0], [-1, 0]]}}
        any: {mode: max, in.fill: {constant: 0, at: [[0, 1], [-1, 1]]}}
      over:
        short_rows: {in: [33, 2], out: [33, 1]}
        rows: {in: [5, 1027], out: [5, 1]}
        columns: {in: [1027, 5], out: [1, 5]}
        everything: {in: [70001], out: [1]}

  - name: masks
    with: {dtype: bool}
    matrix:
      problem:
        count: {op: reduction, mode: add, in: [5, 1027], out: [5, 1], out.dtype: int32, compute_dtype: int32}
        gather: {op: gather, x: [64, 33], indices: [70]}
        transposition: {op: pointwise, mode: identity, in_0: [65, 33], in_0.layout: [1, 0]}
        broadcast_and: {op: pointwise, mode: logical_and, in_0: [65, 33], in_1: [65, 1]}
