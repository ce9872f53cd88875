# Over 100,000 positive terms along a strided axis, where even a running sum in fp32 drifts.
# Serial sums are legal, so the drift shows in `error_ratio`; a narrower accumulator fails.
format: 1
defaults:
  tier: standard
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: long_serial_sums
    matrix:
      problem:
        wgrad: {op: conv_wgrad, x: [8, 4, 128, 128], w: [4, 4, 1, 1], x.fill: &small {uniform: [0.1, 0.3]}, dy.fill: *small}
        avg_pooling: {op: pooling, mode: avg, x: [1, 4, 320, 320], window: 320, x.fill: *small}
        batchnorm: {op: batchnorm, x: [8, 4, 128, 128], mean: auto, inv_variance: auto, x.fill: *small}
        batchnorm_backward: {op: batchnorm_backward, x: [8, 4, 128, 128], dy.fill: *small}
        layernorm_backward: {op: layernorm_backward, x: [8, 128, 128, 4], dy.fill: *small}
        sum: {op: reduction, mode: add, in: [8, 4, 128, 128], out: [1, 4, 1, 1], in.fill: *small}
        norm2: {op: reduction, mode: norm2, in: [8, 4, 128, 128], out: [1, 4, 1, 1], in.fill: *small}
        softmax: {op: softmax, x: [1, 131072, 1, 4], axis: 1, log: true, x.fill: *small}
