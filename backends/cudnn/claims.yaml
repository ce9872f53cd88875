# What cuDNN supports, the rules that it lacks on purpose, and its known faults, as measured with 9.19.0 on Hopper.
# The comment above each group of faults names its reproduction in docs/repros/cudnn.py.
format: 1

supports:
  - {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: &usual [fp32, fp16, bf16], rank: [3, 4, 5], packed: true,
     x.size: &small {max: 2147483647}, y.size: *small}
  - {op: [batchnorm, batchnorm_backward, batchnorm_inference, batchnorm_inference_variance_ext], dtype: *usual,
     rank: {max: 5}, packed: true, x.size: *small, "x.shape[0]": {max: 65535}, scale.dtype: fp32}
  - &norm {op: [layernorm, rmsnorm], dtype: *usual, packed: true, x.size: *small, "x.shape[0]": {min: 2},
           "scale.shape[0]": 1, x.layout: channels_first, y.layout: channels_first, scale.layout: channels_first,
           x.offset: 0, y.offset: 0, scale.offset: 0}
  - {<<: *norm, op: rmsnorm_backward, dx.layout: channels_first, dx.offset: 0}
  - {<<: *norm, op: layernorm_backward, dx.layout: channels_first, dx.offset: 0, mean.dtype: fp32}
  - {op: matmul, dtype: *usual, rank: 2, packed: true, a.size: *small, b.size: *small, c.size: *small}
  - {op: matmul, dtype: *usual, rank: 3, packed: true, "a.shape[0]": {max: 2}, "b.shape[0]": {max: 2},
     a.size: *small, b.size: *small, c.size: *small}
  - &pointwise {op: pointwise, mode: [relu_fwd, relu_bwd, sigmoid_fwd, tanh_fwd], dtype: *usual, packed: true,
                out_0.size: *small, relu_lower_clip: null, relu_lower_clip_slope: null}
  - {<<: *pointwise, mode: ["*_fwd", abs, exp, log, sqrt, erf], in_0.layout: nhwc, out_0.layout: nhwc,
     elu_alpha: null, softplus_beta: null}
  - &pooling {op: pooling, mode: [max, avg], dtype: *usual, packed: true, x.size: *small, dilation: 1, index: null,
              padding_mode: neg_inf_pad}
  - {<<: *pooling, op: pooling_backward, x.layout: channels_first, dx.layout: channels_first, "x.shape[0]": {min: 2},
     "x.shape[1]": {min: 2}, "x.shape[-1]": {min: 2}}
  - {op: reduction, dtype: [fp32, fp16], packed: true, in.size: *small}
  - {op: softmax, dtype: *usual, packed: true, x.size: *small}
  - {op: softmax_backward, dtype: *usual, y.layout: channels_first, dy.layout: channels_first, packed: true,
     y.size: *small}
  - {op: [sdpa, sdpa_backward], dtype: [fp16, bf16], "q.shape[3]": [16, 32, 64, 128], packed: true, q.size: *small,
     k.size: *small, "k.strides[3]": 1, stats.layout: bhsd, causal_mask_bottom_right: false}

allows:
  - batchnorm.count  # a channel of one value normalises to the bias
  - pooling.output  # the legacy calls take an output of any size
  - tensor.empty  # a size may be 0

