# The rarer types have kernels of their own, which are seldom tried on sizes that leave a tail.
format: 1
defaults:
  tier: standard

sets:
  eight_bits: [fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, int8]

cases:
  - name: attention
    op: sdpa
    with: {dtype: fp8_e4m3, layout: bshd, stats: auto, stats.layout: bhsd, descale_q: auto, descale_k: auto,
           descale_v: auto, scale_s: auto, descale_s: auto, scale_o: auto, amax_o: auto}
    matrix:
      shape:
        one_query: {q: [2, 4, 1, 128], k: [2, 1, 257, 128]}
        few_keys: {q: [1, 2, 129, 128], k: [1, 2, 17, 128]}
        head_size_64: {q: [1, 2, 65, 64], k: [1, 2, 193, 64]}
        head_size_80: {q: [1, 2, 100, 80]}
        head_size_96: {q: [1, 2, 100, 96]}
        head_size_256: {q: [1, 2, 136, 256]}
        head_sizes_192_and_128: {q: [1, 2, 136, 192], v: [1, 2, 136, 128]}
      band: {none: {}, causal: {causal_mask: true}, window: {causal_mask: true, left_bound: 40}}

  - name: matmul
    op: matmul
    with: {b.layout: channels_last, c.dtype: bf16}
    matrix:
      dtype: [fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz]
      shape:
        one_row: {a: [1, 1, 272], b: [1, 272, 144]}
        few_rows: {a: [1, 7, 144], b: [1, 144, 80]}
        rows_129: {a: [1, 129, 48], b: [1, 48, 272]}
        all_odd: {a: [2, 33, 71], b: [2, 71, 19]}

  - name: block_scaled_matmul
    graph:
      left: {op: block_scale_dequantize}
      right: {op: block_scale_dequantize, x.layout: channels_last}
      mm: {op: matmul, a: left.y, b: right.y}
    with: {dtype: bf16}
    matrix:
      format:
        mxfp8: &mx {left.x.dtype: fp8_e4m3, left.scale.dtype: fp8_e8m0, left.block_size: [1, 32],
                    right.x.dtype: fp8_e4m3, right.scale.dtype: fp8_e8m0, right.block_size: [32, 1]}
        mxfp4: {<<: *mx, left.x.dtype: fp4_e2m1, right.x.dtype: fp4_e2m1}
        nvfp4: {left.x.dtype: fp4_e2m1, left.scale.dtype: fp8_e4m3, left.block_size: [1, 16],
                right.x.dtype: fp4_e2m1, right.scale.dtype: fp8_e4m3, right.block_size: [16, 1]}
      shape: &blocks
        one_row: {left.x: [1, 1, 128], right.x: [1, 128, 128]}
        rows_129: {left.x: [1, 129, 128], right.x: [1, 128, 64]}
        columns_136: {left.x: [1, 48, 64], right.x: [1, 64, 136]}
        three_blocks: {left.x: [2, 17, 96], right.x: [2, 96, 40]}
        nine_blocks: {left.x: [1, 128, 288], right.x: [1, 288, 128]}

  - name: narrow_weights
    graph:
      right: {op: block_scale_dequantize, x.layout: channels_last, block_size: [32, 1], scale.dtype: io}
      mm: {op: matmul, b: right.y}
    matrix:
      dtype: [bf16, fp16]
      right.x.dtype: [int4, fp4_e2m1, int8]
      shape:
        one_row: {mm.a: [1, 1, 256], right.x: [1, 256, 72]}
        three_blocks: {mm.a: [1, 17, 96], right.x: [1, 96, 33]}

  - name: experts
    op: moe_grouped_matmul
    with: {dtype: fp8_e4m3, output.dtype: bf16, weight.layout: channels_last}
    matrix:
      shape:
        aligned: {token: [1, 128, 128], weight: [4, 128, 128]}
        tails: {token: [1, 70, 144], weight: [5, 144, 48]}

  - name: narrowing
    op: pointwise
    with: {mode: identity}
    matrix:
      dtype: [fp32, bf16]
      out_0.dtype: [fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, fp4_e2m1]
      in_0: &tails [[1, 1, 1, 7], [1, 3, 5, 34], [1, 1, 3, 1027]]

  - name: widening
    op: pointwise
    with: {mode: identity, out_0.dtype: bf16}
    matrix:
      dtype: [fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, fp4_e2m1, int8]
      in_0: *tails

  - name: norms_to_fp8
    with: {dtype: bf16, y.dtype: fp8_e4m3}
    matrix:
      op: [layernorm, rmsnorm]
      x: [[5, 1, 1, 72], [3, 1, 1, 1027], [17, 1, 1, 1024]]

  - name: moved_bytes
    matrix:
      dtype: {use: eight_bits}
      problem:
        gather: {op: gather, x: [12, 37], indices: [9]}
        max_pooling: {op: pooling, mode: max, x: [2, 19, 7, 9], window: 3, stride: 2, layout: nhwc}
