# PyTorch on the CPU. docs/findings.md describes each known fault, and docs/repros/torch_cpu.py shows it.
format: 1
supports:
  - {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: &usual [fp32, fp16, bf16], case: [ordinary, grouped, tails]}
  - {op: [batchnorm*, layernorm*, softmax*, matmul, sdpa*], dtype: *usual, case: ordinary}

# It takes empty tensors, tensors without a batch axis, one number for every axis, and operands that broadcast.
allows: [tensor.empty, tensor.strides, conv.axes, pooling.axes, pooling.rank, matmul.rank, sdpa.rank, sdpa.batch]

# A cap on `error_ratio` is at least 1.4 times the largest ratio seen over several seeds.
known:
  # Sums kept in 16 bits. A failure on real data means that exact data passed, so the geometry is right.
  - when: {op: conv_dgrad, dtype: &half [fp16, bf16], engine: slow*, pointwise: false, message: &real "*on real data*", error_ratio: {max: 20000}}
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
  - when: {op: pooling_backward, mode: max, dtype: *half, engine: &plain [default, own_output], message: *real, error_ratio: {max: 8000}}
    reason: wrong_value
    why: &pooling_sums Overlapping windows add their gradients to the 16-bit output one by one.
  - when: {op: pooling_backward, mode: max, dtype: *half, engine: *plain, dy.fill: uniform, got: *stalled}
    reason: wrong_value
    why: *pooling_sums
  - when: {op: pooling_backward, mode: max, dtype: bf16, engine: *plain, window: {min: 64}, error_ratio: {max: 400}}
    reason: wrong_value
    why: *pooling_sums
  - when: {op: pooling_backward, mode: avg*, dtype: bf16, engine: *plain, error_ratio: {max: 8000}}
    reason: wrong_value
    why: *pooling_sums
  - when: {op: pooling_backward, mode: avg*, dtype: fp16, engine: *plain, error_ratio: {max: 1500}}
    reason: wrong_value
    why: *pooling_sums
  - when: {op: pooling, mode: avg*, dtype: *half, rank: 5, engine: adaptive*, message: *real, error_ratio: {max: 8000}}
    reason: wrong_value
    why: Adaptive 3-D average pooling sums in 16 bits.
  - when: {op: layernorm_backward, dtype: bf16, tensor: [dscale, dbias], error_ratio: {max: 16000}}
    reason: wrong_value
    why: &layernorm_sums Each thread sums dscale and dbias over its rows in 16 bits.
  - when: {op: layernorm_backward, dtype: fp16, tensor: [dscale, dbias], error_ratio: {max: 2000}}
    reason: wrong_value
    why: *layernorm_sums
  - when: {op: reduction, mode: mul, dtype: *half, message: *real, error_ratio: {max: 8000}}
    reason: wrong_value
    why: &product The running product is kept in 16 bits.
  - when: {op: reduction, mode: mul, dtype: fp16, in.fill: "*", nonfinite: false, got: inf}
    reason: wrong_value
    why: *product
  - when: {op: sdpa_backward, dtype: *half, engine: flash, tensor: [dk, dv], "q.shape[2]": {min: 33}, error_ratio: {max: 6}}
    reason: wrong_value
    why: &attention_sums dk and dv are rounded to 16 bits after each block of queries, and after each head of a group.
  - when: {op: sdpa_backward, dtype: *half, engine: flash, tensor: [dk, dv], "q.shape[1]": {min: 4}, error_ratio: {max: 2}}
    reason: wrong_value
    why: *attention_sums

  # Other values that are rounded too early.
  - when: {op: layernorm_backward, dtype: bf16, engine: default, scale.dtype: bf16, mean.dtype: {not: bf16}, tensor: dx, error_ratio: {max: 20000}}
    reason: wrong_value
    why: &layernorm_statistics With 16-bit parameters, the statistics are saved in 16 bits.
  - when: {op: layernorm_backward, dtype: fp16, engine: default, scale.dtype: fp16, mean.dtype: {not: fp16}, tensor: dx, error_ratio: {max: 4000}}
    reason: wrong_value
    why: *layernorm_statistics
  - when: {op: batchnorm, dtype: *half, scale.dtype: *half, error_ratio: {max: 1000}}
    reason: wrong_value
    why: With 16-bit parameters, the batch's statistics are rounded to 16 bits before use.
  - when: {op: batchnorm_backward, dtype: *half, x.layout: {not: [channels_first, nhwc, ndhwc]}, tensor: dx, error_ratio: {max: 1500}}
    reason: wrong_value
    why: &batchnorm_strided Unless x and dy are packed alike, every step of the gradient is rounded to 16 bits.
  - when: {op: batchnorm_backward, dtype: *half, x.layout: channels_first, dy.layout: {not: channels_first}, tensor: dx, error_ratio: {max: 400}}
    reason: wrong_value
    why: *batchnorm_strided
  - when: {op: batchnorm_backward, dtype: *half, x.layout: channels_last, dy.layout: {not: channels_last}, tensor: dx, error_ratio: {max: 400}}
    reason: wrong_value
    why: *batchnorm_strided
  # An axis of size 1 with stride 1 makes x look like another layout than dy.
  - when: {op: batchnorm_backward, dtype: *half, rank: 4, "x.strides[1]": 1, "x.strides[3]": 1, "x.shape[2]": {min: 2}, tensor: dx, error_ratio: {max: 400}}
    reason: wrong_value
    why: *batchnorm_strided
  - when: {op: pooling_backward, mode: avg*, dtype: *half, engine: adaptive*, error_ratio: {max: 8}}
    reason: wrong_value
    why: The adaptive gradient divides by the window's height, rounds, and divides by its width.
  - when: {op: softmax, dtype: *half, log: true, error_ratio: {max: 12}}
    reason: wrong_value
    why: Along the last axis, the sum and its logarithm are rounded to 16 bits.
  - when: {op: softmax, dtype: *half, log: false, error_ratio: {max: 4}}
    reason: wrong_value
    why: Along other axes than the last, the exponentials of the columns after the last full vector are rounded to 16 bits.
  - when: {op: pointwise, mode: rsqrt, dtype: *half, error_ratio: {max: 4}}
    reason: wrong_value
    why: Outside the vector loop, the root is rounded to 16 bits before the reciprocal.

  # The strides of `out=`.
  - when: {op: softmax, engine: default, y.layout: {not: channels_first}}
    reason: wrong_value
    why: &packed_out It writes `out=` as if that were contiguous.
  - when: {op: softmax, engine: default, y.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: softmax_backward, engine: default, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: softmax_backward, engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *packed_out
  - when: {op: pooling, mode: avg*, rank: 5, engine: [default, adaptive], y.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling, mode: max, rank: 5, engine: adaptive, y.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, mode: avg*, rank: 5, engine: default, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pooling_backward, mode: max, rank: 5, engine: adaptive, dx.layout: {not: channels_first}}
    reason: wrong_value
    why: *packed_out
  - when: {op: pointwise, mode: gelu_fwd, engine: default, in_0.layout: channels_first, out_0.layout: {not: channels_first}}
    reason: unwritten
    why: With oneDNN, GELU of a contiguous input never writes an `out=` that is not contiguous.
  - when: {op: &batchnorms [batchnorm, batchnorm_inference*], engine: native_out, x.layout: channels_first, y.layout: {not: channels_first}, y.packed: true}
    reason: wrong_value
    why: &batchnorm_out It writes `out=` in the input's layout.
  - when: {op: *batchnorms, engine: native_out, x.layout: channels_last, y.layout: {not: channels_last}, y.packed: true}
    reason: wrong_value
    why: *batchnorm_out
  - when: {op: batchnorm, engine: native_out, x.layout: {not: [channels_first, nhwc, ndhwc]}, got: nan}
    reason: wrong_value
    why: With `out=` and a strided input, it never computes the mean, and reads what `save_mean` held.

  # Maxima.
  - when: &empty_window {op: pooling_backward, mode: max, "x.shape[-1]": {max: 2}, "dilation[-1]": {min: 3}, "pre_padding[-1]": {min: 1}}
    reason: wrong_value
    why: &index_outside A dilated window that holds only padding gets an index outside its plane, and the gradient is written there.
  - {when: *empty_window, reason: out_of_bounds, why: *index_outside, flaky: true}
  - when: {op: [pooling, pooling_backward], mode: max, x.layout: ndhwc, x.fill: constant, nonfinite: true, tensor: [index, dx]}
    reason: wrong_value
    why: After the last full vector of channels, the index of a window of -inf lacks its depth.
  - when: {op: sdpa, engine: flash, nonfinite: true, got: 0, expected: nan}
    reason: wrong_value
    why: A row with a NaN or infinite score can be taken for a masked row, and gives 0.

  # The rest.
  - when: {op: conv_wgrad, engine: mkldnn, pointwise: true, "x.shape[1]": 1, "x.strides[1]": 1, stride: {not: 1}}
    reason: wrong_value
    why: For a strided 1x1 filter on one channel in NHWC, oneDNN's dw varies from run to run on two threads.
    flaky: true
  - when: {op: [sdpa, sdpa_backward], engine: flash, causal_mask: true, attn_scale_value: {max: 0}, got: nan}
    reason: wrong_value
    why: The causal mask is applied before the scale, so a scale of 0 or less gives NaN.
  - when: {op: pointwise, mode: gelu_approx_tanh_bwd, in_1.fill: values, nonfinite: false, got: nan}
    reason: wrong_value
    why: Where the square of x overflows, the gradient is NaN.
  - when: {op: pooling_backward, mode: avg*, dtype: *half, rank: 5, message: "*not implemented for*"}
    reason: run_error
    why: It zeroes `out=` before it refuses the type.
  - when: {op: [sdpa, sdpa_backward], rule: sdpa.keys}
    reason: accepted
    why: The fused kernel does not compare the lengths of k and v.

  # oneDNN's AVX-512 kernels. Which one runs depends on the CPU and on the number of threads.
  - when: {op: conv_fprop, device: "*AVX512*", engine: mkldnn, "y.shape[-1]": 1, "stride[-1]": {min: 2}}
    reason: wrong_value
    why: With an output one column wide and a stride along the width, it reads the wrong rows.
    flaky: true
  - when: {op: conv_fprop, dtype: bf16, engine: mkldnn, layout: nhwc, "x.shape[-1]": 1, "padding[-1]": {min: 1}, "stride[-1]": {min: 2}}
    reason: crash
    why: It crashes when every window along the width holds only padding.
    flaky: true
  - when: {op: conv_fprop, dtype: bf16, engine: mkldnn, case: one_filter_along_a_row}
    reason: wrong_value
    why: A filter of eight channels and eight taps gives wrong sums.
    flaky: true
  - when: {op: conv_wgrad, dtype: bf16, engine: mkldnn, nonfinite: true, got: nan}
    reason: wrong_value
    why: A NaN or infinity in x reaches taps of dw that never meet it.
    flaky: true
  - when: {op: conv_wgrad, dtype: bf16, engine: mkldnn, "x.shape[-1]": 1, "stride[-1]": {min: 2}, expected: 0}
    reason: wrong_value
    why: Taps that meet only padding get a gradient.
    flaky: true
