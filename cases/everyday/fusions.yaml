# Layers that frameworks and serving libraries run as one kernel.
format: 1
defaults:
  tier: standard

cases:
  - name: conv_bias
    graph:
      conv: {op: conv_fprop}
      bias: {op: pointwise, mode: add, in_0: conv.y}
    matrix:
      storage: {fp32: {}, fp16: {dtype: fp16}, bf16_last: {dtype: bf16, layout: channels_last}}
      layer:
        1x1: {conv.x: [1, 64, 32, 32], conv.w: [64, 64, 1, 1], bias.in_1: [1, 64, 1, 1]}
        3x3: {conv.x: [2, 32, 32, 32], conv.w: [64, 32, 3, 3], conv.padding: 1, bias.in_1: [1, 64, 1, 1]}
        stem: {conv.x: [1, 3, 64, 64], conv.w: [32, 3, 7, 7], conv.stride: 2, conv.padding: 3, bias.in_1: [1, 32, 1, 1]}
        two_groups: {conv.x: [2, 32, 16, 16], conv.w: [32, 16, 3, 3], bias.in_1: [1, 32, 1, 1]}
        line: {conv.x: [2, 32, 256], conv.w: [32, 32, 3], bias.in_1: [1, 32, 1]}

  - name: transposed_conv_bias
    graph:
      conv: {op: conv_dgrad, x: [2, 32, 32, 32], w: [32, 32, 4, 4], stride: 2, padding: 1}
      bias: {op: pointwise, mode: add, in_0: conv.dx, in_1: [1, 32, 1, 1]}
    matrix: {dtype: [fp32, fp16], layout: [nchw, nhwc]}

  - name: causal_conv_swish
    graph:
      conv: {op: conv_fprop, x: [2, 64, 259], w: [64, 1, 4], pre_padding: 3, post_padding: 0}
      bias: {op: pointwise, mode: add, in_0: conv.y, in_1: [1, 64, 1]}
      act: {op: pointwise, mode: swish_fwd, in_0: bias.out_0}
    matrix: {dtype: [fp32, bf16], layout: [channels_first, channels_last]}

  - name: gated_activation
    graph:
      act: {op: pointwise}
      gate: {op: pointwise, mode: mul, in_0: act.out_0}
    matrix:
      dtype: [fp16, bf16]
      act.mode: [swish_fwd, gelu_approx_tanh_fwd]
      act.in_0: [[1, 1, 14336], [1, 33, 1001]]

  - name: gated_activation_to_fp8
    graph:
      act: {op: pointwise, mode: swish_fwd}
      gate: {op: pointwise, mode: mul, in_0: act.out_0}
      quantize: {op: block_scale_quantize, x: gate.out_0, block_size: 128, y.dtype: fp8_e4m3}
    with: {dtype: bf16}
    matrix: {act.in_0: [[1, 1, 2048], [1, 33, 384]]}

  - name: norm_to_fp8
    graph:
      norm: {op: rmsnorm}
      quantize: {op: block_scale_quantize, x: norm.y, block_size: 128, y.dtype: fp8_e4m3}
    matrix: {dtype: [fp16, bf16], norm.x: [[1, 1, 7168], [1, 33, 1024]]}

  - name: reduced_function
    graph:
      function: {op: pointwise, mode: mul, in_0: [1, 65, 1027]}
      sum: {op: reduction, mode: add, in: function.out_0}
    matrix: {dtype: [fp32, bf16], sum.out: [[1, 65, 1], [1, 1, 1027], [1, 1, 1]]}

  - name: block_scaled_product
    graph:
      left: {op: block_scale_dequantize}
      right: {op: block_scale_dequantize, x: [1, 512, 256], x.layout: channels_last}
      mm: {op: matmul, a: left.y, b: right.y}
    with: {dtype: bf16}
    matrix:
      format:
        fp8_by_tile: &fp8 {left.x.dtype: fp8_e4m3, right.x.dtype: fp8_e4m3, left.block_size: [1, 128], right.block_size: [128, 128]}
        fp8_by_row: {<<: *fp8, left.block_size: [1, 512], right.block_size: [512, 1]}
        int8_by_row: {left.x.dtype: int8, right.x.dtype: int8, left.block_size: [1, 512], right.block_size: [512, 1]}
        nvfp4: {left.x.dtype: fp4_e2m1, left.scale.dtype: fp8_e4m3, left.block_size: [1, 16],
                right.x.dtype: fp4_e2m1, right.scale.dtype: fp8_e4m3, right.block_size: [16, 1]}
      left.x: [[1, 1, 512], [1, 67, 512], [1, 256, 512]]

  - name: requantized_conv
    description: An 8-bit convolution has a scale and a bias for each filter.
    graph:
      conv: {op: conv_fprop, x: [2, 32, 16, 16], x.fill: &few_units {uniform: [-3, 3]}, w.fill: *few_units}
      scale: {op: pointwise, mode: mul, in_0: conv.y, in_1: [1, 32, 1, 1], in_1.dtype: fp32, in_1.fill: {uniform: [0.1, 0.4]}}
      bias: {op: pointwise, mode: add, in_0: scale.out_0, in_1: [1, 32, 1, 1], in_1.dtype: fp32}
    matrix:
      types:
        int8: {dtype: int8}
        int8_to_fp32: {dtype: int8, bias.out_0.dtype: fp32}
        fp8_to_fp16: {dtype: fp8_e4m3, bias.out_0.dtype: fp16}
      layout: [nhwc, nchw]
      conv.w: [[32, 32, 1, 1], [32, 32, 3, 3], [32, 1, 3, 3]]

  - name: normalized
    description: A reduction whose result is broadcast back over its input.
    graph:
      total: {op: reduction, in: [64, 96]}
      each: {op: pointwise, in_0: total.in, in_1: total.out}
    matrix:
      dtype: [fp32, fp16]
      function:
        unit_length: {total.mode: norm2, each.mode: div}
        unit_sum: {total.mode: norm1, each.mode: div}
        unit_peak: {total.mode: amax, each.mode: div}
        centred: {total.mode: avg, each.mode: sub}
        below_the_peak: {total.mode: max, each.mode: sub}
      total.out: [[64, 1], [1, 96], [1, 1]]
