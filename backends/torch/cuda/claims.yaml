# PyTorch on a GPU. The known faults were seen on NVIDIA's H100 and H200; docs/repros/torch_cuda.py shows each.
format: 1
supports:
  - {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: &usual [fp32, fp16, bf16], case: [ordinary, grouped, tails]}
  - {op: [batchnorm*, layernorm*, softmax*, matmul, sdpa*], dtype: *usual, case: ordinary}

# It takes empty tensors, tensors without a batch axis, one number for every axis, and operands that broadcast.
allows: [tensor.empty, tensor.strides, conv.axes, pooling.axes, pooling.rank, matmul.rank, sdpa.rank, sdpa.batch]

# A cap on `error_ratio` is at least 1.4 times the largest ratio seen over several seeds.
known:
  # Pooling.
  - when: {op: pooling_backward, mode: avg*, rank: [3, 4], engine: &plain [default, own_output], "x.strides[1]": 1, pre_padding: {not: 0}}
    reason: wrong_value
    why: In NHWC, the gradient of padded average pooling lands on the wrong cells.
  - when: {op: [pooling, pooling_backward], mode: max, engine: *plain, x.layout: nhwc, x.fill: constant, nonfinite: true, tensor: [index, dx]}
    reason: wrong_value
    why: In NHWC, a window of -inf gets index 0, wherever it lies.
  - when: {op: pooling_backward, mode: max, "x.shape[-1]": {max: 2}, "dilation[-1]": {min: 3}, "pre_padding[-1]": {min: 1}, expected: 0}
    reason: wrong_value
    why: A dilated window that holds only padding gets the index of a cell outside it, which takes its gradient.
  - when: {op: pooling, mode: avg*, dtype: fp16, engine: adaptive*, x.layout: nhwc, window: {min: 256}, got: 0}
    reason: wrong_value
    why: In NHWC, an adaptive window's size is converted to fp16, so past 65,504 cells the average is 0.
  - when: {op: pooling, mode: avg*, engine: adaptive*, x.layout: nhwc, "y.shape[2]": {min: 46341}}
    reason: wrong_value
    why: In NHWC, an adaptive window's first row overflows 32 bits, and memory before x is read.

  # Attention.
  - when: {op: [sdpa, sdpa_backward], engine: [flash, efficient], q.offset: &unaligned {min: 1, max: 3}}
    reason: run_error
    why: &alignment The fused kernels are chosen without a look at the tensors' alignment.
  - when: {op: sdpa_backward, engine: cudnn, do.offset: *unaligned}
    reason: run_error
    why: *alignment
  - when: {op: [sdpa, sdpa_backward], engine: cudnn, q.offset: *unaligned, got: nan}
    reason: wrong_value
    why: *alignment
  # These cases differ only in the strides of do, so the order in which they run decides which go wrong.
  - when: {op: sdpa_backward, engine: cudnn, case: [views, gradient_views], q.layout: bhsd, k.layout: bhsd, q.offset: 0, "index[0]": 1}
    reason: wrong_value
    why: A cached cuDNN graph is used for a gradient with other strides.
    flaky: true
  - when: {op: [sdpa, sdpa_backward], engine: cudnn, "attn_mask.shape[-1]": 1}
    reason: run_error
    why: A mask that is broadcast along the keys ends in a misaligned address.
  - when: {op: [sdpa, sdpa_backward], engine: cudnn, case: more_queries_than_keys, causal_mask_bottom_right: true, expected: 0}
    reason: wrong_value
    why: A row that a boolean mask hides entirely attends to every key.
  - when: {op: sdpa, engine: [flash, cudnn], causal_mask: true, attn_scale_value: {max: 0}, got: nan}
    reason: wrong_value
    why: &scale With a causal mask, a scale of 0 or less gives NaN, and wrong gradients.
  - when: {op: sdpa_backward, engine: [flash, cudnn], causal_mask: true, attn_scale_value: {max: 0}}
    reason: wrong_value
    why: *scale
  - when: {op: [sdpa, sdpa_backward], engine: flash, "q.shape[0]": {min: 65536}, message: &launch "*invalid argument*"}
    reason: run_error
    why: &large_batch The batch is past a launch limit.
  - when: {op: [sdpa, sdpa_backward], engine: cudnn, "q.shape[0]": {min: 65536}, message: "*mha_graph*"}
    reason: run_error
    why: *large_batch
  - when: {op: [sdpa, sdpa_backward], engine: [flash, efficient], "q.shape[1]": {min: 65536}, message: *launch}
    reason: run_error
    why: &many_heads The heads are past a launch limit.
  - when: {op: [sdpa, sdpa_backward], engine: cudnn, "q.shape[1]": {min: 65536}, message: "*mha_graph*"}
    reason: run_error
    why: *many_heads
  - when: {op: sdpa, engine: flash, nonfinite: true, tensor: stats, got: inf, expected: nan}
    reason: wrong_value
    why: A row with a NaN gets the statistic of a masked row.
  - when: {op: [sdpa, sdpa_backward], dtype: &half [fp16, bf16], rule: [sdpa.keys, sdpa.head_size]}
    reason: crash
    why: Once cuDNN has refused a problem, the same problem crashes.
    flaky: true

  # Device faults and lost values elsewhere.
  - when: {op: [batchnorm, batchnorm_backward], engine: default, dtype: [fp32, fp16], x.offset: *unaligned}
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

  # Sums kept in 16 bits. A failure on real data means that exact data passed, so the geometry is right.
  - when: {op: conv_dgrad, dtype: *half, engine: slow*, pointwise: false, message: &real "*on real data*", error_ratio: {max: 20000}}
    reason: wrong_value
    why: &conv_sums The native gradients add each tap's or sample's share to the 16-bit output.
  - when: {op: conv_wgrad, dtype: *half, engine: slow*, "x.shape[0]": {min: 2}, message: *real, error_ratio: {max: 20000}}
    reason: wrong_value
    why: *conv_sums
  - when: {op: [conv_dgrad, conv_wgrad], dtype: *half, engine: slow*, dy.fill: uniform, expected: {min: 256}, error_ratio: {max: 12}}
    reason: wrong_value
    why: *conv_sums
  # A sum of terms below 1 stalls at 256 in bf16, and at 2048 in fp16.
  - when: {op: [conv_dgrad, conv_wgrad], dtype: *half, engine: slow*, dy.fill: uniform, got: &stalled [256, 2048]}
    reason: wrong_value
    why: *conv_sums
  # Long sums of exact data outgrow the type's whole numbers.
  - when: {op: [conv_dgrad, conv_wgrad], dtype: bf16, engine: slow*, dy.size: {min: 50000}, error_ratio: {max: 32}}
    reason: wrong_value
    why: *conv_sums
  - when: {op: conv_dgrad, dtype: bf16, engine: slow*, w.size: {min: 500000}, error_ratio: {max: 32}}
    reason: wrong_value
    why: *conv_sums
  - when: {op: conv_wgrad, dtype: *half, engine: slow*, "x.shape[0]": {min: 65536}, error_ratio: {max: 4000}}
    reason: wrong_value
    why: *conv_sums
  - when: {op: conv_wgrad, dtype: fp16, engine: cudnn, layout: nhwc, depthwise: true, dy.fill: uniform, error_ratio: {max: 16}}
    reason: wrong_value
    why: &cudnn_sums The engine that cuDNN's heuristics choose rounds its partial sums.
  - when: {op: conv_wgrad, dtype: fp16, engine: cudnn, depthwise: true, dy.size: {min: 100000}, message: *real, error_ratio: {max: 400}}
    reason: wrong_value
    why: *cudnn_sums
  - when: {op: conv_wgrad, dtype: fp16, engine: cudnn, layout: ndhwc, pointwise: true, message: *real, error_ratio: {max: 400}}
    reason: wrong_value
    why: *cudnn_sums
  - when: {op: conv_dgrad, dtype: fp16, engine: cudnn*, "w.shape[-1]": {min: 11}, groups: 1, message: *real, error_ratio: {max: 400}}
    reason: wrong_value
    why: *cudnn_sums
  - when: {op: conv_dgrad, dtype: bf16, engine: cudnn*, layout: nhwc, dy.offset: *unaligned, message: *real, error_ratio: {max: 4000}}
    reason: wrong_value
    why: For an unaligned tensor, cuDNN's choice rounds its partial sums.
  - when: {op: pooling_backward, mode: max, dtype: *half, rank: 5, engine: *plain, message: *real, error_ratio: {max: 2000}}
    reason: wrong_value
    why: In 3-D, overlapping windows add their gradients to the 16-bit output one by one.
  - when: {op: [layernorm_backward, rmsnorm_backward], dtype: *half, tensor: [dscale, dbias], "x.shape[0]": {min: 65537}, error_ratio: {max: 50}}
    reason: wrong_value
    why: Past 65,536 rows, partial sums for dscale and dbias are rounded to 16 bits.
  - when: {op: matmul, dtype: fp8_e4m3, error_ratio: {max: 150}}
    reason: wrong_value
    why: Products of fp8 are summed with fewer bits than fp32 has.

  # Other values that are rounded too early.
  - when: {op: softmax_backward, dtype: *half, log: false, message: *real, error_ratio: {max: 8000}}
    reason: wrong_value
    why: &softmax_products Each product of y and dy is rounded to 16 bits before the sum.
  - when: {op: softmax_backward, dtype: *half, log: false, dy.fill: uniform, error_ratio: {max: 100}}
    reason: wrong_value
    why: *softmax_products
  - when: {op: batchnorm_backward, dtype: bf16, rank: {min: 3}, x.layout: &not_last {not: [nhwc, ndhwc]}, error_ratio: {max: 4000}}
    reason: wrong_value
    why: &batchnorm_products Unless x and dy are packed with channels last, the native kernel rounds each product, and its partial sums, to 16 bits.
  - when: {op: batchnorm_backward, dtype: bf16, rank: {min: 3}, dy.layout: *not_last, error_ratio: {max: 4000}}
    reason: wrong_value
    why: *batchnorm_products
  - when: {op: batchnorm_backward, dtype: fp16, engine: native, rank: {min: 3}, x.layout: *not_last, error_ratio: {max: 600}}
    reason: wrong_value
    why: *batchnorm_products
  - when: {op: batchnorm_backward, dtype: fp16, engine: native, rank: {min: 3}, dy.layout: *not_last, error_ratio: {max: 600}}
    reason: wrong_value
    why: *batchnorm_products
  - when: {op: batchnorm, dtype: fp16, engine: native_out, x.layout: {not: [channels_first, nhwc]}, error_ratio: {max: 600}}
    reason: wrong_value
    why: &batchnorm_mean For an input that is neither contiguous nor NHWC, the native kernel rounds the mean to fp16.
  - when: {op: batchnorm_backward, dtype: fp16, engine: native, x.layout: ndhwc, mean: null, error_ratio: {max: 100}}
    reason: wrong_value
    why: *batchnorm_mean
  - when: {op: pooling_backward, mode: avg*, dtype: bf16, engine: *plain, error_ratio: {max: 4000}}
    reason: wrong_value
    why: &shares Each window's share is rounded to 16 bits before the sum, and in 3-D so is the sum.
  - when: {op: pooling_backward, mode: avg*, dtype: fp16, engine: *plain, error_ratio: {max: 500}}
    reason: wrong_value
    why: *shares
  - when: {op: pooling, mode: avg*, dtype: *half, engine: adaptive*, x.layout: nhwc, error_ratio: {max: 8}}
    reason: wrong_value
    why: In NHWC, adaptive averages lose precision.
  - when: {op: pooling_backward, mode: avg*, dtype: *half, engine: adaptive*, rank: 4, error_ratio: {max: 8}}
    reason: wrong_value
    why: The adaptive gradient divides by the window's height, rounds, and divides by its width.

  # The strides of `out=`. The engines named `own_output` still judge the numbers.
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
  - when: {op: pooling, rank: 4, engine: default, y.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling, rank: 4, engine: default, "x.strides[1]": {not: 1}, y.layout: {not: nchw}, y.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, rank: 4, engine: default, "x.strides[1]": 1, y.layout: {not: nhwc}, y.packed: true}
    reason: wrong_value
    why: *packed_out
  # With one column of stride 1, an NHWC x is taken for NCHW.
  - when: {op: pooling, rank: 4, engine: default, "x.strides[1]": 1, "x.strides[3]": 1, y.layout: {not: nchw}, y.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, rank: 4, engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling_backward, rank: 4, engine: default, "x.strides[1]": {not: 1}, dx.layout: {not: nchw}, dx.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, rank: 4, engine: default, "x.strides[1]": 1, dx.layout: {not: nhwc}, dx.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, rank: 4, engine: default, "x.strides[1]": 1, "x.strides[3]": 1, dx.layout: {not: nchw}, dx.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, rank: 5, engine: adaptive, y.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, mode: max, rank: 5, engine: adaptive, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, mode: avg*, rank: 5, engine: default, y.layout: {not: channels_first}, "x.shape[0]": {min: 2}}
    reason: unwritten
    why: &lost_out 3-D averages go to a contiguous copy of `out=`, which is never copied back.
  - when: {op: pooling_backward, mode: avg*, rank: 5, engine: default, dx.layout: {not: channels_first}, "x.shape[0]": {min: 2}, got: 0}
    reason: wrong_value
    why: *lost_out
