# PyTorch on the CPU. docs/findings/torch.md describes each known fault, and docs/repros/torch_cpu.py shows it.
format: 1
supports:
  - {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: &usual [fp32, fp16, bf16], case: [ordinary, grouped, tails]}
  - {op: [batchnorm*, layernorm*, softmax*, matmul, sdpa*], dtype: *usual, case: ordinary}

# It takes empty tensors, tensors without a batch axis, one number for every axis, and operands that broadcast.
allows: [tensor.empty, tensor.strides, conv.axes, pooling.axes, pooling.rank, matmul.rank, sdpa.rank, sdpa.batch]

known:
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
  - when: {op: pooling, mode: max, rank: 5, engine: default, y.packed: false}
    reason: out_of_bounds
    why: &new_strides It gives `out=` packed strides, and so writes into its gaps.
  - when: {op: pooling_backward, mode: max, rank: 5, engine: default, dx.packed: false}
    reason: out_of_bounds
    why: *new_strides
  - when: {op: pooling, mode: avg*, rank: 4, engine: adaptive, y.packed: false}
    reason: out_of_bounds
    why: *new_strides
  - when: {op: pointwise, mode: gelu_fwd, engine: default, in_0.layout: channels_first, out_0.layout: {not: channels_first}}
    reason: unwritten
    why: With oneDNN, GELU of a contiguous input never writes an `out=` that is not contiguous.
  - when: {op: &batchnorms [batchnorm, batchnorm_inference*], engine: native_out, x.layout: channels_first, y.layout: {not: channels_first}, y.packed: true}
    reason: wrong_value
    why: &batchnorm_out It writes `out=` in the input's layout.
  - when: {op: *batchnorms, engine: native_out, x.layout: [nhwc, ndhwc], y.layout: {not: channels_last}, y.packed: true}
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
  - when: &lost_nan {op: sdpa, engine: flash, nonfinite: true, v.fill: null, attn_mask.fill: null, "k.shape[2]": {max: 7}, got: 0, expected: nan}
    reason: wrong_value
    why: &few_keys With fewer keys than a vector holds, a row with a NaN is taken for a masked row, and gives 0.
  - {when: {<<: *lost_nan, device: "*AVX512*", "k.shape[2]": {max: 15}}, reason: wrong_value, why: *few_keys}
  - when: &lost_inf
      {op: sdpa, engine: flash, dtype: &half [fp16, bf16], nonfinite: true, attn_mask.fill: at, "k.shape[2]": {min: 16}, got: 0, expected: nan}
    reason: wrong_value
    why: &infinite_score In 16 bits, a row with a score of +inf is taken for a masked row, and gives 0.
  - {when: {<<: *lost_inf, device: "*AVX2*", "k.shape[2]": {min: 8, max: 15}}, reason: wrong_value, why: *infinite_score}

  # Steps in 16 bits that lose the whole result.
  - when: {op: pooling_backward, mode: avg*, dtype: fp16, engine: [default, own_output], window: {min: 256}, got: 0}
    reason: wrong_value
    why: The window's size is converted to fp16, so past 65,504 cells the gradient is 0.
  - when: {op: reduction, mode: mul, dtype: fp16, in.fill: "*", nonfinite: false, got: inf}
    reason: wrong_value
    why: The running product is kept in fp16, where it overflows.
  - when: {op: pooling, mode: avg*, dtype: fp16, rank: 5, engine: adaptive*, x.fill: "*", nonfinite: false, got: inf}
    reason: wrong_value
    why: Adaptive 3-D average pooling sums in fp16, where a window's sum overflows though its mean fits.
  - when: {op: cross_entropy, dtype: fp16, reduction: mean, x.size: {min: 65536}, got: inf}
    reason: wrong_value
    why: The sum of the losses is rounded to fp16 before it is divided, so a mean over many samples is infinite.
  - when: {op: cross_entropy, dtype: fp16, label_smoothing: {min: 0.001}, "x.shape[1]": {min: 512}, got: inf}
    reason: wrong_value
    why: Label smoothing sums the log-probabilities into fp16 before it divides by the number of classes.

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
  - when: {op: conv_dgrad, device: "*AVX512*", dtype: bf16, engine: "mkldnn*", "w.shape[0]": 1, dx.layout: channels_last, nonfinite: true, got: nan}
    reason: wrong_value
    why: With one filter, a NaN in dy reaches cells of dx that never meet it.
    flaky: true
  - when: {op: conv_fprop, device: "*AVX512*", dtype: bf16, engine: mkldnn, "w.shape[1]": {not: {multiple_of: 2}}, nonfinite: true, got: nan}
    reason: wrong_value
    why: With an odd number of channels, a NaN in x reaches the windows that end just before it.
    flaky: true
  - when: {op: conv_fprop, device: "*AVX512*", dtype: bf16, engine: mkldnn, layout: nhwc, depthwise: true, "x.shape[1]": {max: 8},
           "pre_padding[-1]": {min: 7}}
    reason: hang
    why: A depthwise filter of 15 taps or more along a padded row of eight channels does not return.
    flaky: true
  - when: {op: matmul, "a.shape[-1]": {not: {multiple_of: 2}},
           <<: &lost_infinity {device: "*AVX512*", dtype: bf16, nonfinite: true, got: nan, expected: [inf, -inf]}}
    reason: wrong_value
    why: &odd_sum Where bf16 is emulated, an infinity in the last of an odd number of terms gives NaN.
    flaky: true
  - {when: {<<: *lost_infinity, op: moe_grouped_matmul_backward}, reason: wrong_value, why: *odd_sum, flaky: true}
  - when: {<<: *lost_infinity, op: conv_dgrad, engine: "mkldnn*", dx.layout: channels_last, groups: {min: 2}}
    reason: wrong_value
    why: *odd_sum
    flaky: true
  - when: {op: matmul, device: "*AVX512*", a.dtype: int8, "a.shape[-2]": 1, "a.strides[-2]": 1}
    reason: unwritten
    why: &one_row For an operand of one row whose strides are both 1, `_int_mm` returns without writing its result.
    flaky: true
  - when: {op: matmul, device: "*AVX512*", a.dtype: int8, "b.shape[-2]": 1, "b.strides[-2]": 1}
    reason: unwritten
    why: *one_row
    flaky: true
  - when: {op: conv_wgrad, dtype: bf16, engine: mkldnn, "x.shape[-1]": 1, "stride[-1]": {min: 2}, expected: 0}
    reason: wrong_value
    why: Taps that meet only padding get a gradient.
    flaky: true

  # Imprecision. A row names the mildest arithmetic that explains it, and in a short sum that may be a single rounding.
  - when: {op: conv_dgrad, dtype: *half, engine: slow*, pointwise: false}
    reason: wrong_value
    explained_by: &narrow_sums [rounded_steps, truncated_output, reduced_precision]
    why: &conv_sums The native gradients add each tap's or sample's share to the 16-bit output.
  - when: {op: conv_wgrad, dtype: *half, engine: slow*, "x.shape[0]": {min: 2}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *conv_sums
  - when: {op: pooling_backward, dtype: *half, engine: [default, own_output]}
    reason: wrong_value
    explained_by: *narrow_sums
    why: Each window's share is rounded to 16 bits, and overlapping windows add theirs to the 16-bit output one by one.
  - when: {op: pooling_backward, mode: avg*, dtype: *half, engine: adaptive*}
    reason: wrong_value
    explained_by: rounded_steps
    why: The adaptive gradient divides by the window's height, rounds, and divides by its width.
  - when: {op: pooling, mode: avg*, dtype: *half, rank: 5, engine: adaptive*}
    reason: wrong_value
    explained_by: *narrow_sums
    why: Adaptive 3-D average pooling sums in 16 bits.
  - when: {op: layernorm_backward, dtype: *half, tensor: [dscale, dbias]}
    reason: wrong_value
    explained_by: &norm_sums [raw_moments, rounded_steps, truncated_output, reduced_precision]
    why: Each thread sums dscale and dbias over its rows in 16 bits.
  - when: {op: layernorm_backward, dtype: *half, engine: default, scale.dtype: &no_fp32 [fp16, bf16, null],
           mean.dtype: {not: *half}, tensor: dx}
    reason: wrong_value
    explained_by: *norm_sums
    why: Without fp32 parameters, the statistics are saved in 16 bits.
  - when: {op: [batchnorm, batchnorm_backward], dtype: *half, scale.dtype: *no_fp32}
    reason: wrong_value
    explained_by: rounded_steps
    why: Without fp32 parameters, the batch's statistics are rounded to 16 bits before use.
  - when: {op: batchnorm_backward, dtype: *half, x.layout: {not: [channels_first, nhwc, ndhwc]}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: &batchnorm_strided Unless x and dy are packed alike, every step of the gradient is rounded to 16 bits.
  - when: {op: batchnorm_backward, dtype: *half, x.layout: channels_first, dy.layout: {not: channels_first}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *batchnorm_strided
  - when: {op: batchnorm_backward, dtype: *half, x.layout: channels_last, dy.layout: {not: channels_last}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *batchnorm_strided
  # An axis of size 1 with stride 1 makes x look like another layout than dy.
  - when: {op: batchnorm_backward, dtype: *half, rank: 4, "x.strides[1]": 1, "x.strides[3]": 1, "x.shape[2]": {min: 2}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *batchnorm_strided
  - when: {op: reduction, mode: mul, dtype: *half}
    reason: wrong_value
    explained_by: *narrow_sums
    why: The running product is kept in 16 bits.
  - when: {op: reduction, mode: add, dtype: *half, out.size: 1, in.size: {min: 32769}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: In a sum of all elements, each thread's part is rounded to 16 bits.
    flaky: true  # one thread is right
  - when: {op: sdpa_backward, dtype: *half, engine: flash, tensor: [dk, dv]}
    reason: wrong_value
    explained_by: *narrow_sums
    why: dk and dv are rounded to 16 bits after each block of queries, and after each head of a group.
  - when: {op: softmax, dtype: *half, log: true}
    reason: wrong_value
    explained_by: rounded_steps
    why: Along the last axis, the sum and its logarithm are rounded to 16 bits.
  - when: {op: softmax, dtype: *half, log: false}
    reason: wrong_value
    explained_by: rounded_steps
    why: Along other axes than the last, the exponentials of the columns after the last full vector are rounded to 16 bits.
  - when: {op: pointwise, mode: rsqrt, dtype: *half}
    reason: wrong_value
    explained_by: rounded_steps
    why: Outside the vector loop, the root is rounded to 16 bits before the reciprocal.

  # Indices and offsets.
  - when: {op: scatter_add, dtype: *half, engine: [default, own_output, index_put, embedding]}
    reason: wrong_value
    explained_by: *narrow_sums
    why: Each update is added to the 16-bit output, so those for one index are summed in 16 bits.
  - when: {op: moe_grouped_matmul*, expect: "invalid:moe.offsets"}
    reason: accepted
    why: "`grouped_mm` does not check that its offsets ascend."
  - when: {op: groupnorm*, x.layout: [nhwc, ndhwc]}
    reason: wrong_value
    explained_by: raw_moments
    why: With channels last, the variance is the mean square less the squared mean.
  - when: {op: groupnorm_backward, dtype: *half, scale.dtype: *no_fp32}
    reason: wrong_value
    explained_by: *norm_sums
    why: Without fp32 parameters, the statistics are saved in 16 bits.
  - when: {op: resample, mode: bilinear, dtype: *half, rank: [3, 4], x.layout: channels_first}
    reason: wrong_value
    explained_by: rounded_steps
    why: &line_weights For lines and large images, the interpolation weights are rounded to 16 bits.
  - when: {op: resample, mode: bilinear, dtype: *half, rank: 3, x.layout: channels_last}
    reason: wrong_value
    explained_by: rounded_steps
    why: *line_weights
  - when: {op: resample, mode: bilinear, dtype: *half, rank: 4, x.layout: channels_last, "x.shape[1]": {max: 3}}
    reason: wrong_value
    explained_by: rounded_steps
    why: *line_weights
    flaky: true  # on one thread, three channels take the other kernel
  - when: {op: resample, mode: bilinear, dtype: *half, rank: 5, x.layout: channels_first}
    reason: wrong_value
    explained_by: rounded_steps
    why: &volume_weights For volumes, the weights are rounded to 16 bits, unless more than three channels are innermost.
  - when: {op: resample, mode: bilinear, dtype: *half, rank: 5, "x.shape[1]": {max: 3}}
    reason: wrong_value
    explained_by: rounded_steps
    why: *volume_weights
