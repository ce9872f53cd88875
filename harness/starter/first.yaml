# yaml-language-server: $schema=../cases.schema.json
format: 1
cases:
  - name: small_convolution
    op: conv_fprop
    with: {x: [2, 8, 9, 9], w: [16, 8, 3, 3], padding: 1}
    matrix:                    # every combination is a test
      dtype: [fp32, fp16, bf16]
      layout: [nchw, nhwc]
      stride: [1, 2]
    unhappy:                   # one change, which the library must refuse
      - {name: channels_differ, with: {w: [16, 5, 3, 3]}, invalid: conv.groups}

  - name: batchnorm_then_relu
    graph:
      bn: {op: batchnorm_inference, x: [2, 8, 8, 8]}
      act: {op: pointwise, mode: relu_fwd, in_0: bn.y}
