# What `transpose`, `expand` and slicing make of each operand, parameters and indices included.
format: 1
defaults:
  tier: standard

sets:
  of_x:
    transposed: {x.layout: &transposed [0, 1, 3, 2]}
    batch_inside: {x.layout: &batch_inside [1, 0, 2, 3]}
    every_other: {x.strides: &every_other [2048, 256, 32, 2], x.offset: 1}
    one_sample_expanded: {x.strides: &one_sample [0, 64, 8, 1]}
    one_channel_expanded: {x.strides: [64, 0, 8, 1]}
  of_dy:
    transposed: {dy.layout: *transposed}
    every_other: {dy.strides: *every_other, dy.offset: 1}
    of_a_sum: {dy.strides: [0, 0, 0, 0]}
    of_a_mean_over_planes: {dy.strides: [8, 1, 0, 0]}

cases:
  - name: input
    with: {x: [2, 8, 8, 8]}
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, w: [8, 8, 3, 3], padding: 1}
        conv_1x1: {op: conv_fprop, w: [8, 8, 1, 1]}
        depthwise: {op: conv_fprop, w: [8, 1, 3, 3], padding: 1}
        conv_wgrad: {op: conv_wgrad, w: [8, 8, 3, 3], padding: 1}
        max_pooling: {op: pooling, mode: max, window: 2, stride: 2, index: auto}
        avg_pooling: {op: pooling, mode: avg, window: 2, stride: 2}
        pooling_backward: {op: pooling_backward, mode: max, window: 2, stride: 2}
        nearest: {op: resample, mode: nearest, coordinates: asymmetric}
        bilinear: {op: resample, mode: bilinear}
        batchnorm: {op: batchnorm}
        batchnorm_inference: {op: batchnorm_inference_variance_ext}
        batchnorm_backward: {op: batchnorm_backward}
        groupnorm: {op: groupnorm, groups: 2}
        layernorm: {op: layernorm}
        rmsnorm: {op: rmsnorm}
        softmax: {op: softmax}
        log_softmax: {op: softmax, log: true, axis: 1}
        cross_entropy: {op: cross_entropy}
        topk: {op: topk, k: 3}
        argmax: {op: topk, k: 1, axis: 1}
        gather: {op: gather, indices: [5], axis: 1}
        scatter_add: {op: scatter_add, indices: [5], axis: 1}
        rope: {op: rope}
      view: {use: of_x}

  - name: gradient
    with: {dy: [2, 8, 8, 8]}
    matrix:
      problem:
        conv_dgrad: {op: conv_dgrad, x: &image [2, 8, 8, 8], w: [8, 8, 3, 3], padding: 1}
        conv_wgrad: {op: conv_wgrad, x: *image, w: [8, 8, 3, 3], padding: 1}
        max_pooling: {op: pooling_backward, mode: max, x: [2, 8, 16, 16], window: 2, stride: 2}
        avg_pooling: {op: pooling_backward, mode: avg, x: [2, 8, 16, 16], window: 2, stride: 2}
        resample: {op: resample_backward, mode: bilinear, x: [2, 8, 4, 4]}
        batchnorm: {op: batchnorm_backward, x: *image}
        groupnorm: {op: groupnorm_backward, x: *image, groups: 2}
        layernorm: {op: layernorm_backward, x: *image}
        rmsnorm: {op: rmsnorm_backward, x: *image}
        log_softmax: {op: softmax_backward, log: true}
        rope: {op: rope_backward}
      view: {use: of_dy}

  - name: reduction
    op: reduction
    with: {in: *image}
    matrix:
      mode: [add, max]
      out: [[2, 8, 8, 1], [1, 8, 8, 8], [1, 1, 1, 1]]
      view:
        transposed: {in.layout: *transposed}
        every_other: {in.strides: *every_other, in.offset: 1}
        expanded: {in.strides: *one_sample}

  - name: matmul
    op: matmul
    matrix:
      dtype: [fp32, fp16]
      view:
        row_of_a_transposed: {a: [1, 64], b: [64, 48], a.strides: [1, 5], a.offset: 2}
        column_of_the_result: {a: [48, 64], b: [64, 1], c.strides: [5, 1], c.offset: 2}
        strided_dot: {a: [1, 64], b: [64, 1], a.strides: [192, 3], b.strides: [2, 1]}
        sliced_by_column: {a: [48, 64], b: [64, 1], a.strides: [80, 1], a.offset: 8}
        row_by_sliced: {a: [1, 64], b: [64, 48], b.strides: [1, 80], b.offset: 8}
        transposed_slices: {a: [32, 64], b: [64, 48], a.strides: [1, 40], b.strides: [1, 80]}
        later_matrices: {a: [2, 32, 64], b: [2, 64, 48], a.offset: 2048, b.offset: 3072, c.offset: 1536}
        expanded_a: {a: [4, 32, 64], b: [4, 64, 48], a.strides: [0, 64, 1]}
        expanded_transposed_b: {a: [4, 32, 64], b: [4, 64, 48], b.strides: [0, 1, 64]}
        gradient_of_a_sum: {a: [32, 64], b: [64, 48], a.strides: [0, 0]}
        expanded_vector: {a: [48, 64], b: [64, 1], b.strides: [0, 1]}
        heads_inside_tokens: {a: [2, 4, 32, 16], b: [2, 4, 16, 32], a.layout: bshd, b.layout: [0, 3, 1, 2]}

  - name: side_tensors
    matrix:
      problem:
        conv_transposed_filter: {op: conv_fprop, <<: &conv {x: *image, w: [8, 8, 3, 3]}, w.layout: *batch_inside}
        conv_expanded_filter: {op: conv_fprop, <<: *conv, w.strides: [0, 0, 3, 1]}
        depthwise_expanded_filter: {op: conv_fprop, x: *image, w: [8, 1, 3, 3], w.strides: [0, 9, 3, 1]}
        dgrad_transposed_filter: {op: conv_dgrad, <<: *conv, w.layout: *batch_inside}
        batchnorm_parameters: {op: batchnorm, x: *image, scale.strides: &apart [16, 2, 1, 1], bias.strides: *apart, bias.offset: 1}
        batchnorm_statistics: {op: batchnorm_inference_variance_ext, x: *image, mean.strides: *apart, variance.strides: *apart,
                               variance.offset: 1}
        groupnorm_parameters: {op: groupnorm, x: *image, groups: 2, scale.strides: *apart, bias.strides: *apart, bias.offset: 1}
        layernorm_parameters: {op: layernorm, x: &rows [5, 64], scale: [1, 64], scale.strides: &spaced [128, 2],
                               bias.strides: *spaced, bias.offset: 1}
        layernorm_backward_scale: {op: layernorm_backward, x: *rows, scale: [1, 64], scale.strides: *spaced}
        rmsnorm_scale: {op: rmsnorm, x: *rows, scale.strides: *spaced}
        loss_targets: {op: cross_entropy, x: *rows, target.strides: [3], target.offset: 1}
        loss_weights: {op: cross_entropy, x: *rows, weight: auto, weight.strides: [2], weight.offset: 1}
        loss_gradient_targets: {op: cross_entropy_backward, x: *rows, target.strides: [3], target.offset: 1}
        loss_gradient_expanded: {op: cross_entropy_backward, x: *rows, reduction: none, dloss.strides: [0]}
        gather_sliced_indices: {op: gather, x: *rows, indices: [4, 6], indices.strides: [9, 1], indices.offset: 1}
        gather_expanded_indices: {op: gather, x: *rows, indices: [4, 6], indices.strides: [0, 1]}
        scatter_expanded_updates: {op: scatter_add, x: *rows, indices: [9], updates.strides: [0, 0]}
        scatter_strided_updates: {op: scatter_add, x: *rows, indices: [9], updates.strides: *spaced}
        select_transposed_mask: {op: pointwise, mode: binary_select, in_0: *rows, in_2: auto, in_2.dtype: bool, in_2.layout: [1, 0]}
        rope_strided_positions: {op: rope, x: [2, 2, 8, 64], positions: [2, 8], positions.strides: [20, 2], positions.offset: 1}
        quantize_expanded: {op: block_scale_quantize, x: *rows, x.strides: [0, 1], block_size: 32, y.dtype: fp8_e4m3}
        delta_rule_gates: {op: gated_delta_rule, dtype: bf16, q: [20, 2, 64], g.strides: &gates [4, 1], beta_gate.strides: *gates,
                           beta_gate.offset: 2}
        delta_rule_states: {op: gated_delta_rule, dtype: bf16, q: [20, 2, 64], initial_state: auto, final_state: auto,
                            initial_state.layout: *transposed}

  - name: attention
    with: {q: [2, 2, 32, 64]}
    matrix:
      pass:
        fp32: {op: sdpa}
        fp16: {op: sdpa, dtype: fp16}
        bf16_backward: {op: sdpa_backward, dtype: bf16}
      view:
        transposed_q: {q.layout: *transposed}
        transposed_v: {v.layout: *transposed}
        expanded_q: {q.strides: [0, 2048, 64, 1]}
        slice_of_a_cache: {k.strides: &cache [16384, 8192, 64, 1], v.strides: *cache, k.offset: 512, v.offset: 512}
        expanded_mask: {attn_mask: [2, 2, 32, 32], attn_mask.strides: [32, 0, 0, 1]}
        sliced_mask: {attn_mask: [2, 1, 32, 32], attn_mask.strides: [1320, 1320, 41, 1], attn_mask.offset: 3}

  - name: attention_gradient
    op: sdpa_backward
    with: {q: [2, 2, 32, 64], dtype: fp16}
    matrix:
      view: {of_a_sum: {do.strides: [0, 0, 0, 0]}, transposed: {do.layout: *transposed}}
