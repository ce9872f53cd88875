# What cuDNN supports, the rules that it lacks on purpose, and its known faults, as measured with 9.19.0 on Hopper.
# The comment above each group of faults names its reproduction in docs/repros/cudnn.py.
format: 1

supports:
  - &conv {op: [conv_fprop, conv_dgrad], dtype: &usual [fp32, fp16, bf16], rank: [3, 4, 5], packed: true,
           x.size: &small {max: 2147483647}, y.size: *small}
  - {<<: *conv, op: conv_wgrad, dtype: fp32}
  - {<<: *conv, op: conv_wgrad, dw.dtype: [fp16, bf16]}  # 16-bit operands give no fp32 gradient
  - {op: [batchnorm, batchnorm_backward, batchnorm_inference, batchnorm_inference_variance_ext], dtype: *usual,
     rank: {max: 5}, packed: true, x.size: *small, "x.shape[0]": {max: 65535}, scale.dtype: fp32}
  - &norm {op: [layernorm, rmsnorm], dtype: *usual, packed: true, x.size: *small, "x.shape[0]": {min: 2},
           "scale.shape[0]": 1, x.layout: channels_first, y.layout: channels_first, scale.layout: channels_first,
           x.offset: 0, y.offset: 0, scale.offset: 0, y.dtype: *usual, "x.shape[-1]": {min: 2}}
  - {<<: *norm, op: rmsnorm_backward, dx.layout: channels_first, dx.offset: 0}
  - {<<: *norm, op: layernorm_backward, dx.layout: channels_first, dx.offset: 0, mean.dtype: fp32}
  - {op: matmul, dtype: *usual, rank: 2, packed: true, a.size: *small, b.size: *small, c.size: *small}
  - {op: matmul, dtype: *usual, rank: 3, packed: true, "a.shape[0]": {max: 2}, "b.shape[0]": {max: 2},
     a.size: *small, b.size: *small, c.size: *small}
  - &pointwise {op: pointwise, mode: [relu_fwd, sigmoid_fwd, tanh_fwd], dtype: *usual, packed: true,
                out_0.size: *small, relu_lower_clip: null, relu_lower_clip_slope: null}
  - {<<: *pointwise, mode: relu_bwd, case: [ordinary, tails_and_ranks]}  # its operands must have one shape and layout
  - {<<: *pointwise, mode: ["*_fwd", abs, exp, log, sqrt, erf], in_0.layout: nhwc, out_0.layout: nhwc,
     "in_0.shape[1]": {min: 2}, elu_alpha: null, softplus_beta: null}
  - &pooling {op: pooling, mode: [max, avg], dtype: *usual, packed: true, x.size: *small, dilation: 1, index: null,
              padding_mode: neg_inf_pad}
  - {<<: *pooling, op: pooling_backward, x.layout: channels_first, dx.layout: channels_first, "x.shape[0]": {min: 2},
     "x.shape[1]": {min: 2}, "x.shape[-1]": {min: 2}}
  - {op: reduction, dtype: [fp32, fp16], packed: true, in.size: *small}
  - {op: softmax, dtype: *usual, packed: true, x.size: *small}
  - {op: softmax_backward, dtype: *usual, y.layout: channels_first, dy.layout: channels_first, packed: true,
     y.size: *small}
  - &attention {op: sdpa, dtype: [fp16, bf16], "q.shape[3]": [16, 32, 64, 128], "v.shape[3]": {max: 256}, packed: true,
                q.size: *small, k.size: *small, "q.strides[3]": 1, "k.strides[3]": 1, "v.strides[3]": 1,
                stats.layout: bhsd, causal_mask_bottom_right: false, left_bound: null}
  - {<<: *attention, op: sdpa_backward, "q.shape[2]": {min: 2}, "do.strides[3]": 1, dbias: null}
  - {op: [sdpa, sdpa_backward], dtype: [fp16, bf16], features: seq_len, case: [padded, packed]}
  - {op: sdpa, dtype: [fp16, bf16], features: [page_table, sink], case: [shuffled, sink]}

