# The axes past 65,535 that large/long_axes.yaml lacks: those of lines, volumes and the remaining ops.
format: 1
defaults:
  tier: standard

sets:
  axes:
    line: {x: [1, 2, 65543]}
    channels_of_a_line: {x: [1, 65544, 2]}
    depth: {x: [1, 1, 65543, 2, 2]}
    volumes: {x: [32772, 2, 2, 2, 2]}

cases:
  - name: lines_and_volumes
    matrix:
      problem:
        max_pooling: {op: pooling, mode: max, window: 2, index: auto}
        avg_pooling: {op: pooling, mode: avg, window: 2}
        max_pooling_backward: {op: pooling_backward, mode: max, window: 2}
        avg_pooling_backward: {op: pooling_backward, mode: avg, window: 2}
        batchnorm: {op: batchnorm}
        groupnorm: {op: groupnorm}
        groupnorm_backward: {op: groupnorm_backward}
      axis: {use: axes}

  - name: resample
    matrix:
      op: [resample, resample_backward]
      mode: [nearest, bilinear]
      axis:
        line: {x: [1, 1, 40000], output_size: 80000}
        channels: {x: [1, 65544, 1, 1], output_size: [1, 2]}
        height: {x: [1, 1, 40000, 1], output_size: [80000, 2]}
        depth: {x: [1, 1, 40000, 1, 1], output_size: [80000, 1, 2]}

  - name: conv
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      dtype: [fp32, fp16]
      axis:
        line: {x: [1, 2, 65543], w: [2, 2, 3], padding: 1}
        batch_of_lines: {x: [65543, 1, 3], w: [2, 1, 3]}
        batch_of_depthwise: {x: [65543, 2, 1, 2], w: [2, 1, 1, 2]}
        depth: {x: [1, 1, 65543, 1, 2], w: [2, 1, 3, 1, 1]}
        taps: {x: [1, 1, 65550], w: [1, 1, 65543]}

  - name: others
    matrix:
      dtype: [fp32, bf16]
      problem:
        matmul_depth: {op: matmul, a: [2, 65543], b: [65543, 3]}
        matmul_two_batch_axes: {op: matmul, a: [257, 257, 1, 2], b: [257, 257, 2, 2]}
        pointwise_broadcast_rows: {op: pointwise, mode: add, in_0: [65543, 3], in_1: [1, 3]}
        pointwise_transposed: {op: pointwise, mode: mul, in_0: [2, 65543, 2], in_1.layout: [2, 1, 0]}
        batchnorm_rows: {op: batchnorm, x: [131075, 2], mean: auto, inv_variance: auto}
        topk_columns: {op: topk, x: [3, 65543], k: 2, axis: 0}
        argmax_at_the_end: {op: topk, x: [2, 131075], k: 1, x.fill: {at: [[131074, 50], [-2, 50]]}}
        loss_pixels: {op: cross_entropy, x: [1, 2, 65543], reduction: none}
        loss_pixels_backward: {op: cross_entropy_backward, x: [1, 2, 65543], reduction: none}
        rope_heads: {op: rope, x: [1, 65543, 1, 2]}
        rope_backward_tokens: {op: rope_backward, x: [1, 1, 65543, 2]}
        dequantize_rows: {op: block_scale_dequantize, x: [1, 65543, 2], block_size: 2, x.dtype: fp8_e4m3}
