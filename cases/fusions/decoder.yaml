# What serving and training libraries fuse in a transformer, besides the epilogues of products.
format: 1
defaults:
  tier: standard
  matrix: {dtype: [fp32, fp16, bf16]}

cases:
  - name: scaled_softmax
    graph:
      scale: {op: pointwise, mode: mul, in_0: [2, 2, 9, 77], in_1: [1, 1, 1, 1], in_1.fill: {constant: 0.3}}
      softmax: {op: softmax, x: scale.out_0}
    matrix:
      softmax.log: [false, true]

  - name: scaled_softmax_of_huge_logits
    description: A fused multiply-add rounds the peak's product otherwise than the search for the peak did.
    graph:
      scale: {op: pointwise, mode: mul, in_0: [4, 8], in_0.fill: {at: [[3, 3e10], [8, 5e11], [23, 7e12], [28, 9e13]]},
              in_1: [1, 1], in_1.fill: {constant: 0.3}}
      softmax: {op: softmax, x: scale.out_0}
    matrix: {dtype: [fp32, bf16]}

  - name: masked_softmax
    graph:
      mask: {op: pointwise, mode: add, in_1.fill: {values: [0, -inf, 0, 0, -10000]}}
      softmax: {op: softmax, x: mask.out_0}
    matrix:
      shape:
        tails: {mask.in_0: [2, 2, 9, 77], mask.in_1: [2, 1, 9, 77]}
        long_rows: {mask.in_0: [2, 2, 4, 4096], mask.in_1: [2, 1, 1, 4096]}

  - name: routing
    description: Routers have a kernel for each common count of experts.
    graph:
      best: {op: topk, x: scores.out_0}
      scores: {op: pointwise, mode: sigmoid_fwd}
    matrix:
      experts:
        2_of_8: {scores.in_0: [33, 8], best.k: 2}
        6_of_160: {scores.in_0: [5, 160], best.k: 6}
        8_of_128: {scores.in_0: [5, 128], best.k: 8}
        8_of_256: {scores.in_0: [1, 256], best.k: 8}
    with: {best.values: auto}

  - name: residual_norm
    graph:
      sum: {op: pointwise, mode: add}
      norm: {x: sum.out_0}
    with: {sum.out_0.virtual: false}
    matrix:
      norm.op: [rmsnorm, layernorm]
      shape:
        decoding: {sum.in_0: [1, 4096], norm.scale: [1, 4096]}
        tails: {sum.in_0: [7, 1001], norm.scale: [1, 1001]}

  - name: groupnorm_swish
    graph:
      norm: {op: groupnorm, x: [2, 320, 8, 8], groups: 32}
      act: {op: pointwise, mode: swish_fwd, in_0: norm.y}
    matrix: {layout: [nchw, nhwc]}

  - name: quantized_weights
    description: Only the weights are quantised. One row, and fewer columns than a tile, each have their own kernel.
    graph:
      weights: {op: block_scale_dequantize, x.layout: channels_last, scale.layout: channels_last}
      mm: {op: matmul, b: weights.y}
    matrix:
      dtype: [fp16, bf16]
      format:
        mxfp4: {weights.x.dtype: fp4_e2m1, weights.scale.dtype: fp8_e8m0, weights.block_size: [32, 1]}
        nvfp4: {weights.x.dtype: fp4_e2m1, weights.scale.dtype: fp8_e4m3, weights.block_size: [16, 1]}
        mxfp8: {weights.x.dtype: fp8_e4m3, weights.scale.dtype: fp8_e8m0, weights.block_size: [32, 1]}
        int4: {weights.x.dtype: int4, weights.scale.dtype: io, weights.block_size: [128, 1]}
      shape:
        one_row: {mm.a: [1, 1, 512], weights.x: [1, 512, 128]}
        few_columns: {mm.a: [1, 1, 384], weights.x: [1, 384, 5]}
        tails: {mm.a: [1, 33, 384], weights.x: [1, 384, 72]}
