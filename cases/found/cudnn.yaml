# Problems on which cuDNN has been seen to go wrong, kept small. docs/findings.md describes each.
format: 1
cases:
  - name: bf16_partial_sums
    description: Split sums of a weight gradient are rounded to bf16, by an engine that declares no such thing.
    op: conv_wgrad
    with: {x: [8, 32, 28, 28], w: [32, 32, 3, 3], padding: 1, layout: nhwc}
    matrix: {dtype: [bf16, fp16]}

  - name: filter_in_another_order
    description: With one channel, a filter stored neither channels first nor last is read as if it were.
    with: {x: [2, 1, 6, 6], w: [2, 1, 2, 2], w.layout: [2, 3, 0, 1]}
    matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: [fp32, fp16]}

  - name: one_filter_in_another_order
    description: With one channel and one filter, engine 71 takes the problem too.
    op: conv_dgrad
    tier: standard
    with: {x: [1, 1, 1, 1], w: [1, 1, 2, 2], padding: 1, w.layout: [3, 1, 2, 0]}

  - name: padding_on_one_side
    with: {x: [1, 1, 1, 2], w: [1, 1, 1, 2]}
    matrix:
      op: [conv_dgrad, conv_wgrad]
      side: {before: {pre_padding: [0, 1]}, after: {post_padding: [0, 1]}}

  - name: fp16_input_gradient_of_two_taps
    op: conv_dgrad
    with: {dtype: fp16, x: [2, 2, 43, 4], w: [1, 2, 1, 2]}

  - name: reduction_of_rank_three
    op: reduction
    with: {layout: channels_last}
    matrix:
      problem:
        largest: {mode: amax, in: [1, 2, 3], out: [1, 1, 3]}
        sum: {mode: add, in: [1, 2, 1], out: [1, 1, 1]}

  - name: softmax_gradient_with_a_unit_axis
    op: softmax_backward
    with: {x: [1, 2, 2, 1], layout: channels_last, axis: 2}

  - name: unaligned_batchnorm_scale
    op: batchnorm
    with: {x: [1, 4, 1, 2], mean: auto, inv_variance: auto, scale.offset: 1}

  - name: bias_over_a_batch
    description: A linear layer's bias, added to activations of rank 3.
    op: pointwise
    with: {mode: add, in_0: [2, 16, 128], in_1: [1, 1, 128]}
    matrix: {dtype: [fp32, bf16]}

  - name: log_softmax_between_layouts
    op: softmax
    with: {x: [1, 2, 2], log: true, x.layout: channels_last}

  - name: weight_gradient_in_another_order
    op: conv_wgrad
    tier: standard
    with: {x: [1, 2, 1], w: [2, 2, 1], dtype: bf16, dw.layout: [2, 1, 0]}

  - name: rmsnorm_gradient_of_a_square_by_columns
    op: rmsnorm_backward
    tier: standard
    with: {x: [1, 2, 2], layout: channels_last}

  - name: packed_statistics_in_fp32
    op: sdpa
    tier: standard
    with: {q: [1, 2, 1, 8], k: [1, 1, 1, 8], stats: auto, ragged: true, seq_len_kv: [1, 1, 1, 1]}

  - name: one_operand_in_fp8
    tier: standard
    graph:
      left: {op: block_scale_dequantize, x: [1, 1, 32], block_size: [1, 32]}
      right: {op: block_scale_dequantize, x: [1, 32, 1], block_size: [32, 1]}
      mm: {op: matmul, a: left.y, b: right.y}
    matrix:
      side:
        left: {left.x.dtype: fp8_e4m3, layout: channels_last}
        right: {right.x.dtype: fp8_e4m3}

  - name: gaps_in_one_input
    description: With a packed output, so that no stray write hides the wrong values.
    tier: standard
    with: {x: [2, 8, 5, 6], w: [8, 8, 3, 3], padding: 1}
    matrix:
      input:
        x_of_wgrad: {op: conv_wgrad, x.strides: &padded_samples [256, 30, 6, 1]}
        dy_of_wgrad: {op: conv_wgrad, dy.strides: *padded_samples}
        dy_of_dgrad: {op: conv_dgrad, dy.strides: *padded_samples}

  - name: fp8_amax_with_low_scores
    description: Every score is below 0, so a key of zeros that pads a tile would have the largest gradients.
    op: sdpa_backward
    tier: standard
    with: {dtype: fp8_e4m3, q: [1, 2, 64, 128], layout: bshd, stats: auto, stats.layout: bhsd,
           q.fill: {uniform: [0, 1]}, k.fill: {uniform: [-1, 0]},
           descale_q: auto, descale_k: auto, descale_v: auto, descale_o: auto, descale_do: auto,
           scale_s: auto, descale_s: auto, scale_dp: auto, descale_dp: auto,
           scale_dq: auto, scale_dk: auto, scale_dv: auto, amax_dq: auto, amax_dk: auto, amax_dv: auto}
    matrix:
      keys: {tail: {k: [1, 2, 16, 128]}, half_a_tile: {k: [1, 2, 64, 128]}, whole_tile: {k: [1, 2, 128, 128]}}
