format: 1
defaults:
  tier: standard
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [nchw, nhwc]

cases:
  - name: conv
    matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad], layer: {use: mobilenet}}

  - name: batchnorm_relu6
    graph:
      bn: {op: batchnorm_inference_variance_ext, x: [2, 192, 28, 28], epsilon: 0.001}
      act: {op: pointwise, mode: relu_fwd, relu_upper_clip: 6, in_0: bn.y}

  - name: squeeze_and_excite
    matrix:
      step:
        squeeze: {op: reduction, mode: avg, in: [2, 120, 28, 28], out: [2, 120, 1, 1]}
        excite: {op: pointwise, mode: mul, in_0: [2, 120, 28, 28], in_1: [2, 120, 1, 1]}
