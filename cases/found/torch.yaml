# Kinds of problem on which PyTorch has been seen to go wrong, kept small. docs/findings.md describes each.
format: 1
cases:
  - name: dilated_window_holds_only_padding
    description: No cell is the maximum, so the gradient goes nowhere. A start index that is never replaced lies past the plane.
    op: pooling_backward
    with: {mode: max, window: 2, dilation: 3, padding: 1}
    matrix: {x: [[2, 9, 2, 2], [2, 9, 5, 2]]}

  - name: minus_inf_volume
    description: The start index stands, so it must be right on every axis, also in the channels after the last full vector.
    with: {mode: max, x: [2, 17, 5, 6, 5], window: 3, stride: 2, padding: 1, x.fill: {constant: -inf}}
    matrix:
      direction: {forward: {op: pooling, index: auto}, backward: {op: pooling_backward}}
      layout: [ncdhw, ndhwc]

  - name: activation_into_a_view
    description: A packed input selects a fast path, which must still follow the output's strides.
    op: pointwise
    with: {in_0: [2, 8, 5, 7]}
    matrix:
      mode: [gelu_fwd, gelu_bwd, rsqrt, tanh_fwd]
      dtype: [fp32, fp16, bf16]
      output: {nhwc: {out_0.layout: nhwc}, gaps: {out_0.strides: [600, 72, 14, 2]}}

  - name: gradient_where_the_square_overflows
    description: The slope is 0 or 1 there.
    op: pointwise
    with: {in_0: [1, 8, 3, 7], in_1.fill: {values: [1.5, 3e38, -3e38, 1e20, -1e20]}}
    matrix:
      mode: [gelu_bwd, gelu_approx_tanh_bwd, swish_bwd]
      dtype: [fp32, bf16]

  - name: batchnorm_with_16_bit_parameters
    description: The batch's statistics still need fp32.
    op: batchnorm
    with: {x: [4, 8, 5, 6], scale.dtype: io, bias.dtype: io, x.fill: {normal: [50, 1]}}
    matrix: {dtype: [fp16, bf16]}

  - name: layernorm_all_in_one_type
    description: With the saved statistics in 16 bits too, only the sums over the rows can go wrong.
    op: layernorm_backward
    with: {x: [4096, 32], mean.dtype: io, inv_variance.dtype: io, dy.fill: {uniform: [0.5, 1]}}
    matrix: {dtype: [fp16, bf16]}

  - name: nan_with_few_keys
    description: A maximum that skips NaN makes the row look masked.
    op: sdpa
    with: {q: [1, 1, 4, 8], q.fill: {at: [[0, nan]]}}
    matrix:
      k: [[1, 1, 3, 8], [1, 1, 16, 8]]
      dtype: [fp32, fp16, bf16]

  - name: infinite_score
    description: The row has no probabilities, and must not look like a row of zeros.
    op: sdpa
    with: {q: [1, 1, 4, 8], k: [1, 1, 9, 8], attn_mask: auto, attn_mask.fill: {at: [[0, inf]]}}
    matrix: {dtype: [fp32, fp16, bf16]}

  - name: infinite_score_with_more_keys
    description: The score must lie in a full vector, which has 16 lanes with AVX-512.
    op: sdpa
    tier: standard
    with: {q: [1, 1, 4, 8], k: [1, 1, 17, 8], attn_mask: auto, attn_mask.fill: {at: [[0, inf]]}}
    matrix: {dtype: [fp16, bf16]}

  - name: causal_with_scale_zero
    description: Masking before scaling turns -inf into NaN.
    op: sdpa
    with: {q: [1, 2, 9, 16], attn_scale_value: 0, causal_mask: true}
    matrix: {dtype: [fp32, fp16, bf16]}

  - name: tall_single_output_column
    description: Enough rows that one thread gets several, however many threads there are.
    op: conv_fprop
    with: {stride: [1, 3], layout: nhwc}
    matrix:
      shape:
        depthwise_multiplier: {x: [2, 16, 131, 3], w: [32, 1, 3, 3]}
        one_channel: {x: [16, 1, 67, 9], w: [1, 1, 4, 8]}
      dtype: [fp32, bf16]

  - name: one_filter_along_a_row
    description: Eight channels, eight taps and a single filter.
    op: conv_fprop
    with: {x: [1, 8, 1, 12], w: [1, 8, 1, 8]}
    matrix: {dtype: [fp32, fp16, bf16]}

  - name: filter_wider_than_one_column
    description: The outer taps meet only padding, so their gradient is 0.
    op: conv_wgrad
    with: {x: [1, 1, 5, 1], w: [1, 1, 3, 3], padding: 1, stride: 4}
    matrix: {dtype: [fp32, bf16]}

  - name: one_channel_one_tap_strided
    description: With one channel, NHWC and NCHW differ only in a stride that means nothing.
    with: {x: [2, 1, 3, 4], w: [8, 1, 1, 1], stride: [1, 2]}
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      layout: [nchw, nhwc]

  - name: group_ends_with_a_short_slice
    description: The second expert's sum has 42,252 tokens, which is 12 past a multiple of 128.
    op: moe_grouped_matmul_backward
    with: {token: [1, 65544, 8], weight: [2, 8, 8], weight.layout: channels_last, first_token_offset.fill: {values: [0, 23292]}}
    matrix: {dtype: [fp32, fp16, bf16]}

  - name: product_ends_with_a_short_slice
    description: The same sum as a plain product, with a by columns and b by rows, as in the gradient of a linear layer's weight.
    op: matmul
    with: {a: [8, 42252], a.strides: [1, 8], b: [42252, 8]}
    matrix: {dtype: [fp32, fp16, bf16]}

  - name: nearest_gradient_on_a_border
    description: A centre that lies between two cells may read either, but its gradient must go back to the same one.
    op: resample_backward
    tier: standard
    with: {mode: nearest}
    matrix:
      problem:
        image: {x: [1, 1, 12, 1], output_size: [2, 4]}
        volume: {x: [1, 2, 6, 1, 1], output_size: [1, 2, 2], layout: channels_last}

  - name: nearest_gradient_into_gaps
    op: resample_backward
    tier: standard
    with: {mode: nearest, x: [2, 1, 1], x.strides: [68, 4, 1]}

  - name: infinity_ends_an_odd_sum
    description: A kernel that takes terms in pairs must not pair the last one with a zero, which makes NaN of an infinity.
    op: matmul
    tier: standard
    with: {a: [64, 17], b: [17, 32]}
    matrix:
      dtype: [fp16, bf16]
      operand: {in_a: {a.fill: {at: [[-1, inf]]}}, in_b: {b.fill: {at: [[-1, inf]]}}}
