# Few elements, far apart. With a stride of 2^29 + 256, which fits 32 bits, index 2 lies past 2^30 elements (2^31 bytes
# in 16 bits, 2^32 in fp32), index 4 past 2^31 elements and index 8 past 2^32. The gaps cost little.
format: 1
sets:
  reach:
    samples_past_2_32_bytes: {dtype: fp32, x: [3, 8, 5, 6], x.strides: &samples [536871168, 30, 6, 1], y.strides: *samples}
    samples_past_2_32: {dtype: bf16, x: [9, 8, 5, 6], x.strides: *samples, y.strides: *samples}
    rows_past_2_31: {dtype: bf16, x: [2, 8, 5, 6], x.strides: &rows [48, 6, 536871168, 1], y.strides: *rows}
    rows_past_2_32: {dtype: fp16, x: [2, 8, 9, 6], x.strides: *rows, y.strides: *rows}
  reach_of_gradients:
    samples_past_2_32_bytes: {dtype: fp32, x: [3, 8, 5, 6], dy.strides: *samples, dx.strides: *samples}
    samples_past_2_31: {dtype: fp16, x: [5, 8, 5, 6], dx.strides: *samples}
    samples_past_2_32: {dtype: bf16, x: [9, 8, 5, 6], x.strides: *samples, dy.strides: *samples, dx.strides: *samples}
    rows_past_2_32: {dtype: fp16, x: [2, 8, 9, 6], x.strides: *rows, dy.strides: *rows, dx.strides: *rows}

defaults:
  tier: full

