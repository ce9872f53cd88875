# PyTorch on a GPU. The known faults were seen on NVIDIA's H100 and H200; docs/repros/torch_cuda.py shows each.
format: 1
supports:
  - {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: &usual [fp32, fp16, bf16], case: [ordinary, grouped, tails]}
  - {op: [batchnorm*, layernorm*, softmax*, matmul, sdpa*], dtype: *usual, case: ordinary}

# It takes empty tensors, tensors without a batch axis, one number for every axis, and operands that broadcast.
allows: [tensor.empty, tensor.strides, conv.axes, pooling.axes, pooling.rank, matmul.rank, sdpa.rank, sdpa.batch]

known:
  # Pooling.
  - when: {op: pooling_backward, mode: avg*, rank: [3, 4], x.layout: {not: channels_first}, pre_padding: {not: 0}}
    reason: wrong_value
    why: In NHWC, the gradient of padded average pooling lands on the wrong cells.
  - when: {op: [pooling, pooling_backward], mode: max, x.layout: nhwc, x.fill: constant, nonfinite: true}
    reason: wrong_value
    why: In NHWC, a window of -inf gets index 0, wherever it lies.
  - when: {op: pooling_backward, mode: max, case: dilated_window_holds_only_padding}
    reason: wrong_value
    why: A dilated window that holds only padding gets the index of a cell outside it, which takes its gradient.

  # Attention.
  - when: &unaligned {op: [sdpa, sdpa_backward], engine: [flash, efficient, cudnn], id: "*unaligned*"}
    reason: run_error
    why: &alignment The fused kernels are chosen without a look at the tensors' alignment.
  - {when: *unaligned, reason: wrong_value, why: *alignment}
  - when: {op: sdpa_backward, engine: cudnn, case: [views, gradient_views]}
    reason: wrong_value
    why: A cached cuDNN graph is used for a gradient with other strides.
    flaky: true
  - when: {op: [sdpa, sdpa_backward], engine: cudnn, "attn_mask.shape[-1]": 1}
    reason: run_error
    why: A mask that is broadcast along the keys ends in a misaligned address.
  - when: {op: [sdpa, sdpa_backward], engine: cudnn, case: more_queries_than_keys, causal_mask_bottom_right: true}
    reason: wrong_value
    why: A row that a boolean mask hides entirely attends to every key.
  - when: {op: [sdpa, sdpa_backward], engine: [flash, cudnn], causal_mask: true, attn_scale_value: {max: 0}}
    reason: wrong_value
    why: With a causal mask, a scale of 0 or less gives NaN, and wrong gradients.
  - when: {op: [sdpa, sdpa_backward], engine: flash, "q.shape[0]": {min: 65536}}
    reason: run_error
    why: The batch is past a launch limit.
  - when: {op: [sdpa, sdpa_backward], engine: efficient, "q.shape[1]": {min: 65536}}
    reason: run_error
    why: The heads are past a launch limit.
  - when: {op: sdpa, engine: flash, tensor: stats, got: inf, expected: nan}
    reason: wrong_value
    why: A row with a NaN gets the statistic of a masked row.
  - when: {op: [sdpa, sdpa_backward], dtype: &half [fp16, bf16], rule: [sdpa.keys, sdpa.head_size]}
    reason: crash
    why: Once cuDNN has refused a problem, the same problem crashes.
    flaky: true

  # Device faults and lost values elsewhere.
  - when: {op: [batchnorm, batchnorm_backward], engine: default, dtype: [fp32, fp16], x.offset: [1, 3]}
    reason: run_error
    why: An unaligned tensor goes to cuDNN, and ends in a misaligned address.
  - when: {op: conv_fprop, dtype: fp16, engine: cudnn, layout: nhwc, nonfinite: true, got: 0, expected: [inf, -inf]}
    reason: wrong_value
    why: cuDNN's choice turns an output of -inf into 0.
  - when: {op: pointwise, mode: gelu_approx_tanh_bwd, in_1.fill: values, nonfinite: false, got: nan}
    reason: wrong_value
    why: Where the square of x overflows, the gradient is NaN.
  - when: {op: [conv_dgrad, conv_wgrad], rule: conv.output}
    reason: accepted
    why: Only cuDNN checks the shape of dy, and not once its plan is cached.
    flaky: true

  # Sums kept in 16 bits. Exact data still judges the geometry, until a sum outgrows the type's whole numbers.
  - when: {op: [conv_dgrad, conv_wgrad], dtype: *half, engine: slow*, message: "*on real data*", got: &finite {min: -1e38, max: 1e38}}
    reason: wrong_value
    why: &conv_sums The native gradients add each tap's or sample's share to the 16-bit output.
  - when: {op: [conv_dgrad, conv_wgrad], dtype: *half, engine: slow*, dy.fill: "*", got: *finite}
    reason: wrong_value
    why: *conv_sums
  - when: {op: [conv_dgrad, conv_wgrad], dtype: bf16, engine: slow*, dy.size: {min: 50000}, got: *finite}
    reason: wrong_value
    why: *conv_sums
  - when: {op: conv_dgrad, dtype: bf16, engine: slow*, w.size: {min: 500000}, got: *finite}
    reason: wrong_value
    why: *conv_sums
  - when: {op: conv_wgrad, dtype: fp16, engine: cudnn, layout: nhwc, depthwise: true, dy.fill: uniform, error_ratio: {max: 16}}
    reason: wrong_value
    why: &cudnn_sums The engine that cuDNN's heuristics choose rounds its partial sums.
  - when: {op: conv_wgrad, dtype: fp16, engine: cudnn, dy.size: {min: 10000}, message: "*on real data*", got: *finite}
    reason: wrong_value
    why: *cudnn_sums
  - when: {op: conv_dgrad, dtype: fp16, engine: cudnn*, "w.shape[-1]": {min: 11}, message: "*on real data*", got: *finite}
    reason: wrong_value
    why: *cudnn_sums
  - when: {op: conv_dgrad, dtype: bf16, engine: cudnn*, layout: nhwc, dy.offset: 1, message: "*on real data*"}
    reason: wrong_value
    why: For an unaligned tensor, cuDNN's choice rounds its partial sums.
  - when: {op: pooling_backward, mode: max, dtype: *half, rank: 5, message: "*on real data*", got: *finite}
    reason: wrong_value
    why: In 3-D, overlapping windows add their gradients to the 16-bit output one by one.
  - when: {op: [layernorm_backward, rmsnorm_backward], dtype: *half, tensor: [dscale, dbias], "x.shape[0]": {min: 65537}, got: *finite}
    reason: wrong_value
    why: Past 65,536 rows, partial sums for dscale and dbias are rounded to 16 bits.
  - when: {op: pooling, mode: avg*, dtype: *half, engine: adaptive*, rank: 4, x.layout: nhwc, got: *finite}
    reason: wrong_value
    why: In NHWC, adaptive averages lose precision.
  - when: {op: matmul, dtype: fp8_e4m3, got: *finite}
    reason: wrong_value
    why: Products of fp8 are summed with fewer bits than fp32 has.

  # Other values that are rounded too early.
  - when: {op: softmax_backward, dtype: *half, log: false, got: *finite}
    reason: wrong_value
    why: Each product of y and dy is rounded to 16 bits before the sum.
  - when: {op: batchnorm_backward, dtype: bf16, layout: {not: nhwc}, got: *finite}
    reason: wrong_value
    why: &batchnorm_products Outside NHWC, the native kernel rounds each product, and its partial sums, to 16 bits.
  - when: {op: batchnorm_backward, dtype: fp16, engine: native, layout: {not: nhwc}, got: *finite}
    reason: wrong_value
    why: *batchnorm_products
  - when: {op: batchnorm_backward, dtype: *half, case: [views, dx_views, unit_axes], got: *finite}
    reason: wrong_value
    why: *batchnorm_products
  - when: {op: batchnorm, dtype: fp16, engine: native_out, x.layout: {not: [channels_first, nhwc]}, got: *finite}
    reason: wrong_value
    why: For a strided input, the native kernel rounds the mean to fp16.
  - when: {op: pooling_backward, mode: avg*, dtype: *half, error_ratio: {max: 2100}}
    reason: wrong_value
    why: Each window's share is rounded to 16 bits before the sum.

  # The strides of `out=`.
  - when: {op: softmax, engine: default, y.layout: {not: channels_first}}
    reason: wrong_value
    why: &packed_out It writes `out=` in the layout that it would have chosen.
  - when: {op: softmax, engine: default, y.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: softmax_backward, engine: default, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: softmax_backward, engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: [pooling, pooling_backward], engine: default, case: [views, dx_views], packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: [pooling, pooling_backward], engine: default, case: [views, dx_views, unit_axes]}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, rank: 5, engine: adaptive, y.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, mode: max, rank: 5, engine: adaptive, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, mode: avg*, rank: 5, engine: default, y.layout: {not: channels_first}}
    reason: unwritten
    why: &lost_out 3-D averages go to a contiguous copy of `out=`, which is never copied back.
  - when: {op: pooling_backward, mode: avg*, rank: 5, engine: default, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *lost_out
