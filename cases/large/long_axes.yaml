# Thin problems with one axis past 65,535, the limit of a grid's second and third dimensions and of a 16-bit index.
format: 1
sets:
  batch:
    conv_fprop: {op: conv_fprop, x: [65543, 1, 1, 2], w: [1, 1, 1, 2]}
    conv_dgrad: {op: conv_dgrad, x: [65543, 1, 1, 2], w: [1, 1, 1, 2]}
    conv_wgrad: {op: conv_wgrad, x: [65543, 1, 1, 2], w: [1, 1, 1, 2]}
    pooling: {op: pooling, mode: max, x: [65543, 1, 1, 2], window: [1, 2]}
    pooling_backward: {op: pooling_backward, mode: avg, x: [65543, 1, 1, 2], window: [1, 2]}
    batchnorm: {op: batchnorm, x: [65543, 1, 1, 1], mean: auto, inv_variance: auto}
    batchnorm_inference: {op: batchnorm_inference, x: [65543, 1, 1, 1]}
    batchnorm_from_variance: {op: batchnorm_inference_variance_ext, x: [65543, 1, 1, 1]}
    batchnorm_backward: {op: batchnorm_backward, x: [65543, 1, 1, 1], mean: auto, inv_variance: auto}
    layernorm: {op: layernorm, x: [65543, 1, 1, 2]}
    layernorm_backward: {op: layernorm_backward, x: [65543, 1, 1, 2], mean: auto, inv_variance: auto}
    rmsnorm: {op: rmsnorm, x: [65543, 1, 1, 2]}
    rmsnorm_backward: {op: rmsnorm_backward, x: [65543, 1, 1, 2]}
    pointwise: {op: pointwise, mode: add, in_0: [65543, 1, 1, 1]}
    matmul: {op: matmul, a: [65543, 1, 2], b: [65543, 2, 1]}
    reduction: {op: reduction, mode: add, in: [65543, 1, 2], out: [65543, 1, 1]}
    softmax: {op: softmax, x: [65543, 2, 1, 1], axis: 1}
    softmax_backward: {op: softmax_backward, x: [65543, 2, 1, 1], axis: 1}
    sdpa: {op: sdpa, q: [65543, 1, 1, 1], k: [65543, 1, 2, 1]}
    sdpa_backward: {op: sdpa_backward, q: [65543, 1, 1, 1], k: [65543, 1, 2, 1]}
    quantize: {op: block_scale_quantize, x: [65543, 1, 2], block_size: 2, y.dtype: fp8_e4m3}
    dequantize: {op: block_scale_dequantize, x: [65543, 1, 2], block_size: 2, x.dtype: fp8_e4m3}

  images:
    batch: {x: [65543, 8, 1, 2]}
    channels: {x: [2, 65544, 1, 2]}
    height: {x: [1, 8, 65543, 2]}
    width: {x: [1, 8, 1, 65543]}

defaults:
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: batch
    matrix: {problem: {use: batch}}

  - name: conv
    tier: standard
    combine: pairwise
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      layout: [nchw, nhwc]
      axis:
        batch: {x: [65543, 8, 1, 2], w: [8, 8, 1, 2]}
        filters: {x: [1, 8, 1, 2], w: [65544, 8, 1, 1]}
        groups: {x: [1, 65544, 2, 3], w: [65544, 1, 2, 2], tier: full}  # some engines launch once for each group
        height: {x: [1, 8, 65543, 1], w: [8, 8, 3, 1]}
        width: {x: [1, 8, 1, 65543], w: [8, 8, 1, 3]}

  - name: pooling
    tier: standard
    combine: pairwise
    with: {window: [1, 2]}
    matrix: {op: [pooling, pooling_backward], mode: [max, avg], layout: [nchw, nhwc], axis: {use: images}}

  - name: batchnorm
    tier: standard
    combine: pairwise
    matrix: {pass: {use: batchnorm_passes}, layout: [nchw, nhwc], axis: {use: images}}

  - name: others
    tier: standard
    matrix:
      problem:
        layernorm_row: {op: layernorm, x: [2, 1, 1, 131080], forward_phase: training}
        layernorm_backward_row: {op: layernorm_backward, x: [2, 1, 1, 131080], mean: auto, inv_variance: auto}
        rmsnorm_row: {op: rmsnorm, x: [2, 1, 1, 131080], forward_phase: training}
        rmsnorm_backward_row: {op: rmsnorm_backward, x: [2, 1, 1, 131080]}
        softmax_row: {op: softmax, x: [2, 1, 1, 131080]}
        softmax_columns: {op: softmax, x: [1, 3, 1, 65543], axis: 1}
        matmul_batch: {op: matmul, a: [65543, 1, 8], b: [1, 8, 8]}
        matmul_rows: {op: matmul, a: [1, 65544, 8], b: [1, 8, 8]}
        matmul_columns: {op: matmul, a: [1, 8, 8], b: [1, 8, 65544]}
        sdpa_batch: {op: sdpa, q: [65543, 1, 1, 8], k: [65543, 1, 2, 8]}
        sdpa_heads: {op: sdpa, q: [1, 65543, 1, 8], k: [1, 65543, 2, 8]}
        sdpa_keys: {op: sdpa, q: [1, 1, 2, 8], k: [1, 1, 65543, 8]}
        sdpa_backward_queries: {op: sdpa_backward, q: [1, 1, 65543, 8], k: [1, 1, 4, 8]}