cases:
  - name: images
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, w: [8, 8, 3, 3], padding: 1}
        conv_dgrad: {op: conv_dgrad, w: [8, 8, 3, 3], padding: 1}
        conv_wgrad: {op: conv_wgrad, w: [8, 8, 3, 3], padding: 1}
        pooling: {op: pooling, mode: max, window: 3, padding: 1}
        resample: {op: resample, mode: nearest, output_size: [5, 4]}
        resample_backward: {op: resample_backward, mode: bilinear, output_size: [5, 4]}
        batchnorm: {op: batchnorm}
        batchnorm_inference: {op: batchnorm_inference}
        groupnorm: {op: groupnorm, groups: 2}
        layernorm: {op: layernorm}
        rmsnorm: {op: rmsnorm}
        softmax: {op: softmax}
        softmax_backward: {op: softmax_backward}
        rope: {op: rope}
        rope_backward: {op: rope_backward}
      reach: {use: reach}

  - name: gradients
    matrix:
      problem:
        pooling: {op: pooling_backward, mode: max, window: 3, padding: 1}
        batchnorm: {op: batchnorm_backward}
        groupnorm: {op: groupnorm_backward, groups: 2}
        layernorm: {op: layernorm_backward, mean: auto, inv_variance: auto}
        rmsnorm: {op: rmsnorm_backward}
      reach: {use: reach_of_gradients}

  - name: matmul
    description: The leading dimension is far, so the offsets are within one matrix.
    op: matmul
    matrix:
      reach:
        past_2_31_bytes: {dtype: bf16, a: [1, 3, 3], b: [1, 3, 3]}
        past_2_32_bytes: {dtype: fp32, a: [1, 3, 3], b: [1, 3, 3]}
        past_2_31: {dtype: fp16, a: [1, 5, 5], b: [1, 5, 5]}
        past_2_32: {dtype: bf16, a: [1, 9, 9], b: [1, 9, 9]}
      order:
        by_rows: {a.strides: &by_rows [16, 536871168, 1], b.strides: *by_rows, c.strides: *by_rows}
        by_columns: {a.strides: &by_columns [16, 1, 536871168], b.strides: *by_columns, c.strides: *by_columns}

  - name: attention
    with: {dtype: bf16}
    matrix:
      direction:
        forward: {op: sdpa}
        backward: {op: sdpa_backward}
      reach:
        samples_past_2_31_bytes: {q: [3, 2, 16, 64], q.strides: &by_sample [536871168, 1024, 64, 1], k.strides: *by_sample,
                                  v.strides: *by_sample, o.strides: *by_sample}
        samples_past_2_32: {q: [9, 2, 16, 64], q.strides: *by_sample, k.strides: *by_sample, v.strides: *by_sample,
                            o.strides: *by_sample}
        queries_past_2_31: {q: [1, 2, 5, 64], k: [1, 2, 16, 64], q.strides: &by_token [128, 64, 536871168, 1],
                            o.strides: *by_token}
        keys_past_2_32: {q: [1, 2, 16, 64], k: [1, 2, 9, 64], k.strides: *by_token, v.strides: *by_token}
        mask_past_2_31: {q: [5, 1, 16, 64], attn_mask: [5, 1, 16, 16], attn_mask.strides: [536871168, 256, 16, 1]}
        mask_rows_past_2_32: {q: [1, 1, 9, 64], k: [1, 1, 16, 64], attn_mask: auto, attn_mask.strides: [16, 16, 536871168, 1]}
        stats_past_2_31: {q: [5, 1, 16, 64], stats: auto, stats.strides: [536871168, 16, 1, 1]}

  - name: other_ops
    description: Inputs and outputs past 2^32 elements, or in fp32 past 2^32 bytes.
    matrix:
      problem:
        pointwise: {op: pointwise, mode: add, dtype: fp16, in_0: [9, 64], in_0.strides: &far [536871168, 1],
                    in_1.strides: *far, out_0.strides: *far}
        pointwise_bytes: {op: pointwise, mode: gelu_fwd, in_0: [3, 64], in_0.strides: *far, out_0.strides: *far}
        reduction_of_rows: {op: reduction, mode: add, dtype: fp16, in: [9, 64], out: [9, 1], in.strides: *far, out.strides: *far}
        reduction_of_columns: {op: reduction, mode: max, dtype: fp16, in: [9, 64], out: [1, 64], in.strides: *far}
        reduction_bytes: {op: reduction, mode: add, in: [3, 64], out: [1, 1], in.strides: *far}
        matmul_batches: {op: matmul, dtype: fp16, a: [9, 16, 16], b: [9, 16, 16], a.strides: &batches [536871168, 16, 1],
                         b.strides: *batches, c.strides: *batches}
        sdpa_gradients: {op: sdpa_backward, dtype: fp16, q: [9, 2, 16, 64], do.strides: *by_sample, dq.strides: *by_sample,
                         dk.strides: *by_sample, dv.strides: *by_sample}
        sdpa_pages: {op: sdpa, dtype: fp16, q: [3, 2, 1, 64], k: [9, 2, 16, 64], page_table: auto, seq_len_q: auto,
                     seq_len_kv: auto, seq_len_kv.fill: {constant: 48}, k.strides: *by_sample, v.strides: *by_sample}
        quantize: {op: block_scale_quantize, dtype: bf16, x: [9, 64], block_size: 32, y.dtype: fp8_e4m3, x.strides: *far,
                   y.strides: *far}
        dequantize: {op: block_scale_dequantize, dtype: bf16, x: [9, 64], block_size: 32, x.dtype: fp8_e4m3, x.strides: *far,
                     y.strides: *far}
        cross_entropy: {op: cross_entropy, dtype: bf16, x: [9, 64], x.strides: *far}
        cross_entropy_backward: {op: cross_entropy_backward, dtype: bf16, x: [9, 64], x.strides: *far, dx.strides: *far}
        cross_entropy_bytes: {op: cross_entropy_backward, x: [3, 64], x.strides: *far, dx.strides: *far}
        topk: {op: topk, dtype: bf16, x: [9, 64], k: 8, x.strides: *far, values.strides: *far}
        gather: {op: gather, dtype: bf16, x: [9, 64], indices: [9], x.strides: *far, y.strides: *far}
        gather_bytes: {op: gather, x: [3, 64], indices: [3], x.strides: *far, y.strides: *far}
        scatter_add: {op: scatter_add, dtype: bf16, x: [9, 64], indices: [9], x.strides: *far, updates.strides: *far,
                      y.strides: *far}
        moe_experts: {op: moe_grouped_matmul, dtype: bf16, token: [1, 72, 64], weight: [9, 64, 32],
                      weight.strides: [536871168, 1, 64], first_token_offset.fill: {values: [0, 8, 16, 24, 32, 40, 48, 56, 64]}}
        moe_tokens: {op: moe_grouped_matmul, <<: &tokens {dtype: bf16, token: [1, 9, 64], weight: [2, 64, 32],
                     token.strides: &by_row [64, 536871168, 1], output.strides: *by_row}}
        moe_tokens_backward: {op: moe_grouped_matmul_backward, <<: *tokens}
        delta_rule: {op: gated_delta_rule, dtype: bf16, q: [9, 2, 64], q.strides: &tokens_apart [536871168, 64, 1],
                     k.strides: *tokens_apart, o.strides: *tokens_apart}

  - name: side_tensors
    description: Statistics, indices, masks, scales, filters and states past 2^31 elements.
    with: {dtype: fp16}
    matrix:
      problem:
        conv_filter: {op: conv_fprop, <<: &filter {x: [2, 8, 5, 6], w: [5, 8, 3, 3], w.strides: [536871168, 9, 3, 1]}}
        conv_filter_gradient: {op: conv_wgrad, <<: *filter}
        pooling_index: {op: pooling, mode: max, x: [5, 8, 5, 6], window: 3, padding: 1, index: auto, index.strides: *samples}
        layernorm_statistics: {op: layernorm, <<: &saved {x: [5, 64], mean: auto, inv_variance: auto, mean.strides: *far,
                               inv_variance.strides: *far}}
        layernorm_saved_statistics: {op: layernorm_backward, <<: *saved}
        rmsnorm_statistics: {op: rmsnorm, x: [5, 64], inv_rms: auto, inv_rms.strides: *far}
        groupnorm_statistics: {op: groupnorm, <<: *saved, groups: 2}
        select_mask: {op: pointwise, mode: binary_select, in_0: [5, 64], in_2: auto, in_2.dtype: bool, in_2.strides: *far}
        sdpa_mask_gradient: {op: sdpa_backward, q: [5, 1, 16, 64], attn_mask: [5, 1, 16, 16], dbias: auto,
                             dbias.strides: [536871168, 256, 16, 1]}
        quantize_scales: {op: block_scale_quantize, x: [5, 64], block_size: 32, y.dtype: fp8_e4m3, scale.strides: *far}
        dequantize_scales: {op: block_scale_dequantize, x: [5, 64], block_size: 32, x.dtype: fp8_e4m3, scale.strides: *far}
        topk_indices: {op: topk, x: [5, 64], k: 8, indices.strides: *far}
        gather_indices: {op: gather, x: [12, 64], indices: [5, 4], indices.strides: *far}
        cross_entropy_targets: {op: cross_entropy, x: [5, 8, 4], reduction: none, target.strides: *far, loss.strides: *far}
        rope_angles: {op: rope, x: [1, 2, 5, 64], freqs.strides: [64, 64, 536871168, 1]}
        delta_rule_states: {op: gated_delta_rule, q: [20, 1, 64], cu_seqlens: [6], initial_state: auto, final_state: auto,
                            initial_state.strides: &states [536871168, 4096, 64, 1], final_state.strides: *states}