allows:
  - batchnorm.count  # a channel of one value normalises to the bias
  - pooling.output  # the legacy calls take an output of any size
  - sdpa.length_range  # lengths and page tables are on the device, where no call looks at them
  - sdpa.page_range
  - tensor.empty  # a size may be 0

known:
  # Wrong results

  # nchw_gradients_are_garbage
  - when: &nchw_wgrad {op: conv_wgrad, version: &version "9.19.*", engine: eng70, x.layout: &not_last {not: channels_last},
                       dy.layout: *not_last, dy.size: &odd_floats {not: {multiple_of: 32}}}
    reason: wrong_value
    why: &garbage Unless an operand is channels last, a dy that is no multiple of 128 bytes gives garbage.
  - {when: {<<: *nchw_wgrad, dtype: &half [fp16, bf16], dy.size: &odd_halves {not: {multiple_of: 64}}}, reason: wrong_value, why: *garbage}
  - when: &nchw_dgrad {op: conv_dgrad, version: *version, engine: eng78, w.layout: *not_last, dy.layout: *not_last,
                       dy.size: *odd_floats}
    reason: wrong_value
    why: *garbage
  - {when: {<<: *nchw_dgrad, dtype: *half, dy.size: *odd_halves}, reason: wrong_value, why: *garbage}

  # gradients_read_gaps
  - when: {op: conv_wgrad, version: *version, engine: eng70, x.packed: false, "x.strides[1]": {min: 2},
           relative_error: &enormous {min: 10}}
    reason: wrong_value
    why: &read_gaps The gaps of a channels-first input are read as data.
  - when: &gapped_dy {op: conv_wgrad, version: *version, engine: eng70, dy.packed: false, "dy.strides[1]": {min: 2},
                      relative_error: *enormous}
    reason: wrong_value
    why: *read_gaps
  - {when: {<<: *gapped_dy, op: conv_dgrad, engine: eng78, x.packed: true}, reason: wrong_value, why: *read_gaps}
  - when: {<<: *gapped_dy, "dy.strides[1]": 1, x.packed: false}
    reason: wrong_value
    why: A channels-last dy with gaps between its samples gives garbage.

  # gradients_with_uneven_padding, uneven_wgrad_reads_past_its_operands
  - when: {op: conv_wgrad, version: *version, engine: [eng1, "eng1_*", eng18, "eng18_*", eng20, "eng20_*"],
           needs_uneven_padding: true}
    reason: wrong_value
    why: &uneven The engine takes padding that differs between the two sides, and computes another problem.
  - when: &uneven_fft {op: conv_dgrad, version: *version, engine: eng50, rank: 4, needs_uneven_padding: true}
    reason: wrong_value
    why: *uneven
  - {when: *uneven_fft, reason: unwritten, why: *uneven}
  - {when: *uneven_fft, reason: out_of_bounds, why: *uneven}

  # filter_in_another_order
  - when: {op: [conv_fprop, conv_dgrad, conv_wgrad], version: *version, engine: {not: eng71}, w.packed: true,
           w.layout: {not: [channels_first, channels_last]}}
    reason: wrong_value
    why: A filter in another order is taken to be channels first or last, whatever its strides.

  # `opmatrix repro`
  - when: {op: conv_fprop, version: *version, engine: eng71, groups: {min: 2}, x.packed: false, "x.strides[-1]": 1,
           "x.shape[0]": {min: 2}}
    reason: wrong_value
    why: With groups, the samples of a channel slice are read from the wrong place.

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

  # matmul_drops_its_last_terms, in docs/repros/torch_cuda.py
  - when: {op: matmul, version: *version, engine: [eng0, "eng0_*"], dtype: [fp16, bf16], "a.shape[-1]": {min: 15361},
           "a.strides[-2]": 1, "b.strides[-1]": 1}
    reason: wrong_value
    why: At some depths, the cuBLASLt engine leaves the last terms out of a product of a by columns and b by rows.

  # eight_bit_convolutions
  - when: {op: conv_fprop, version: *version, engine: ["eng7_*", "eng71_*"], dtype: [fp8_e4m3, fp8_e5m2, int8],
           x.layout: channels_first, "x.shape[1]": {min: 2}}
    reason: wrong_value
    why: Channels-first 8-bit operands give garbage.
  - when: {op: conv_fprop, version: *version, engine: [eng0, eng28], dtype: int8, y.dtype: int32}
    reason: wrong_value
    why: An int32 output holds garbage.
  - when: {op: conv_fprop, version: *version, engine: "eng7_*", dtype: &fp8 "fp8*", w.layout: *not_last}
    reason: wrong_value
    why: A channels-first filter gives garbage, whatever the layout of x.

  # fp8 convolutions; `opmatrix repro` writes their reproductions
  - when: {op: conv_fprop, version: *version, engine: ["eng4_*", "eng7_*"], dtype: *fp8, y.packed: false}
    reason: out_of_bounds
    why: The output's strides are ignored.
  - when: {op: conv_fprop, version: *version, engine: "eng4_*", dtype: *fp8, groups: {min: 2}, got: nan}
    reason: wrong_value
    why: The engine takes groups, and gives NaN.

  # pointwise_of_rank_two
  - when: {op: pointwise, version: *version, engine: "eng1_*", rank: 2}
    reason: unwritten
    why: Of a tensor of rank 2, only the first row is written.
  # Where NaN is right, the unwritten rows pass, and the first shows that it holds the last one's results.
  - when: {op: pointwise, version: *version, engine: "eng1_*", rank: 2, mode: max_op, in_1.fill: constant, nonfinite: true}
    reason: wrong_value
    why: Of a tensor of rank 2, every row is written over the first.

  # `opmatrix repro`
  - when: {op: pointwise, version: *version, engine: "eng1_*", rank: 3, "in_1.shape[0]": 1, "out_0.shape[0]": {min: 2},
           got: nan}
    reason: wrong_value
    why: In rank 3, an operand is not broadcast along the first axis, so memory past it is read.
  - when: {op: pointwise, version: *version, engine: "eng1_*", rank: 3, "in_1.shape[0]": {min: 2}, "in_1.shape[1]": 1,
           "in_1.shape[2]": 1}
    reason: wrong_value
    why: In rank 3, an operand with one value for each sample gives the first sample's to all.

  # `opmatrix repro`
  - when: {op: reduction, version: *version, engine: "eng1_*", mode: [min, max], nonfinite: true, expected: nan}
    reason: wrong_value
    why: The minimum and maximum pass over a NaN, which the legacy call returns.

  # `opmatrix repro`
  - when: {op: matmul, version: *version, engine: [eng0, "eng0_*"], dtype: int64}
    reason: unwritten
    why: A product of int64 is taken, and half of its output is written.

  # Block scales; `opmatrix repro` writes their reproductions
  - when: {op: &scaled_product block_scale_dequantize+block_scale_dequantize+matmul, version: *version, engine: [eng0, "eng0_*"],
           x.dtype: *fp8, "scale.shape[-1]": 1, "a.shape[-1]": {min: 129}, got: nan}
    reason: wrong_value
    why: With one scale for each row and column, the cuBLASLt engine gives NaN.
  - when: &one_in_fp8 {op: *scaled_product, version: *version, engine: "eng7_*", left.x.dtype: *fp8, right.x.dtype: fp32}
    reason: wrong_value
    why: &mixed_operands One operand in fp8 and one in fp32 are taken, and the result is 0 or the kernel faults.
  - when: {<<: *one_in_fp8, left.x.dtype: fp32, right.x.dtype: *fp8, message: "*IllegalAddress*"}
    reason: run_error
    why: *mixed_operands

  # leaky_relu_slope_above_one
  - when: {op: pointwise, version: *version, engine: "eng1_*", mode: relu_fwd, relu_lower_clip_slope: {min: 1.001}}
    reason: wrong_value
    why: Leaky ReLU is max(x, slope * x), which takes the wrong side when the slope is above 1.

  # fused_relu_ignores_its_clips
  - when: {op: "matmul+*", version: *version, engine: [eng0, "eng0_*"], mode: "*relu_fwd", relu_upper_clip: {not: null}}
    reason: wrong_value
    why: The cuBLASLt engine applies a plain ReLU, whatever the clips.

  # select_rounds_its_mask
  - when: {op: pointwise, version: *version, engine: "eng1_*", mode: binary_select, in_2.dtype: *usual}
    reason: wrong_value
    why: A mask below 0.5 in size counts as false.

  # swish_gradient_of_a_large_input
  - when: {op: pointwise, version: *version, mode: swish_bwd, dtype: [fp32, bf16], in_1.fill: values, nonfinite: false,
           got: 0, relative_error: {max: 0.99}}
    reason: wrong_value
    why: Past 2^24 the slope cancels to 0 where it should be 1.

  # reduction_of_rank_three. It is right where the last two axes are equally long, as in one shipped case.
  - when: &rank_three {op: reduction, version: *version, engine: "eng1_*", rank: 3, in: {not: 2x8x8}}
    reason: wrong_value
    why: &wrong_axis In rank 3, channels last, another axis is reduced than the one asked for.
  - {when: *rank_three, reason: out_of_bounds, why: *wrong_axis}

  # rmsnorm_ignores_scale_strides
  - when: {op: rmsnorm, version: *version, engine: eng1, x.layout: channels_first, scale.layout: {not: channels_first}}
    reason: wrong_value
    why: The strides of scale are ignored.

  # `opmatrix repro`
  - when: {op: [layernorm_backward, rmsnorm_backward], version: *version, engine: eng1, rank: 3, x.layout: {not: channels_first}}
    reason: wrong_value
    why: A square matrix by columns is taken, and read by rows.

  # `opmatrix repro`
  - when: {op: softmax, version: *version, log: true, rank: 3, axis: 2, x.layout: {not: channels_first}, y.layout: channels_first}
    reason: wrong_value
    why: Log-softmax is wrong when its rows are contiguous in y and not in x.
  - when: {op: softmax_backward, version: *version, rank: 3, axis: 2, y.layout: channels_first, dx.layout: {not: channels_first}}
    reason: unwritten
    why: Where the rows of y are contiguous, those of dx are taken to be too.

  # softmax_gradient_with_a_unit_axis
  - when: {op: softmax_backward, version: *version, y.layout: channels_last, "y.shape[-1]": 1, axis: 2}
    reason: out_of_bounds
    why: The stride of an axis of size 1 misleads the kernel, which writes past dx.

  # extremes_start_finite
  - when: {op: pooling, version: *version, mode: max, nonfinite: true, got: {max: -65504}, expected: -inf}
    reason: wrong_value
    why: &finite_start The search starts from the largest finite number, so it never finds an infinity on the far side.
  - when: &all_infinite {op: pooling_backward, version: *version, mode: max, nonfinite: true, x.fill: constant,
                         engine: legacy_deterministic, got: 0}
    reason: wrong_value
    why: *finite_start
  - {when: {<<: *all_infinite, engine: legacy, x.layout: {not: nchw}}, reason: wrong_value, why: *finite_start}
  - when: {op: reduction, version: *version, engine: legacy, mode: [min, max], dtype: {not: fp16}, nonfinite: true,
           in.fill: constant}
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
  - when: &row_mask {op: sdpa_backward, version: *version, "attn_mask.shape[-2]": 1, "q.shape[2]": {min: 2}, "k.shape[2]": {min: 2}}
    reason: wrong_value
    why: &broadcast_mask A mask that broadcasts over the queries gives wrong gradients.
  - {when: {<<: *row_mask, "k.shape[2]": 1, "attn_mask.shape[0]": {min: 2}}, reason: wrong_value, why: *broadcast_mask}

  # `opmatrix repro`
  - when: {op: sdpa, version: *version, engine: ["eng1_*", "eng2_*"], "k.shape[2]": 1, "attn_mask.shape[0]": {min: 2},
           "attn_mask.shape[2]": 1, "q.shape[2]": {min: 2}, tensor: stats}
    reason: wrong_value
    why: With one key, a mask of one number for each sample is right for the first query only.

  # `opmatrix repro`. Both need scores that are all far below 0, which these fills make.
  - when: &low_scores {op: sdpa_backward, version: *version, engine: "eng6_*", "k.shape[2]": [64, 192], q.fill: uniform,
                       k.fill: uniform, tensor: dq, got: nan}
    reason: wrong_value
    why: Where every score is under about -89, the keys that pad half a tile get an infinite weight.
  - when: {<<: *low_scores, engine: ["eng6_*", "eng7_*"], "q.shape[2]": 1, "k.shape[2]": [128, 192, 256], tensor: [dk, dv]}
    reason: wrong_value
    why: Where every score is far below 0, one query and a multiple of 64 keys give NaN.

  # `opmatrix repro`
  - when: &narrow_v {op: sdpa_backward, version: *version, engine: "eng6_*", ragged: true, "q.shape[3]": 256, "v.shape[3]": 128}
    reason: wrong_value
    why: &lost_columns With packed sequences and a narrower v, the columns of dq and dk past v's size are lost.
  - {when: *narrow_v, reason: unwritten, why: *lost_columns}

  # `opmatrix repro`
  - when: {op: sdpa_backward, version: *version, engine: "eng6_*", o.span: &past_2_31 {min: 2147483649}, tensor: [dq, dk]}
    reason: wrong_value
    why: &narrow_offsets Offsets past 2^31 elements wrap.
  - {when: {op: sdpa_backward, version: *version, engine: "eng6_*", dq.span: *past_2_31}, reason: out_of_bounds, why: *narrow_offsets}

  # attention_gradient_of_a_masked_row
  - when: {op: sdpa_backward, version: *version, dtype: bf16, "attn_mask.shape[-1]": 1, attn_mask.fill: "*", nonfinite: true}
    reason: wrong_value
    why: A query whose whole row is masked gets a gradient that is not 0, and adds to dk and dv.

  # attention_reads_past_a_sequence
  - when: {op: sdpa, version: *version, engine: ["eng2_*", "eng9_*"], features: seq_len, ragged: false, v.fill: null,
           tensor: [o, amax_o], got: nan}
    reason: wrong_value
    why: &padding Rows past a sequence's end are multiplied by 0, so a NaN there reaches the result.
  - when: {op: sdpa, version: *version, engine: ["eng2_*", "eng9_*"], features: seq_len, ragged: false, v.fill: at,
           tensor: o, got: nan}
    reason: wrong_value
    why: *padding
  - when: {op: sdpa_backward, version: *version, engine: "eng6_*", features: seq_len, ragged: false, v.fill: null, got: nan}
    reason: wrong_value
    why: *padding

  # attention_without_keys_is_unwritten
  - when: {op: sdpa, version: *version, engine: "eng9_*", min_seq_len_kv: 0, expected: [0, -inf]}
    reason: unwritten
    why: The queries of a sequence with no keys get no result.

  # `opmatrix repro`
  - when: {op: sdpa, version: *version, engine: [eng1, "eng1_*", "eng8_*"], ragged: true, "q.shape[2]": {max: 2}, tensor: stats}
    reason: unwritten
    why: With packed sequences of one query and grouped heads, only the first head of each group gets its statistic.

  # fp8 attention; `opmatrix repro` writes its reproduction
  - when: {op: sdpa_backward, version: *version, features: fp8_scales, "q.shape[2]": 40, tensor: dq, got: 0}
    reason: wrong_value
    why: In the last 8 of 40 rows, half the columns of dq are 0.

  # fp8_amax_counts_padding_keys. It shows only where such a key outweighs the real ones.
  - when: {op: sdpa_backward, version: *version, engine: "eng6_*", dtype: *fp8, "k.shape[2]": {not: {multiple_of: 128}},
           causal_mask: false, seq_len_kv: null, tensor: [amax_dk, amax_dv]}
    reason: wrong_value
    why: The keys that pad the last tile count towards amax_dk and amax_dv.
    flaky: true

  # decoding_attention_varies
  - when: {op: sdpa, version: *version, engine: ["eng1_k24=35", "eng8_k24=35"], "q.shape[2]": 1}
    reason: unstable
    flaky: true
    why: The decoding kernel's bits vary from run to run, with no note that says so.

  # Imprecision, without a numerical note to say so. A row names the mildest arithmetic that explains it. In a 16-bit
  # output that is often a single rounding, whatever the cause, so the lists have those names too.

  # wgrad_bf16_partial_sums, split_sums_are_rounded, gradients_sum_in_fp16
  - when: {op: conv_wgrad, version: *version, engine: "eng47_*", dtype: bf16}
    reason: wrong_value
    explained_by: &narrow_sums [rounded_steps, truncated_output, reduced_precision]
    why: &partial_sums Partial sums are rounded to the 16-bit type.
  - when: {op: conv_wgrad, version: *version, engine: "eng61_*", dtype: fp16}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *partial_sums
  - when: {op: conv_wgrad, version: *version, engine: "eng62_*", dtype: *half}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *partial_sums
  - when: {op: conv_dgrad, version: *version, engine: "eng63_*", dtype: *half}
    reason: wrong_value
    explained_by: *narrow_sums
    why: *partial_sums
  - when: {op: conv_fprop, version: *version, engine: "eng58_*", dtype: *half, pointwise: true}
    reason: wrong_value
    explained_by: *narrow_sums
    flaky: true  # the error is only just over the bound, and so shows on some seeds
    why: *partial_sums
  - when: {op: conv_dgrad, version: *version, engine: "eng2_*", dtype: fp16}
    reason: wrong_value
    explained_by: *narrow_sums
    why: Products or short runs of them are rounded to fp16.

  # The legacy convolutions; `opmatrix repro` writes their reproductions
  - when: {op: conv_dgrad, version: *version, engine: legacy_algo0, dtype: *half}
    reason: wrong_value
    explained_by: *narrow_sums
    why: Each tap's share is added to the 16-bit output.
  - when: {op: conv_fprop, version: *version, engine: legacy_implicit_precomp_gemm, dtype: *half, beta: &blended {not: [0, null]}}
    reason: wrong_value
    explained_by: rounded_steps
    why: &rounded_first The convolution is rounded to 16 bits before beta times the old output is added.
  - when: {op: conv_dgrad, version: *version, engine: legacy_algo1, dtype: bf16, beta: *blended}
    reason: wrong_value
    explained_by: rounded_steps
    why: *rounded_first

  # wgrad_transform_without_a_note
  - when: {op: conv_wgrad, version: *version, engine: "eng17_*", "w.shape[-1]": [3, 5]}
    reason: wrong_value
    explained_by: [winograd, tf32, truncated_output, reduced_precision]
    why: &transform The errors are those of a Winograd transform, which the engine does not declare.
  # In 16 bits a transform's bound would also pass a dropped term, so it is never offered as an explanation.
  - when: {op: conv_wgrad, version: *version, engine: "eng17_*", "w.shape[-1]": 5, dtype: *half, relative_error: {max: 0.01}}
    reason: wrong_value
    why: *transform

  # matmul_tf32_without_a_note
  - when: {op: [matmul, "matmul+*"], version: *version, engine: &cublaslt [eng0, "eng0_*"], a.dtype: fp32}
    reason: wrong_value
    explained_by: tf32
    why: The cuBLASLt engine uses TF32 without the TENSOR_CORE note.

  # `opmatrix repro`
  - when: {op: matmul, version: *version, engine: *cublaslt, a.dtype: *half, "a.shape[-1]": {min: 1000}}
    reason: wrong_value
    explained_by: *narrow_sums
    why: For long sums of operands whose rows are not aligned, it rounds partial sums to the 16-bit type.

  # fp8_sums_are_short
  - when: {op: [conv_fprop, "conv_fprop+*", conv_dgrad, conv_wgrad], version: *version, engine: ["eng2_*", "eng4_*"], dtype: *fp8}
    reason: wrong_value
    explained_by: &short_sums [rounded_steps, truncated_output, short_fp8_sums]
    why: &fourteen_bits Sums of fp8 products keep about 14 bits, though fp32 was asked for.
  - when: {op: [matmul, "matmul+*"], version: *version, engine: [eng0, "eng0_*", "eng4_*"], a.dtype: *fp8}
    reason: wrong_value
    explained_by: *short_sums
    why: *fourteen_bits
  - when: {op: *scaled_product, version: *version, engine: *cublaslt, x.dtype: *fp8}
    reason: wrong_value
    explained_by: *short_sums
    why: *fourteen_bits

  # approximate_functions
  - when: {op: [pointwise, "*+pointwise"], version: *version, engine: "eng*", mode: ["*tanh*", sin]}
    reason: wrong_value
    explained_by: [saved_output, rounded_steps, truncated_output, approximate]
    why: tanh and sin are the hardware's approximations.

  # max_pooling_gradient_sums_in_fp16
  - when: {op: pooling_backward, version: *version, engine: legacy, mode: max, dtype: *half}
    reason: wrong_value
    explained_by: *narrow_sums
    flaky: true
    why: Where windows overlap, their gradients are added in the 16-bit type.

  # softmax_rounds_twice
  - when: {op: softmax, version: *version, dtype: *half, log: false}
    reason: wrong_value
    explained_by: rounded_steps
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
  - when: {op: sdpa, version: *version, engine: ["eng2_*", "eng9_*"], o.offset: {min: 1}}
    reason: out_of_bounds
    why: *alignment

  # unaligned_wgrad, unaligned_matmul, unaligned_batchnorm_scale, unaligned_legacy_batchnorm
  - when: {op: conv_wgrad, version: *version, engine: "eng67_*", x.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: *alignment
  - when: {op: conv_wgrad, version: *version, engine: "eng67_*", dy.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: *alignment
  - when: {op: conv_fprop, version: *version, engine: "eng7_*", dtype: *fp8, x.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: *alignment
  - when: {op: matmul, version: *version, engine: [eng0, "eng0_*"], a.offset: {min: 1}}
    reason: run_error
    why: *alignment
  - when: {op: batchnorm, version: *version, engine: "eng0_*", scale.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: *alignment
  - when: {op: [batchnorm, batchnorm_backward], version: *version, x.offset: {min: 1}, message: *misaligned}
    reason: run_error
    why: The kernel faults on a pointer that is aligned only to its element.

  # axes_past_65535
  - when: {op: conv_fprop, version: *version, engine: eng71, "x.shape[0]": &long {min: 65536}}
    reason: run_error
    why: &grid An axis longer than 65,535 makes the launch fail.
  - {when: {op: conv_fprop, version: *version, engine: eng71, "w.shape[0]": *long}, reason: run_error, why: *grid}
  - {when: {op: conv_wgrad, version: *version, engine: eng70, "x.shape[0]": *long}, reason: run_error, why: *grid}
  - {when: {op: sdpa, version: *version, "q.shape[0]": *long}, reason: run_error, why: *grid}
  - {when: {op: sdpa, version: *version, "q.shape[1]": *long}, reason: run_error, why: *grid}
  - {when: {op: pooling_backward, version: *version, engine: legacy, "x.shape[1]": *long}, reason: run_error, why: *grid}

  # `opmatrix repro`
  - when: {op: batchnorm, version: *version, engine: "eng0_*", x.span: *past_2_31, x.packed: false, message: "*IllegalAddress*"}
    reason: run_error
    why: *narrow_offsets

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
  - when: {op: sdpa_backward, version: *version, rule: sdpa.sink, dsink: null}
    reason: accepted
    why: Without dsink, the shape of the sink is not checked.

  # grouped_matmul_gather
  - when: {op: moe_grouped_matmul, version: *version, mode: gather, message: "*IllegalAddress*"}
    reason: run_error
    why: A plan is built for the mode `gather`, and its kernel faults.

  # grouped_matmul_offsets_fall, grouped_matmul_without_token_ks
  - when: {op: moe_grouped_matmul, version: *version, rule: moe.offsets}
    reason: accepted
    why: The offsets are on the device, and the kernel does not check that they ascend.
  - when: {op: moe_grouped_matmul, version: *version, rule: moe.routing}
    reason: crash
    why: The frontend reads through a null pointer if `scatter` has no token_ks.
