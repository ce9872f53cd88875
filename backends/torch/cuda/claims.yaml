# PyTorch on a GPU. The known faults were seen on NVIDIA's H100 and H200; docs/findings/torch-cuda.md names each one's repro.
format: 1
supports:
  - {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: &usual [fp32, fp16, bf16], case: [ordinary, grouped, tails]}
  - {op: [batchnorm*, layernorm*, softmax*, matmul, sdpa*], dtype: *usual, case: ordinary}

# It takes empty tensors, tensors without a batch axis, one number for every axis, and operands that broadcast.
# Sequence lengths are on the device, where no call looks at them.
allows: [tensor.empty, tensor.strides, conv.axes, pooling.axes, pooling.rank, matmul.rank, sdpa.rank, sdpa.batch,
         sdpa.length_range]

# Each entry names the device, so that it excuses nothing on a ROCm build.
known:
  # Long products. The depths that fail are scattered; the smallest seen is 15,371.
  - when: {op: matmul, device: &nvidia "NVIDIA*", dtype: &half [fp16, bf16], "a.shape[-1]": &deep {min: 15361}, "a.strides[-2]": 1,
           "b.strides[-1]": 1, "c.shape[-2]": {min: 2}, "c.shape[-1]": {min: 2}}
    reason: wrong_value
    why: &dropped_terms At some depths, cuBLAS leaves the last terms out of a product of a by columns and b by rows.
  - when: {op: moe_grouped_matmul_backward, device: *nvidia, dtype: fp16, "token.shape[1]": *deep}
    reason: wrong_value
    why: *dropped_terms
    flaky: true  # the seed draws the groups' sizes

  # Pooling.
  - when: {op: pooling_backward, device: *nvidia, mode: avg*, rank: [3, 4], engine: &plain [default, own_output], "x.strides[1]": 1,
           "x.strides[-1]": {not: 1}, pre_padding: {not: 0}}
    reason: wrong_value
    why: &wrong_cells In NHWC, the gradient of padded average pooling lands on the wrong cells.
  - when: {op: pooling_backward, device: *nvidia, mode: avg*, rank: [3, 4], engine: *plain, "x.strides[1]": 1,
           "x.shape[1]": 1, pre_padding: {not: 0}}
    reason: wrong_value
    why: *wrong_cells
  - when: {op: [pooling, pooling_backward], device: *nvidia, mode: max, engine: *plain, x.layout: nhwc, x.fill: constant, nonfinite: true, tensor: [index, dx]}
    reason: wrong_value
    why: In NHWC, a window of -inf gets index 0, wherever it lies.
  - when: {op: pooling_backward, device: *nvidia, mode: max, "x.shape[-1]": {max: 2}, "dilation[-1]": {min: 3}, "pre_padding[-1]": {min: 1}, expected: 0}
    reason: wrong_value
    why: A dilated window that holds only padding gets the index of a cell outside it, which takes its gradient.
  - when: {op: pooling, device: *nvidia, mode: avg*, dtype: fp16, engine: adaptive*, x.layout: nhwc, "x.shape[1]": {min: 2},
           window: {min: 256}, got: 0}
    reason: wrong_value
    why: In NHWC, an adaptive window's size is converted to fp16, so past 65,504 cells the average is 0.
  - when: {op: pooling_backward, device: *nvidia, mode: avg*, dtype: fp16, engine: *plain, window: {min: 256}, got: 0}
    reason: wrong_value
    why: The window's size is converted to fp16, so past 65,504 cells the gradient is 0.
  - when: {op: pooling, device: *nvidia, mode: avg*, engine: adaptive*, x.layout: nhwc, "y.shape[2]": {min: 46341}}
    reason: wrong_value
    why: In NHWC, an adaptive window's first row overflows 32 bits, and memory before x is read.

  # Attention.
  - when: {op: sdpa_backward, device: *nvidia, engine: efficient_varlen, min_seq_len_kv: 0, tensor: dq, expected: 0}
    reason: wrong_value
    why: The queries of a sequence with no keys get whatever dq's memory held.
    flaky: true
  - when: {op: sdpa_backward, device: *nvidia, engine: efficient_varlen, left_bound: {min: 1}}
    reason: wrong_value
    why: Autograd does not pass the window on to the efficient kernel's gradient.
  - when: &far_scores {op: sdpa_backward, device: *nvidia, engine: cudnn, q.fill: uniform, k.fill: uniform, got: nan,
                       "k.shape[2]": [64, 192], tensor: dq}
    reason: wrong_value
    why: With keys that end in half a tile of 128, scores far below 0 make dq NaN.
  - when: {<<: *far_scores, "q.shape[0]": 1, "q.shape[2]": 1, "k.shape[2]": [64, 128, 192, 256], tensor: [dk, dv]}
    reason: wrong_value
    why: With a single query and a multiple of 64 keys, scores far below 0 make dk and dv NaN.
  - when: {op: sdpa_backward, device: *nvidia, engine: cudnn, "do.strides[0]": {min: 536870912}}
    reason: wrong_value
    why: &far_gradient Samples of do that lie past 2^31 elements are read from the wrong place.
  - when: {op: sdpa_backward, device: *nvidia, engine: cudnn, do.size: {min: 2147483649}}
    reason: wrong_value
    why: *far_gradient
  - when: {op: sdpa_backward, device: *nvidia, engine: flash, q.size: {min: 2147483649}, message: "*illegal memory access*"}
    reason: run_error
    why: With more than 2^31 elements in q, flash attention's gradient faults.
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: ["flash*", "efficient*"], q.offset: &unaligned {min: 1, max: 3}}
    reason: run_error
    why: &alignment The fused kernels are chosen without a look at the tensors' alignment.
  - when: {op: sdpa_backward, device: *nvidia, engine: cudnn, do.offset: *unaligned}
    reason: run_error
    why: *alignment
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: cudnn, q.offset: *unaligned, "q.shape[2]": 1}
    reason: run_error
    why: *alignment
  - when: {op: sdpa, device: *nvidia, engine: cudnn, q.offset: *unaligned, got: nan}
    reason: wrong_value
    why: *alignment
  # The rows are read shifted, so a gradient that the NaN before q does not reach is wrong too.
  - when: {op: sdpa_backward, device: *nvidia, engine: cudnn, q.offset: *unaligned}
    reason: wrong_value
    why: *alignment
  # These cases differ only in the strides of do, so the order in which they run decides which go wrong.
  - when: {op: sdpa_backward, device: *nvidia, engine: cudnn, case: [views, gradient_views], q.offset: 0,
           q.layout: bhsd, k.layout: bhsd, v.layout: bhsd, q.packed: true, k.packed: true, v.packed: true}
    reason: wrong_value
    why: A cached cuDNN graph is used for a gradient with other strides.
    flaky: true
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: cudnn, "attn_mask.shape[-1]": 1}
    reason: run_error
    why: A mask that is broadcast along the keys ends in a misaligned address.
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: cudnn, query_sees_no_key: true, attn_mask: null}
    reason: wrong_value
    why: A row that a boolean mask hides entirely attends to every key.
  - when: {op: sdpa, device: *nvidia, engine: [flash, cudnn], causal_mask: true, attn_scale_value: {max: 0}, got: [nan, inf]}
    reason: wrong_value
    why: &scale With a causal mask, a scale of 0 or less gives NaN, and wrong gradients.
  - when: {op: sdpa_backward, device: *nvidia, engine: [flash, cudnn], causal_mask: true, attn_scale_value: {max: 0}}
    reason: wrong_value
    why: *scale
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: flash, "q.shape[0]": {min: 65536}, message: &launch "*invalid argument*"}
    reason: run_error
    why: &large_batch The batch is past a launch limit.
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: cudnn, "q.shape[0]": {min: 65536}, message: "*mha_graph*"}
    reason: run_error
    why: *large_batch
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: [flash, efficient], "q.shape[1]": {min: 65536}, message: *launch}
    reason: run_error
    why: &many_heads The heads are past a launch limit.
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, engine: cudnn, "q.shape[1]": {min: 65536}, message: "*mha_graph*"}
    reason: run_error
    why: *many_heads
  - when: {op: sdpa, device: *nvidia, engine: flash, nonfinite: true, tensor: stats, got: inf, expected: nan}
    reason: wrong_value
    why: A row with a NaN gets the statistic of a masked row.
  - when: {op: [sdpa, sdpa_backward], device: *nvidia, dtype: *half, rule: [sdpa.keys, sdpa.head_size]}
    reason: crash
    why: Once cuDNN has refused a problem, the same problem crashes.
    flaky: true

  # Device faults and lost values elsewhere.
  - when: {op: [batchnorm, batchnorm_backward], device: *nvidia, engine: default, dtype: [fp32, fp16], x.offset: *unaligned}
    reason: run_error
    why: An unaligned tensor goes to cuDNN, and ends in a misaligned address.
  - when: {op: conv_fprop, device: *nvidia, dtype: fp16, engine: cudnn, layout: nhwc, groups: 1, nonfinite: true, got: 0,
           expected: [inf, -inf]}
    reason: wrong_value
    why: cuDNN's choice turns an output of -inf into 0.
  - when: {op: pointwise, device: *nvidia, mode: gelu_approx_tanh_bwd, in_1.fill: values, nonfinite: false, got: nan}
    reason: wrong_value
    why: Where the square of x overflows, the gradient is NaN.
  - when: {op: cross_entropy, device: *nvidia, dtype: fp16, label_smoothing: {min: 0.001}, "x.shape[1]": {min: 512}, got: inf}
    reason: wrong_value
    why: Label smoothing sums the log-probabilities into fp16 before it divides by the number of classes.
  - when: {op: rmsnorm, device: *nvidia, x.size: {min: 4294967297}}
    reason: wrong_value
    why: The rows past 2^32 elements are wrong.
  - when: {op: resample_backward, device: *nvidia, mode: bilinear, dy.size: {min: 2147483648}, message: *launch}
    reason: run_error
    why: With 2^31 elements in dy, the launch fails.
  - when: {op: [conv_dgrad, conv_wgrad], device: *nvidia, rule: conv.output}
    reason: accepted
    why: Only cuDNN checks the shape of dy, and not once its plan is cached.
    flaky: true

  # Through torch.compile.
  - when: {op: matmul, device: *nvidia, engine: "inductor*", dtype: fp32, rank: 2, features: alpha, beta: [0, null], got: nan}
    reason: wrong_value
    why: Inductor rewrites addmm as beta * c + alpha * a @ b, so with a beta of 0 a NaN in c reaches the result.

  # The strides of `out=`. The engines named `own_output` still judge the numbers.
  - when: {op: softmax, device: *nvidia, engine: default, y.layout: {not: channels_first}}
    reason: wrong_value
    why: &packed_out It writes `out=` in the layout that it would have chosen.
  - when: {op: softmax, device: *nvidia, engine: default, y.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: softmax_backward, device: *nvidia, engine: default, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: softmax_backward, device: *nvidia, engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling, device: *nvidia, rank: 4, engine: default, y.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling, device: *nvidia, rank: 4, engine: default, "x.strides[1]": {not: 1}, y.layout: {not: nchw}, y.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, device: *nvidia, rank: 4, engine: default, "x.strides[1]": 1, y.layout: {not: nhwc}, y.packed: true}
    reason: wrong_value
    why: *packed_out
  # With one column of stride 1, an NHWC x is taken for NCHW.
  - when: {op: pooling, device: *nvidia, rank: 4, engine: default, "x.strides[1]": 1, "x.strides[3]": 1, y.layout: {not: nchw}, y.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, device: *nvidia, mode: avg*, rank: 4, engine: adaptive, "x.strides[1]": 1, y.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling, device: *nvidia, mode: max, rank: 5, engine: default, y.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling_backward, device: *nvidia, mode: max, rank: 5, engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *packed_out
  # The 1-D gradients are the 2-D ones on a single row.
  - when: {op: pooling_backward, device: *nvidia, rank: [3, 4], engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling_backward, device: *nvidia, rank: [3, 4], engine: default, "x.strides[1]": {not: 1}, dx.layout: {not: channels_first}, dx.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, device: *nvidia, rank: [3, 4], engine: default, "x.strides[1]": 1, dx.layout: {not: channels_last}, dx.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, device: *nvidia, rank: 4, engine: default, "x.strides[1]": 1, "x.strides[3]": 1, dx.layout: {not: nchw}, dx.packed: true}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, device: *nvidia, rank: 5, engine: adaptive, y.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, device: *nvidia, mode: max, rank: 5, engine: adaptive, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, device: *nvidia, mode: avg*, rank: 5, engine: default, y.layout: {not: channels_first}, "x.shape[0]": {min: 2}}
    reason: unwritten
    why: &lost_out 3-D averages go to a contiguous copy of `out=`, which is never copied back.
  - when: {op: pooling_backward, device: *nvidia, mode: avg*, rank: 5, engine: default, dx.layout: {not: channels_first}, "x.shape[0]": {min: 2}, got: 0}
    reason: wrong_value
    why: *lost_out

  # Imprecision. A row names the mildest arithmetic that explains it, and in a short sum that may be a single rounding.
  - when: {op: conv_dgrad, device: *nvidia, dtype: *half, engine: slow*, pointwise: false}
    reason: wrong_value
    explained_by: &narrow_sums [rounded_steps, truncated_output, reduced_precision]
    why: &conv_sums The native gradients add each tap's or sample's share to the 16-bit output.
  - when: {op: conv_wgrad, device: *nvidia, dtype: *half, engine: slow*, "x.shape[0]": {min: 2}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *conv_sums
  - when: {op: conv_wgrad, device: *nvidia, dtype: *half, engine: cudadepthwise3d}
    reason: wrong_value
    explained_by: *narrow_sums
    why: The native kernel for a depthwise 3-D dw rounds its terms and sums to 16 bits.
  - when: {op: conv_wgrad, device: *nvidia, dtype: fp16, engine: cudnn, depthwise: true}
    reason: wrong_value
    explained_by: *narrow_sums
    why: &cudnn_sums The engine that cuDNN's heuristics choose rounds its partial sums.
  - when: {op: conv_wgrad, device: *nvidia, dtype: fp16, engine: cudnn, x.layout: channels_last}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *cudnn_sums
  # In fp16 they choose one for scattered shapes of every rank and layout, with and without groups.
  - when: {op: conv_dgrad, device: *nvidia, dtype: fp16, engine: cudnn*}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *cudnn_sums
  - when: {op: conv_dgrad, device: *nvidia, dtype: bf16, engine: cudnn*, "dx.shape[1]": 1, groups: 1}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *cudnn_sums
  - when: {op: conv_dgrad, device: *nvidia, dtype: bf16, engine: cudnn*, layout: channels_last, dy.offset: *unaligned}
    reason: wrong_value
    explained_by: *narrow_sums
    why: For an unaligned tensor, cuDNN's choice rounds its partial sums.
  - when: {op: conv_fprop, device: *nvidia, dtype: bf16, engine: cudnn, layout: nchw, "w.shape[2]": 3, "w.shape[3]": 3,
           stride: 1, dilation: 1, groups: 1}
    reason: wrong_value
    explained_by: *narrow_sums
    why: &transform cuDNN's choice can have the errors of a Winograd transform in fp32, which PyTorch does not report.
    flaky: true  # a few elements are just over the bound, on some seeds
  - when: {op: [conv_fprop, conv_wgrad], device: *nvidia, dtype: fp16, engine: cudnn, layout: nchw, "w.shape[2]": 3, "w.shape[3]": 3,
           stride: 1, dilation: 1, relative_error: {max: 0.00025}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *transform
    flaky: true
  - when: {op: [matmul, "matmul+*"], device: *nvidia, a.dtype: "fp8*"}
    reason: wrong_value
    explained_by: [rounded_steps, truncated_output, short_fp8_sums]
    why: Products of fp8 are summed with fewer bits than fp32 has.
  - when: {op: matmul, device: *nvidia, dtype: *half, engine: fp32_sums, beta: {not: [0, null]}}
    reason: wrong_value
    explained_by: rounded_steps
    why: With a beta, the product can be rounded to 16 bits before c is added.
  - when: {op: sdpa_backward, device: *nvidia, dtype: *half, engine: "efficient*", tensor: [dq, dk, dbias]}
    reason: wrong_value
    explained_by: rounded_steps
    why: Its errors are those of one more rounding to 16 bits than flash attention has.
  - when: {op: softmax_backward, device: *nvidia, dtype: *half, log: false}
    reason: wrong_value
    explained_by: rounded_steps
    why: Each product of y and dy is rounded to 16 bits before the sum.
  - when: {op: [layernorm_backward, rmsnorm_backward], device: *nvidia, dtype: *half, tensor: [dscale, dbias], "x.shape[0]": {min: 65537}}
    reason: wrong_value
    explained_by: &norm_sums [raw_moments, rounded_steps, truncated_output, reduced_precision]
    why: &many_rows Past 65,536 rows, partial sums for dscale and dbias are rounded to 16 bits.
  # As many rows on several axes.
  - when: {op: layernorm_backward, device: *nvidia, dtype: *half, tensor: [dscale, dbias], scale.size: {max: 4}, x.size: {min: 262145}}
    reason: wrong_value
    explained_by: *norm_sums
    why: *many_rows
    flaky: true
  - when: {op: batchnorm_backward, device: *nvidia, dtype: bf16, rank: {min: 3}, x.layout: &not_last {not: [nhwc, ndhwc]}}
    reason: wrong_value
    explained_by: *norm_sums
    why: &batchnorm_products Unless x and dy are packed with channels last, the native kernel rounds each product, and its partial sums, to 16 bits.
  - when: {op: batchnorm_backward, device: *nvidia, dtype: bf16, rank: {min: 3}, dy.layout: *not_last}
    reason: wrong_value
    explained_by: *norm_sums
    why: *batchnorm_products
  - when: {op: batchnorm_backward, device: *nvidia, dtype: fp16, engine: native, rank: {min: 3}, x.layout: *not_last}
    reason: wrong_value
    explained_by: *norm_sums
    why: *batchnorm_products
  - when: {op: batchnorm_backward, device: *nvidia, dtype: fp16, engine: native, rank: {min: 3}, dy.layout: *not_last}
    reason: wrong_value
    explained_by: *norm_sums
    why: *batchnorm_products
  # cuDNN needs a scale, so without one the native kernel is the default.
  - when: {op: batchnorm_backward, device: *nvidia, dtype: fp16, rank: {min: 3}, x.layout: *not_last, scale: null}
    reason: wrong_value
    explained_by: *norm_sums
    why: *batchnorm_products
  - when: {op: batchnorm, device: *nvidia, dtype: fp16, engine: native_out, x.layout: {not: [channels_first, nhwc]}}
    reason: wrong_value
    explained_by: rounded_steps
    why: &batchnorm_mean For an input that is neither contiguous nor NHWC, the native kernel rounds the mean to fp16.
  - when: {op: batchnorm_backward, device: *nvidia, dtype: fp16, engine: native, x.layout: ndhwc, mean: null}
    reason: wrong_value
    explained_by: rounded_steps
    why: *batchnorm_mean
  - when: {op: pooling_backward, device: *nvidia, mode: max, dtype: *half, rank: 5, engine: *plain}
    reason: wrong_value
    explained_by: *narrow_sums
    why: In 3-D, overlapping windows add their gradients to the 16-bit output one by one.
  - when: {op: pooling_backward, device: *nvidia, mode: avg*, dtype: *half, engine: *plain}
    reason: wrong_value
    explained_by: *narrow_sums
    why: Each window's share is rounded to 16 bits before the sum, and in 3-D so is the sum.
  - when: {op: pooling, device: *nvidia, mode: avg*, dtype: *half, engine: adaptive*, x.layout: nhwc}
    reason: wrong_value
    explained_by: rounded_steps
    why: In NHWC, adaptive averages are rounded more than once.
  - when: {op: pooling_backward, device: *nvidia, mode: avg*, dtype: *half, engine: adaptive*, rank: 4}
    reason: wrong_value
    explained_by: rounded_steps
    why: The adaptive gradient divides by the window's height, rounds, and divides by its width.

  # Groupnorm and resampling.
  - when: {op: groupnorm*, device: *nvidia, dtype: *half}
    reason: wrong_value
    explained_by: *norm_sums
    why: The statistics are rounded to 16 bits before use.
  - when: {op: resample_backward, device: *nvidia, mode: bilinear, dtype: *half}
    reason: wrong_value
    explained_by: *narrow_sums
    why: The terms of the gradient are rounded to 16 bits.
  - when: {op: resample_backward, device: *nvidia, mode: nearest, rank: [3, 5], engine: default, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: &nearest_out In 1-D and 3-D, it ignores the strides of `out=`.
  - when: {op: resample, device: *nvidia, mode: nearest, rank: 3, engine: default, y.layout: {not: channels_first}}
    reason: wrong_value
    why: *nearest_out
  - when: {op: resample_backward, device: *nvidia, mode: nearest, rank: 3, engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *nearest_out
  - when: {op: resample_backward, device: *nvidia, mode: nearest, coordinates: half_pixel, centre_on_border: true, "dy.shape[2]": {max: 2}}
    reason: wrong_value
    why: Where a centre lies on the border of two cells, the gradient can go to the one that the forward op did not read.

  # Indices and offsets.
  - when: {op: scatter_add, device: *nvidia, dtype: *half}
    reason: wrong_value
    explained_by: *narrow_sums
    why: Updates are added to the 16-bit output, so those for one index are summed in 16 bits.
  - when: {op: scatter_add, device: *nvidia, engine: index_put, axis: 2, "x.shape[1]": 1, "x.strides[1]": 1}
    reason: wrong_value
    why: &one_channel With one channel in NHWC, `index_put` adds the updates at the wrong places.
  - when: {op: scatter_add, device: *nvidia, engine: index_put, axis: 2, x: null, "y.shape[1]": 1, "y.strides[1]": 1}
    reason: wrong_value
    why: *one_channel
  - when: {op: scatter_add, device: *nvidia, dtype: *half, engine: default, y.packed: false, message: "*in a gap*"}
    reason: out_of_bounds
    why: In 16 bits, `index_add` changes bytes in the gaps of `out=`.
  - when: {op: [gather, scatter_add], device: *nvidia, rule: gather.range, message: &asserts "*ssert*"}
    reason: run_error
    why: &device_assert The values are checked by an assertion in the kernel, which ends the CUDA context.
  - when: {op: moe_grouped_matmul*, device: *nvidia, dtype: bf16, rule: [moe.offsets, moe.output], message: *asserts}
    reason: run_error
    why: *device_assert
  - when: {op: moe_grouped_matmul*, device: *nvidia, dtype: bf16, token.layout: channels_last, message: "*multiple of 16*"}
    reason: run_error
    why: With tokens by columns it needs groups of whole 16 bytes, and says so by an assertion in the kernel.
