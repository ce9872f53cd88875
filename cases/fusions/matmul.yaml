format: 1
defaults:
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: bias_gelu
    graph: &bias_activation
      mm: {op: matmul}
      bias: {op: pointwise, mode: add, in_0: mm.c}
      act: {op: pointwise, in_0: bias.out_0}
    matrix:
      act.mode: [gelu_fwd, gelu_approx_tanh_fwd]
      mm.b.layout: [channels_first, channels_last]
      shape:
        ordinary: {mm.a: [2, 32, 64], mm.b: [1, 64, 48], bias.in_1: [1, 1, 48]}
        odd: {mm.a: [2, 17, 23], mm.b: [2, 23, 9], bias.in_1: [1, 1, 9]}
        bias_for_each_row: {mm.a: [1, 24, 32], mm.b: [1, 32, 24], bias.in_1: [1, 24, 1]}

  - name: product_passes_fp16
    description: Only the scaled result has to fit the output.
    graph:
      mm: {op: matmul, a: [1, 16, 64], b: [1, 64, 16], a.fill: {uniform: [50, 60]}, b.fill: {uniform: [50, 60]}}
      scale: {op: pointwise, mode: mul, in_0: mm.c, in_1: [1, 1, 1], in_1.fill: {constant: 0.01}}

  - name: gated
    description: The gate of a SwiGLU layer.
    graph:
      mm: {op: matmul, a: [1, 32, 64], b: [1, 64, 48]}
      act: {op: pointwise, mode: swish_fwd, in_0: mm.c}
      gate: {op: pointwise, mode: mul, in_0: act.out_0}

  - name: block_scaled
    graph:
      left: {op: block_scale_dequantize, x: [1, 128, 128], block_size: [1, 32], scale.dtype: fp8_e8m0}
      right: {op: block_scale_dequantize, x: [1, 128, 128], block_size: [32, 1], scale.dtype: fp8_e8m0}
      mm: {op: matmul, a: left.y, b: right.y}
    with: {right.x.layout: channels_last, right.scale.layout: channels_last}
    matrix:
      dtype: [fp32, bf16]
      format:
        mxfp8: {left.x.dtype: fp8_e4m3, right.x.dtype: fp8_e4m3}
        mxfp4: {left.x.dtype: fp4_e2m1, right.x.dtype: fp4_e2m1}

  - name: invalid
    graph: *bias_activation
    with: {mm.a: [1, 32, 64], mm.b: [1, 64, 48], bias.in_1: [1, 1, 48], act.mode: gelu_fwd}
    unhappy: [{name: bias_too_short, with: {bias.in_1: [1, 1, 40]}, invalid: pointwise.broadcast}]
