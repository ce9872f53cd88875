# Products with integer operands, and with several steps behind them.
format: 1
defaults:
  tier: standard

cases:
  - name: two_residuals
    graph:
      mm: {op: matmul}
      bias: {op: pointwise, mode: add, in_0: mm.c}
      first: {op: pointwise, in_0: bias.out_0, in_1: auto}
      second: {op: pointwise, mode: add, in_0: first.out_0, in_1: auto}
    matrix:
      dtype: [fp32, fp16, bf16]
      first.mode: [add, mul]
      shape:
        wide: {mm.a: [1, 40, 64], mm.b: [1, 64, 136], bias.in_1: [1, 1, 136]}
        tall: {mm.a: [1, 136, 64], mm.b: [1, 64, 40], bias.in_1: [1, 1, 40]}

  - name: int8_bias
    description: The operands are small, so that the result fits in int8.
    graph:
      mm: {op: matmul, b.layout: channels_last, a.fill: &small {uniform: [-1.4, 1.4]}, b.fill: *small}
      bias: {op: pointwise, mode: add, in_0: mm.c, in_1.dtype: fp32, in_1.fill: {values: [-20, 3, 11, 0, -7]}}
    with: {dtype: int8}
    matrix:
      bias.out_0.dtype: [int8, fp16, fp32]
      shape:
        whole_tiles: {mm.a: [1, 64, 64], mm.b: [1, 64, 128], bias.in_1: [1, 1, 128]}
        tails: {mm.a: [1, 51, 48], mm.b: [1, 48, 80], bias.in_1: [1, 1, 80]}

  - name: integer_weights
    description: A kernel takes several blocks in a step, and a row may end within one.
    graph:
      weights: {op: block_scale_dequantize, x.layout: channels_last, block_size: [32, 1]}
      mm: {op: matmul, b: weights.y}
    matrix:
      dtype: [fp16, bf16]
      weights.x.dtype: [int4, int8]
      shape:
        five_blocks_one_row: {mm.a: [1, 1, 160], weights.x: [1, 160, 48]}
        six_blocks: {mm.a: [1, 24, 192], weights.x: [1, 192, 48]}
        deep: {mm.a: [1, 24, 2112], weights.x: [1, 2112, 48]}
