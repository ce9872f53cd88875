# Thin problems with more than 65,535 tiles on one axis, which is more than a grid's second or third dimension holds.
format: 1
defaults:
  tier: standard

cases:
  - name: of_8
    matrix:
      dtype: [fp32, bf16]
      problem:
        matmul_rows: {op: matmul, a: [1, 600008, 4], b: [1, 4, 4]}
        matmul_columns: {op: matmul, a: [1, 4, 4], b: [1, 4, 600008]}
        matmul_batch: {op: matmul, a: [600008, 1, 2], b: [600008, 2, 2]}
        conv_fprop_batch: {op: conv_fprop, x: [600008, 2, 1, 1], w: [2, 2, 1, 1]}
        conv_fprop_width: {op: conv_fprop, x: [1, 2, 1, 600008], w: [2, 2, 1, 3]}
        conv_dgrad_height: {op: conv_dgrad, x: [1, 2, 600008, 1], w: [2, 2, 3, 1]}
        conv_wgrad_batch: {op: conv_wgrad, x: [600008, 2, 1, 1], w: [2, 2, 1, 1]}
        sdpa_queries: {op: sdpa, q: [1, 1, 600008, 8], k: [1, 1, 2, 8]}
        softmax_rows: {op: softmax, x: [600008, 1, 1, 2]}
        softmax_backward_columns: {op: softmax_backward, x: [1, 2, 1, 600008], axis: 1}
        layernorm_rows: {op: layernorm, x: [600008, 1, 1, 4]}
        rmsnorm_backward_rows: {op: rmsnorm_backward, x: [600008, 1, 1, 2]}
        batchnorm_batch: {op: batchnorm_inference, x: [600008, 2, 1, 1]}
        pooling_height: {op: pooling, mode: max, x: [1, 1, 600008, 2], window: [1, 2]}
        pooling_backward_batch: {op: pooling_backward, mode: avg, x: [600008, 1, 1, 2], window: [1, 2]}
        reduction_rows: {op: reduction, mode: add, in: [1, 600008, 2], out: [1, 600008, 1]}
        reduction_columns: {op: reduction, mode: max, in: [1, 2, 600008], out: [1, 1, 600008]}
        cross_entropy_samples: {op: cross_entropy, x: [600008, 2], reduction: none}
        gather_indices: {op: gather, x: [50, 2], indices: [600008]}
        topk_rows: {op: topk, x: [600008, 2], k: 1}
        rope_tokens: {op: rope, x: [1, 1, 600008, 2]}
        quantize_rows: {op: block_scale_quantize, x: [1, 600008, 2], block_size: 2, y.dtype: fp8_e4m3}

  - name: of_64
    matrix:
      dtype: [fp32, bf16]
      problem:
        matmul_rows: {op: matmul, a: [1, 4194312, 2], b: [1, 2, 2]}
        matmul_columns: {op: matmul, a: [1, 2, 2], b: [1, 2, 4194312]}
        conv_fprop_width: {op: conv_fprop, x: [1, 1, 1, 4194312], w: [1, 1, 1, 3]}
        transposition: {op: pointwise, mode: identity, in_0: [1, 2, 1, 4194312], in_0.layout: nhwc, out_0.layout: nchw}

  - name: of_256
    tier: full
    matrix:
      problem:
        matmul_rows: {op: matmul, dtype: bf16, a: [1, 16777224, 2], b: [1, 2, 2]}
        matmul_columns: {op: matmul, dtype: fp32, a: [1, 2, 2], b: [1, 2, 16777224]}
        conv_fprop_width: {op: conv_fprop, dtype: fp16, x: [1, 1, 1, 16777224], w: [1, 1, 1, 3]}
        pointwise: {op: pointwise, dtype: fp32, mode: add, in_0: [1, 1, 1, 16777224]}
