format: 1
defaults:
  tier: standard
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: conv
    matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad], layer: {use: resnet50}}

  - name: batchnorm
    matrix: {pass: {use: batchnorm_passes}, x: [[2, 64, 56, 56], [4, 2048, 7, 7]]}

  - name: pooling
    matrix:
      op: [pooling, pooling_backward]
      layer:
        stem: {x: [1, 64, 112, 112], mode: max, window: 3, stride: 2, padding: 1}
        head: {x: [2, 2048, 7, 7], mode: avg, window: 7}

  - name: bottleneck_end
    graph:
      conv: {op: conv_fprop, x: [2, 256, 14, 14], w: [1024, 256, 1, 1]}
      bias: {op: pointwise, mode: add, in_0: conv.y, in_1: [1, 1024, 1, 1]}
      residual: {op: pointwise, mode: add, in_0: bias.out_0}
      act: {op: pointwise, mode: relu_fwd, in_0: residual.out_0}
