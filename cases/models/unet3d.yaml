format: 1
defaults:
  tier: standard
  matrix:
    dtype: [fp32, fp16, bf16]
    layout: [ncdhw, ndhwc]

cases:
  - name: conv
    matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad], layer: {use: unet3d}}

  - name: batchnorm
    with: {x: [2, 64, 8, 16, 16]}
    matrix: {pass: {use: batchnorm_training_passes}}

  - name: pooling
    with: {x: [1, 32, 16, 32, 32], mode: max, window: 2, stride: 2}
    matrix: {op: [pooling, pooling_backward]}

  - name: softmax
    with: {x: [1, 3, 16, 32, 32], axis: 1}
    matrix: {op: [softmax, softmax_backward]}