known:
  # Wrong results

  # nchw_gradients_are_garbage
  - when: {op: conv_wgrad, version: &version "9.19.*", engine: eng70, x.layout: {not: channels_last},
           error_ratio: {min: 100}}
    reason: wrong_value
    why: &garbage Unless x is packed channels last, some shapes give garbage, mixed with what the workspace held.
  - when: {op: conv_dgrad, version: *version, engine: eng78, x.layout: channels_first, error_ratio: {min: 100}}
    reason: wrong_value
    why: *garbage

  # gradients_with_uneven_padding. Where the two sides differ, `padding` lists both, so it is longer than the space.
  - when: {op: conv_wgrad, version: *version, rank: 3, "padding[1]": {min: 0},
           engine: &uneven_engines [eng1, "eng1_*", eng18, "eng18_*", eng20, "eng20_*"]}
    reason: wrong_value
    why: &uneven The engine takes padding that differs between the two sides, and computes another problem.
  - when: {op: conv_wgrad, version: *version, rank: 4, "padding[2]": {min: 0}, engine: *uneven_engines}
    reason: wrong_value
    why: *uneven
  - when: &uneven_fft {op: conv_dgrad, version: *version, engine: eng50, rank: 4, "padding[2]": {min: 0}}
    reason: wrong_value
    why: *uneven
  - {when: *uneven_fft, reason: unwritten, why: *uneven}

  # filter_in_another_order
  - when: {op: [conv_fprop, conv_dgrad, conv_wgrad], version: *version, "w.shape[1]": 1, w.packed: true,
           w.layout: {not: [channels_first, channels_last]}}
    reason: wrong_value
    why: A filter of one channel is taken to be channels first, whatever its strides.

  # convolution_writes_into_gaps, dgrad_with_a_unit_axis, fusion_into_a_channel_slice
  - when: {op: conv_fprop, version: *version, engine: eng71, y.packed: false}
    reason: out_of_bounds
    why: &gaps The output is written as if it were packed.
  - when: {op: conv_dgrad, version: *version, engine: eng78, x.packed: false}
    reason: out_of_bounds
    why: *gaps
  - when: {op: conv_dgrad, version: *version, engine: eng78, x.layout: channels_last, "x.shape[-1]": 1, "x.strides[-1]": 1}
    reason: unwritten
    why: The stride of an axis of size 1 is used for the axis before it.
  - when: {op: conv_fprop+pointwise+pointwise+pointwise, version: *version, engine: "eng8*", out_0.packed: false}
    reason: wrong_value
    why: The fused engine gets an output with gaps wrong.

  # stride_past_32_bits
  - when: {op: conv_fprop, version: *version, engine: ["eng71_*", "eng72_*"], "x.strides[0]": {min: 2147483648}}
    reason: wrong_value
    why: A batch stride past 2^31 is taken, and nearly every output is wrong.
  - when: {op: conv_fprop, version: *version, "x.strides[0]": {min: 2147483648}, message: "*integer_cast*"}
    reason: run_error
    why: A plan is built for a stride past 2^31, and its launch ends in an internal error.

  # infinity_becomes_zero
  - when: {op: conv_fprop, version: *version, engine: "eng47_*", dtype: fp16, nonfinite: true, got: 0, expected: [inf, -inf]}
    reason: wrong_value
    why: An infinite result comes out as 0.

  # eight_bit_convolutions
  - when: {op: conv_fprop, version: *version, engine: ["eng7_*", "eng71_*"], dtype: [fp8_e4m3, fp8_e5m2, int8],
           x.layout: channels_first}
    reason: wrong_value
    why: Channels-first 8-bit operands give garbage.
  - when: {op: conv_fprop, version: *version, engine: [eng0, eng28], dtype: int8, y.dtype: int32}
    reason: wrong_value
    why: An int32 output holds garbage.

  # pointwise_of_rank_two
  - when: {op: pointwise, version: *version, engine: "eng1_*", rank: 2}
    reason: unwritten
    why: Of a tensor of rank 2, only the first row is written.

  # leaky_relu_slope_above_one
  - when: {op: pointwise, version: *version, engine: "eng1_*", mode: relu_fwd, relu_lower_clip_slope: {min: 1.001}}
    reason: wrong_value
    why: Leaky ReLU is max(x, slope * x), which takes the wrong side when the slope is above 1.

  # select_rounds_its_mask
  - when: {op: pointwise, version: *version, engine: "eng1_*", mode: binary_select, in_2.dtype: *usual}
    reason: wrong_value
    why: A mask below 0.5 in size counts as false.

  # swish_gradient_of_a_large_input
  - when: {op: pointwise, version: *version, mode: swish_bwd, dtype: [fp32, bf16], in_1.fill: values, got: 0}
    reason: wrong_value
    why: Past 2^24 the slope cancels to 0 where it should be 1.

  # reduction_of_rank_three
  - when: &rank_three {op: reduction, version: *version, engine: "eng1_*", rank: 3}
    reason: wrong_value
    why: &wrong_axis In rank 3, channels last, another axis is reduced than the one asked for.
  - {when: *rank_three, reason: out_of_bounds, why: *wrong_axis}

  # rmsnorm_ignores_scale_strides
  - when: {op: rmsnorm, version: *version, engine: eng1, x.layout: channels_first, scale.layout: {not: channels_first}}
    reason: wrong_value
    why: The strides of scale are ignored.

  # softmax_gradient_with_a_unit_axis
  - when: {op: softmax_backward, version: *version, y.layout: channels_last, "y.shape[-1]": 1, axis: 2}
    reason: out_of_bounds
    why: The stride of an axis of size 1 misleads the kernel, which writes past dx.

  # extremes_start_finite
  - when: {op: pooling, version: *version, mode: max, nonfinite: true, got: {max: -65504}}
    reason: wrong_value
    why: &finite_start The search starts from the largest finite number, so it never finds an infinity on the far side.
  - when: {op: pooling_backward, version: *version, mode: max, nonfinite: true, x.fill: constant}
    reason: wrong_value
    why: *finite_start
  - when: {op: reduction, version: *version, engine: legacy, mode: [min, max], nonfinite: true, in.fill: constant}
    reason: wrong_value
    why: *finite_start

  # attention_with_negative_scale
  - when: {op: sdpa, version: *version, engine: ["eng2_*", "eng9_*"], attn_scale_value: {max: -1e-30}}
    reason: wrong_value
    why: A negative scale gives NaN.

  # attention_scale_not_positive, in docs/repros/torch_cuda.py
  - when: {op: sdpa, version: *version, engine: "eng2_*", causal_mask: true, attn_scale_value: 0}
    reason: wrong_value
    why: With a causal mask, a scale of 0 gives NaN.

  # fp32_attention_leaves_outputs
  - when: {op: sdpa, version: *version, dtype: fp32, "q.shape[2]": 1}
    reason: unwritten
    why: With one query and grouped heads, only the first head of each group is written.
  - when: {op: sdpa, version: *version, dtype: fp32, "v.shape[3]": {min: 129}}
    reason: unwritten
    why: Only the first 128 columns are written.

  # attention_gradient_with_broadcast_bias
  - when: {op: sdpa_backward, version: *version, "attn_mask.shape[-2]": 1}
    reason: wrong_value
    why: A mask that broadcasts over the queries gives wrong gradients.

  # attention_gradient_of_a_masked_row
  - when: {op: sdpa_backward, version: *version, "attn_mask.shape[-1]": 1, nonfinite: true, expected: 0}
    reason: wrong_value
    why: A query whose whole row is masked gets a finite gradient that is not 0.

  # decoding_attention_varies
  - when: {op: sdpa, version: *version, engine: ["eng1_k24=35", "eng8_k24=35"], "q.shape[2]": 1}
    reason: unstable
    flaky: true
    why: The decoding kernel's bits vary from run to run, with no note that says so.

  # Precision that is lost without a numerical note to say so. Exact data still judge these engines' geometry:
  # a failure on them is excused only under a fill, or where sums outgrow the type's whole numbers.

  # wgrad_bf16_partial_sums, split_sums_are_rounded, gradients_sum_in_fp16
  - when: &wgrad47 {op: conv_wgrad, version: *version, engine: "eng47_*", dtype: bf16, message: &real "*on real data*",
                    error_ratio: {max: 1000}}
    reason: wrong_value
    why: &partial_sums Partial sums are rounded to the 16-bit type.
  - {when: {<<: *wgrad47, message: "*", dy.size: {min: 10000}, error_ratio: {max: 64}}, reason: wrong_value, why: *partial_sums}
  - {when: {<<: *wgrad47, engine: "eng61_*", dtype: fp16}, reason: wrong_value, why: *partial_sums}
  - when: {<<: *wgrad47, engine: "eng62_*", dtype: &half [fp16, bf16], error_ratio: {max: 100}}
    reason: wrong_value
    why: *partial_sums
  - when: &filled {op: conv_wgrad, version: *version, engine: "eng61_*", dtype: fp16, dy.fill: uniform, error_ratio: {max: 32}}
    reason: wrong_value
    why: *partial_sums
  - {when: {<<: *filled, engine: ["eng47_*", "eng62_*"], dtype: bf16}, reason: wrong_value, why: *partial_sums}
  - {when: {<<: *filled, op: conv_dgrad, engine: "eng63_*", dtype: *half, error_ratio: {max: 10}}, reason: wrong_value, why: *partial_sums}
  - when: {op: conv_dgrad, version: *version, engine: "eng2_*", dtype: fp16, message: *real, error_ratio: {max: 1000}}
    reason: wrong_value
    why: &short_runs Products or short runs of them are rounded to fp16.
  - {when: {<<: *filled, op: conv_dgrad, engine: "eng2_*"}, reason: wrong_value, why: *short_runs}

  # wgrad_transform_without_a_note
  - when: &wgrad17 {op: conv_wgrad, version: *version, engine: "eng17_*", "w.shape[-1]": 3, message: *real, error_ratio: {max: 10}}
    reason: wrong_value
    why: &transform The errors are those of a Winograd transform, which the engine does not declare.
  - when: {<<: *wgrad17, "w.shape[-1]": 5, message: "*"}
    reason: wrong_value
    why: *transform
  - when: {op: conv_wgrad, version: *version, engine: "eng17_*", "w.shape[-1]": 5, message: *real, got: {min: -1000, max: 1000}}
    reason: wrong_value
    why: *transform

  # matmul_tf32_without_a_note
  - when: &cublas {op: matmul, version: *version, engine: [eng0, "eng0_*"], dtype: fp32, message: *real, error_ratio: {max: 1000}}
    reason: wrong_value
    why: &tf32 The cuBLASLt engine uses TF32 without the TENSOR_CORE note.
  - {when: {<<: *cublas, message: "*", a.fill: [uniform, normal, constant, values]}, reason: wrong_value, why: *tf32}

  # fp8_sums_are_short
  - when: &fp8 {op: [conv_fprop, conv_dgrad, conv_wgrad, matmul], version: *version, engine: ["eng2_*", "eng4_*"],
                dtype: [fp8_e4m3, fp8_e5m2], message: *real, error_ratio: {max: 250}}
    reason: wrong_value
    why: &short_sums Sums of fp8 products keep about 14 bits, though fp32 was asked for.
  - {when: {<<: *fp8, op: matmul, message: "*", a.fill: uniform}, reason: wrong_value, why: *short_sums}

  # approximate_functions
  - when: {op: [pointwise, "*+pointwise"], version: *version, engine: "eng*", mode: ["*tanh*", sin],
           error_ratio: {max: 16}}
    reason: wrong_value
    why: tanh and sin are the hardware's approximations.

  # max_pooling_gradient_sums_in_fp16
  - when: &overlap {op: pooling_backward, version: *version, engine: legacy, mode: max, dtype: *half, message: *real,
                    error_ratio: {max: 5000}}
    reason: wrong_value
    flaky: true
    why: &added Where windows overlap, their gradients are added in the 16-bit type.
  - {when: {<<: *overlap, message: "*", window: {min: 35}}, reason: wrong_value, flaky: true, why: *added}

  # softmax_rounds_twice
  - when: {op: softmax, version: *version, dtype: *half, log: false, error_ratio: {max: 3}}
    reason: wrong_value
    why: The exponentials are rounded to the 16-bit type before the division.

  # Crashes, and launches that fail

  # unaligned_attention, unaligned_attention_output, unaligned_attention_gradient
  - when: {op: [sdpa, sdpa_backward], version: *version, o.offset: {min: 1},
           message: &misaligned ["*misaligned*", "*err 716*"]}
    reason: run_error
    why: &alignment The engine is offered for pointers that it cannot take, though their alignment was stated.
  - when: {op: sdpa_backward, version: *version, do.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: *alignment
  - when: {op: sdpa, version: *version, engine: "eng9_*", o.offset: {min: 1}}
    reason: out_of_bounds
    why: *alignment

  # unaligned_wgrad, unaligned_matmul, unaligned_batchnorm_scale, unaligned_legacy_batchnorm
  - when: {op: conv_wgrad, version: *version, engine: "eng67_*", x.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: *alignment
  - when: {op: matmul, version: *version, engine: [eng0, "eng0_*"], a.offset: {min: 1}}
    reason: run_error
    why: *alignment
  - when: {op: batchnorm, version: *version, engine: "eng0_*", scale.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: *alignment
  - when: {op: batchnorm, version: *version, x.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: The kernel faults on a pointer that is aligned only to its element.

  # axes_past_65535
  - when: {op: conv_fprop, version: *version, engine: eng71, "x.shape[0]": &long {min: 65536}}
    reason: run_error
    why: &grid An axis longer than 65,535 makes the launch fail.
  - {when: {op: conv_wgrad, version: *version, engine: eng70, "x.shape[0]": *long}, reason: run_error, why: *grid}
  - {when: {op: sdpa, version: *version, "q.shape[0]": *long}, reason: run_error, why: *grid}
  - {when: {op: sdpa, version: *version, "q.shape[1]": *long}, reason: run_error, why: *grid}
  - {when: {op: pooling_backward, version: *version, engine: legacy, "x.shape[1]": *long}, reason: run_error, why: *grid}

  # empty_batchnorm, attention_gradient_without_keys
  - when: {op: [batchnorm, sdpa_backward], version: *version, rule: tensor.empty, message: "*SIGFPE*"}
    reason: crash
    why: The heuristics divide by a size of 0.

  # Invalid graphs that run

  # shapes_that_do_not_broadcast
  - when: {op: [pointwise, "*+pointwise"], version: *version, rule: pointwise.broadcast, engine: ["eng1_*", "eng7_*"]}
    reason: accepted
    why: The fusion engines do not compare the sizes of pointwise operands.

  # three_strides_for_two_axes
  - when: {op: [conv_fprop, conv_dgrad, conv_wgrad], version: *version, rule: conv.axes, rank: 4, "stride[2]": {min: 1}}
    reason: accepted
    why: The frontend drops the extra stride.

  # invalid_pooling
  - when: {op: [pooling, pooling_backward], version: *version, rule: [pooling.padding, pooling.fit]}
    reason: accepted
    why: The legacy calls take negative padding, and a window wider than the padded input.

  # invalid_attention
  - when: {op: sdpa, version: *version, rule: sdpa.bounds, left_bound: 0}
    reason: accepted
    why: A window of no keys is taken.
  - when: {op: sdpa_backward, version: *version, rule: sdpa.output}
    reason: accepted
    why: The shape of o is not checked.
