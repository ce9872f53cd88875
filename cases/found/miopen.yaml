# Kinds of problem on which MIOpen has been seen to go wrong, kept small. docs/findings/miopen.md describes each.
format: 1
cases:
  - {name: scale_one, op: sdpa, with: {q: [1, 3, 11, 8], attn_scale_value: 1}}
  - {name: scale_half, op: sdpa, with: {q: [1, 3, 11, 8], attn_scale_value: 0.5}}

  - name: another_scale
    description: What a handle prepares for these shapes must not hold on to the first scale.
    sequence: [scale_one, scale_half]

  - {name: maximum_nchw, op: reduction, with: {mode: max, in: [2, 7, 5, 6], out: [2, 1, 5, 6], layout: nchw}}
  - {name: maximum_nhwc, op: reduction, with: {mode: max, in: [2, 7, 5, 6], out: [2, 1, 5, 6], layout: nhwc}}

  - name: another_layout
    description: What a handle prepares for these shapes must not be taken for other strides.
    sequence: [maximum_nchw, maximum_nhwc]

  - name: odd_count_of_channel_vectors
    description: Twelve channels are three vectors of four, so threads that work in pairs leave one over.
    with: {x: [2, 12, 4, 4], layout: nhwc, mean: auto, inv_variance: auto}
    matrix: {op: [batchnorm, batchnorm_backward], dtype: [fp16, bf16]}

  - name: groups_of_a_channel_slice
    description: Where a group starts follows from the stride of the channels, and from no other.
    op: conv_fprop
    with: {x: [2, 4, 5, 6], w: [4, 2, 3, 3], groups: 2}
    matrix:
      view:
        nchw: {layout: nchw, x.strides: [240, 30, 6, 1]}
        nhwc: {layout: nhwc, x.strides: [240, 1, 48, 8]}
