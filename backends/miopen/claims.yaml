format: 1

# Only what has run with MIOpen's kernels on the CPU. `opmatrix claims RUN` drafts more from a run on a GPU.
supports:
  - &convolution
    op: [conv_fprop, conv_dgrad, conv_wgrad]
    rank: [3, 4, 5]
    case: {not: unit_axes}  # MIOpen reads the layout from the strides of size-1 axes too
    tier: {not: full}
    compute_dtype: fp32
    padding: [0, 1, 2, 3]
    conv_mode: cross_correlation
    x.dtype: fp32
    w.dtype: fp32
    y.dtype: fp32
    x.layout: channels_first
    w.layout: channels_first
    y.layout: channels_first
  - {<<: *convolution, rank: [4, 5], x.layout: channels_last, w.layout: channels_last, y.layout: channels_last}
  - op: pooling
    rank: 4
    tier: {not: full}
    compute_dtype: fp32
    padding: 0
    dilation: 1
    ceil_mode: false
    index.dtype: null
    x.dtype: fp32
    y.dtype: fp32
    x.layout: channels_first
    y.layout: channels_first
  - op: [batchnorm, batchnorm_backward, batchnorm_inference, batchnorm_inference_variance_ext]
    rank: 4
    tier: {not: full}
    packed: true
    compute_dtype: fp32
    dtype: fp32
    scale.dtype: fp32
    layout: channels_first
    x.layout: channels_first
    y.layout: channels_first
  - op: pointwise
    mode: [sigmoid_fwd, tanh_fwd, elu_fwd, abs]
    rank: 4
    tier: {not: full}
    compute_dtype: fp32
    in_0.dtype: fp32
    out_0.dtype: fp32
    in_0.layout: channels_first
    out_0.layout: channels_first
  - op: [sdpa, sdpa_backward]
    case: [ordinary, inference, head_sizes]
    version: {min: 3.4.0}
    dtype: fp32
    layout: bhsd
  - op: reduction
    mode: {not: mul_no_zeros}
    case: [axes, tails]
    engine: [default, null]
    dtype: fp32

# None of these is confirmed on a GPU. Each names the test rig's device, so that it excuses nothing on one.
known:
  # Kernels that do not compile or launch.
  - when:
      <<: &rig {version: 3.5.1, device: "* CPU double"}
      op: "*pointwise*"
      message: "*undeclared identifier 'ActivationFunction_ClampU'*"
    reason: run_error
    why: The clamp activation calls a function that its source does not declare.
  - when: {op: pointwise, dtype: [bf16, int8, "fp8*"], message: "*does not build it*unknown type name*", <<: *rig}
    reason: run_error
    why: The kernels of miopenOpTensor are given a type that their source does not define.
  - when: {op: ["layernorm*", "rmsnorm*", groupnorm], dtype: fp64, message: "*undeclared identifier 'CVT_*", <<: *rig}
    reason: run_error
    why: In fp64, the kernels use conversions that are not defined.
  - when: {op: reduction, dtype: bf16, engine: default, message: "*undefined template*BFloat16*", <<: *rig}
    reason: run_error
    why: The kernels of miopenReduceTensor have no type for bf16.
  - when: {op: "conv_*", dtype: "fp8*", message: "*no kernel of that name*", <<: *rig}
    reason: run_error
    why: The naive solver asks for an fp8 kernel by a name that its source does not have.
  - when: {op: scatter_add, indices.dtype: int64, message: "*unknown type name 'int64'*", <<: *rig}
    reason: run_error
    why: miopenGetitemBackward takes int64 indices, and names a type that its kernels do not define.
  - when: {op: scatter_add, dtype: fp64, message: "*no matching function for call to 'atomic_add_g'*", <<: *rig}
    reason: run_error
    why: miopenGetitemBackward takes fp64, and has no atomic addition for it.
  - when: {op: "pooling*", message: "*UniversalTranspose*threads in blocks of*", <<: *rig}
    reason: run_error
    why: Channels-last pooling transposes in one block, of more threads than the kernel or the device allows.

  # Wrong results for ordinary problems.
  - when: &odd_planes
      op: [batchnorm, batchnorm_backward]
      layout: nchw
      "x.shape[2]": [33, 65]
      "x.shape[3]": [37, 65]
      <<: *rig
    reason: wrong_value
    why: &four Some kernels read four values at a time, across the end of a plane of odd size.
  - when: {<<: *odd_planes, op: "*batchnorm_backward", dtype: fp16, engine: {not: fusion_plan}, "x.shape[2]": 7, "x.shape[3]": 9}
    reason: wrong_value
    why: *four
  - when:
      op: [batchnorm, batchnorm_backward]
      dtype: [fp16, bf16]
      x.layout: channels_last
      "x.shape[1]": [12, 20, 28, 36, 44, 52, 60, 68, 100, 116, 132, 244]  # those tried, of 12 plus a multiple of 8
      <<: *rig
    reason: wrong_value
    why: With an odd number of four-channel vectors, two threads keep their partial sums in the same place.
  - when: {op: [layernorm_backward, rmsnorm_backward], tensor: [dscale, dbias], scale.size: {min: 257}, <<: *rig}
    reason: unwritten
    why: &partial A partial last block finds its elements from its own size, so it repeats earlier ones.
  - {when: {op: "rope*", x.size: {min: 257}, <<: *rig}, reason: unwritten, why: *partial}
  - when: {op: "rope*", dtype: bf16, <<: *rig}
    reason: wrong_value
    why: A bf16 element is negated as an unsigned number.
  - when: {op: scatter_add, dtype: bf16, <<: *rig}
    reason: wrong_value
    why: The bits of each bf16 update are added as a whole number.
  - when: {op: ["layernorm*", groupnorm], case: large_mean, dtype: fp32, tensor: [y, inv_variance, dx, dscale], <<: *rig}
    reason: wrong_value
    why: The variance is the mean square less the squared mean, which cancels wholly here, or comes out negative.
  - when: {op: "pooling*", x.layout: channels_first, y.layout: channels_last, mixed_layouts: true, <<: *rig}
    reason: crash
    why: The workspace query sees only y, so it asks for nothing, and x is transposed to a null pointer.
  - when: {op: "softmax*", layout: channels_last, <<: *rig}
    reason: wrong_value
    why: Softmax takes any packed tensor for NCHW.
  - when: {op: pointwise, mode: &tensor_ops [add, sub, mul, min_op, max_op], layout: channels_last, <<: *rig}
    reason: unwritten
    why: &last_axis miopenOpTensor takes the last axis for the innermost one.
  - when: {op: pointwise, mode: softplus_bwd, dtype: fp16, got: [.nan, .inf, -.inf], <<: *rig}
    reason: wrong_value
    why: The softplus gradient takes dy * exp(x) in fp16, which overflows.
  - when: {op: groupnorm, x.layout: {not: channels_first}, <<: *rig}
    reason: wrong_value
    why: Groupnorm takes any packed tensor for NCHW.

  # The stride of an axis of size 1.
  - when:
      op: [batchnorm, batchnorm_backward]
      layout: nhwc
      "x.shape[1]": {min: 2}
      "x.shape[-1]": 1
      "x.strides[-1]": 1
      <<: *rig
    reason: wrong_value
    why: &unit_axis The layout is read from the stride of an axis of size 1.
  - when: {op: "batchnorm_inference*", "x.shape[1]": 1, "x.strides[1]": 1, "y.strides[1]": {not: 1}, <<: *rig}
    reason: crash
    why: *unit_axis
  - when: &one_channel  # x or y has one channel, and only x has the channel stride of NHWC
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      "x.strides[1]": 1
      "y.strides[1]": {not: 1}
      mixed_layouts: false
      packed: true
      engine: &naive [direct-85, direct-86, direct-87]
      <<: *rig
    reason: wrong_value
    why: &sorted The naive solvers sort each tensor's strides, so that of an axis of size 1 can take another's place.
  - {when: {<<: *one_channel, op: conv_dgrad}, reason: unwritten, why: *sorted}
  - {when: {<<: *one_channel, op: conv_fprop}, reason: out_of_bounds, why: *sorted}
  - {when: &unit_axes {op: "conv_*", case: unit_axes, <<: *rig}, reason: wrong_value, why: *sorted}
  - {when: *unit_axes, reason: unwritten, why: *sorted}
  - {when: *unit_axes, reason: out_of_bounds, why: *sorted}

  # Types that are taken and then ignored.
  - when: &statistics
      op: [layernorm, groupnorm]
      dtype: [fp16, bf16]
      mean.dtype: fp32
      tensor: [mean, inv_variance]
      <<: *rig
    reason: unwritten
    why: &x_type Every tensor is read and written in x's type, whatever its descriptor says.
  - {when: *statistics, reason: wrong_value, why: *x_type}
  - {when: {<<: *statistics, op: layernorm_backward, tensor: [dx, dscale]}, reason: wrong_value, why: *x_type}
  - when: &inv_rms {op: rmsnorm, dtype: [fp16, bf16], inv_rms.dtype: fp32, tensor: inv_rms, <<: *rig}
    reason: unwritten
    why: *x_type
  - {when: {<<: *inv_rms, inv_rms.size: 1}, reason: wrong_value, why: *x_type}  # half of it is written
  - {when: {<<: *inv_rms, op: rmsnorm_backward, tensor: [dx, dscale]}, reason: wrong_value, why: *x_type}
  - when: &parameters {op: ["layernorm*", "rmsnorm*", groupnorm], dtype: [fp16, bf16], scale.dtype: fp32, <<: *rig}
    reason: wrong_value
    why: *x_type
  - {when: *parameters, reason: unwritten, why: *x_type}
  - {when: &cast {op: pointwise, mode: identity, case: cast, <<: *rig}, reason: out_of_bounds, why: *x_type}
  - {when: *cast, reason: unwritten, why: *x_type}
  - when: {op: "softmax*", dtype: fp64, <<: *rig}
    reason: unwritten
    why: &fp64 Softmax runs its fp32 kernel on fp64 tensors.
  - {when: {op: softmax, dtype: fp64, y.packed: false, <<: *rig}, reason: out_of_bounds, why: *fp64}

  # Imprecision.
  - when: {op: ["batchnorm*", "layernorm*", groupnorm], <<: *rig}
    reason: wrong_value
    explained_by: [raw_moments]
    why: The variance is the mean square less the squared mean, which cancels when the mean is large.
  - when: {op: ["batchnorm*", "layernorm*", "rmsnorm*", groupnorm], dtype: bf16, <<: *rig}
    reason: wrong_value
    explained_by: [truncated_output, rounded_steps]
    why: Results are truncated to bf16, not rounded.
  - when: {op: layernorm_backward, dtype: bf16, tensor: dbias, <<: *rig}
    reason: wrong_value
    explained_by: [reduced_precision]
    why: With many rows, partial sums are stored in bf16.
  - when: {op: pointwise, mode: ["relu_*", sigmoid_fwd, elu_fwd, softplus_fwd], dtype: fp16, <<: *rig}
    reason: wrong_value
    explained_by: [rounded_steps]
    why: Activations compute each step in fp16, and round their parameters to it.
  - when: {op: pointwise, dtype: fp16, features: beta, <<: *rig}
    reason: wrong_value
    explained_by: [rounded_steps]
    why: miopenOpTensor rounds its result to fp16 before it adds beta times the output.
  - when: {op: reduction, dtype: fp16, engine: default, <<: *rig}
    reason: wrong_value
    explained_by: [rounded_steps, reduced_precision]
    why: A reduction over several blocks stores its partial results in fp16.
  - when: {op: reduction, mode: norm2, dtype: fp64, engine: default, <<: *rig}
    reason: wrong_value
    explained_by: [fp32_compute]
    why: The square root is taken in fp32.
  - when: {op: "softmax*", dtype: fp16, <<: *rig}
    reason: wrong_value
    explained_by: [rounded_steps, reduced_precision, approximate]
    why: Softmax computes each step, and its sums, in fp16.
  - when: {op: pooling_backward, mode: max, dtype: fp16, <<: *rig}
    reason: wrong_value
    explained_by: [rounded_steps, reduced_precision]
    why: The gradients of overlapping windows are summed in fp16.
  - when: {op: scatter_add, dtype: fp16, <<: *rig}
    reason: wrong_value
    explained_by: [reduced_precision]
    why: Updates are added one by one in fp16.

  # Attention.
  - when: &lengths {op: "sdpa*", same_qkv_shapes: false, <<: *rig}
    reason: wrong_value
    why: &from_k Every tensor is taken to have k's shape.
  - {when: *lengths, reason: unwritten, why: *from_k}
  - {when: *lengths, reason: out_of_bounds, why: *from_k}
  - {when: {op: "sdpa*", case: long_sums, <<: *rig}, reason: crash, why: *from_k, flaky: true}
  - {when: {op: sdpa, attn_mask.dtype: fp32, <<: *rig}, reason: wrong_value, why: The bias is subtracted from the scores.}
  - {when: {op: sdpa, causal_mask: true, <<: *rig}, reason: wrong_value, why: &causal The causal mask is ignored.}
  - {when: {op: sdpa, causal_mask_bottom_right: true, <<: *rig}, reason: wrong_value, why: *causal}
  - when: {op: "sdpa*", layout: bshd, <<: *rig}
    reason: wrong_value
    why: &bhsd Attention takes any packed tensor for BHSD.
  - {when: {op: "sdpa*", mixed_layouts: true, <<: *rig}, reason: wrong_value, why: *bhsd}

  - when: {op: sdpa, id: "found/miopen.yaml::another_scale.step2", <<: *rig}
    reason: wrong_value
    why: A handle keeps the first scale that it saw with these shapes.

  # Reductions.
  - when: {op: reduction, engine: extreme, id: "found/miopen.yaml::another_layout.step2", <<: *rig}
    reason: wrong_value
    why: A handle that has run these shapes no longer checks their strides.
  - when: {op: reduction, mode: mul, engine: calculation, <<: *rig}
    reason: wrong_value
    why: The product starts from 0.
  - when: {op: reduction, engine: [calculation, extreme], nonfinite: true, <<: *rig}
    reason: wrong_value
    why: The sum counts NaN as 0 when it is asked to propagate it, and the minimum and maximum pass over it.
  - when: {op: reduction, mode: [min, max], case: start_value, nonfinite: true, <<: *rig}
    reason: wrong_value
    why: The minimum and maximum start from a finite number.
  - when: {op: reduction, engine: bias_gradient, layout: channels_last, <<: *rig}
    reason: wrong_value
    why: The bias gradient takes each channel's plane for a run of consecutive values.

  # Fusion plans.
  - when: {op: batchnorm+pointwise, momentum: null, <<: *rig}
    reason: crash
    why: The plan updates running statistics even when it is told that there are none.
  - when: {op: "batchnorm*+pointwise*", engine: fusion_plan, layout: channels_last, <<: *rig}
    reason: wrong_value
    why: Batchnorm plans take any tensor for NCHW.
  - when: {op: "batchnorm*+pointwise", engine: fusion_plan, rank: 5, <<: *rig}
    reason: unwritten
    why: Batchnorm plans read only four axes.
  - when: {op: "conv_fprop+*", engine: fusion_plan, groups: {min: 2}, <<: *rig}
    reason: wrong_value
    why: The fused direct convolution ignores the group count.

  # Infinities and NaN.
  - when: {op: pointwise, mode: [relu_fwd, softplus_bwd], nonfinite: true, <<: *rig}
    reason: wrong_value
    why: ReLU gives NaN for -inf, and clipped ReLU and the softplus gradient give a number for NaN.
  - when:
      op: batchnorm
      layout: channels_last
      nonfinite: true
      tensor: [y, inv_variance, next_running_variance]
      expected: .nan
      <<: *rig
    reason: wrong_value
    why: A variance of NaN is clamped to 0, so a channel that holds an infinity also gets infinities for NaN.
  - when: {op: softmax, log: true, nonfinite: true, <<: *rig}
    reason: wrong_value
    why: Log softmax gives numbers for a row that holds NaN or inf.
  - when: {op: "pooling*", mode: max, nonfinite: true, <<: *rig}
    reason: wrong_value
    why: Max pooling passes over NaN, and gives the lowest finite number for a window of -inf.

  # Strides that are taken and then ignored.
  - when: &mixed
      op: &batchnorms [batchnorm, batchnorm_backward, batchnorm_inference, batchnorm_inference_variance_ext]
      mixed_layouts: true
      <<: *rig
    reason: wrong_value
    why: &one_layout The call takes tensors in different layouts, and treats them as if they had one.
  - {when: {<<: *mixed, op: ["layernorm*", "rmsnorm*", "softmax*"]}, reason: wrong_value, why: *one_layout}
  - {when: {<<: *mixed, op: pointwise, mode: {not: neg}}, reason: wrong_value, why: *one_layout}
  - when: {<<: *mixed, op: [batchnorm_inference, batchnorm_inference_variance_ext, pooling_backward]}
    reason: unwritten
    why: *one_layout
  - when: {<<: *mixed, op: pointwise, mode: *tensor_ops, packed: false}
    reason: unwritten
    why: *one_layout
  - when: &gaps {op: *batchnorms, packed: false, <<: *rig}
    reason: wrong_value
    why: &no_gaps The call takes a tensor with gaps for a packed one.
  - {when: *gaps, reason: out_of_bounds, why: *no_gaps}
  - when: {op: pointwise, mode: *tensor_ops, layout: channels_last, out_0.packed: false, <<: *rig}
    reason: out_of_bounds
    why: *last_axis
  - when: &gradient {op: pointwise, mode: "*_bwd", in_1.packed: true, packed: false, <<: *rig}
    reason: out_of_bounds
    why: &strides_of_x An activation's gradient reads dy and writes dx with the strides of y and x.
  - {when: *gradient, reason: unwritten, why: *strides_of_x}
  - when: {op: [rmsnorm, rmsnorm_backward], x.packed: true, x.layout: {not: channels_first}, <<: *rig}
    reason: wrong_value
    why: T5LayerNorm takes any packed tensor for a row-major one.
  - when: {op: [layernorm, layernorm_backward], rank: 3, x.packed: true, x.layout: {not: channels_first}, <<: *rig}
    reason: wrong_value
    why: Layernorm does not recognise channels-last at rank 3, and takes it for row-major.
  - when:
      op: [batchnorm, batchnorm_inference, batchnorm_inference_variance_ext, layernorm, softmax]
      rank: 4
      packed: true
      "x.shape[0]": {min: 2}
      "x.strides[0]": 1
      <<: *rig
    reason: wrong_value
    why: The batch is taken for the outermost axis, whatever its stride.
  - when: &slice {op: "conv_*", groups: {min: 2}, layout: channels_last, packed: false, engine: *naive, <<: *rig}
    reason: wrong_value
    why: &group_stride A group's stride is taken as that of the axis outside the channels, divided by the group count.
  - {when: {<<: *slice, op: [conv_fprop, conv_dgrad]}, reason: out_of_bounds, why: *group_stride}
  - when: {<<: *slice, op: conv_fprop, layout: channels_first, x.packed: false, y.packed: true}
    reason: wrong_value
    why: *group_stride
  # These calls honour some gaps and not others, so their entries name the cases.
  - when: &views
      op: ["softmax*", "pooling*", pointwise]
      case: ["*views", "same_gaps*"]
      packed: false
      <<: *rig
    reason: wrong_value
    why: &some_strides The call takes tensors with gaps, and ignores some of their strides.
  - {when: *views, reason: out_of_bounds, why: *some_strides}
  - {when: *views, reason: unwritten, why: *some_strides}

  # Invalid graphs.
  - when: {op: "conv_*", rule: conv.groups, groups: 0, <<: *rig}
    reason: crash
    why: It divides by the group count.
  - when: {op: "pooling*", rule: pooling.stride, <<: *rig}
    reason: crash
    why: It divides by the stride.
  - when: {op: "layernorm*", rule: layernorm.axes, <<: *rig}
    reason: crash
    why: A negative first axis is used as an index.
  - when: {op: pointwise, rule: [pointwise.arity, port.missing], <<: *rig}
    reason: crash
    why: A null descriptor raises a C++ exception that the activation calls do not catch.
  - when: {op: "conv_*", rule: [conv.output, conv.window, conv.groups, pointwise.broadcast], <<: *rig}
    reason: accepted
    why: &shapes The shapes of a call's tensors are not compared.
  - when: {op: "batchnorm*", rule: [norm.shape, batchnorm.channels, batchnorm.count], <<: *rig}
    reason: accepted
    why: *shapes
  - {when: {op: groupnorm, rule: [groupnorm.scale, groupnorm.statistics], <<: *rig}, reason: accepted, why: *shapes}
  - when: {op: ["layernorm*", "rmsnorm*"], rule: [norm.shape, "layernorm.*", "rmsnorm.*"], <<: *rig}
    reason: accepted
    why: *shapes
  - {when: {op: pointwise, rule: pointwise.broadcast, <<: *rig}, reason: accepted, why: *shapes}
  - {when: {op: "pooling*", rule: [pooling.output, pooling.fit], <<: *rig}, reason: accepted, why: *shapes}
  - when: {op: "pooling*", rule: [pooling.window, pooling.padding], <<: *rig}
    reason: accepted
    why: The pooling descriptor takes any numbers.
  - when: {op: scatter_add, rule: [gather.axis, gather.index_type, scatter_add.updates], <<: *rig}
    reason: accepted
    why: miopenGetitemBackward checks neither its axis, nor the type of its indices, nor the shape of its updates.
  - {when: {op: "sdpa*", rule: "sdpa.*", <<: *rig}, reason: accepted, why: *shapes}

avoids:
  - when: {op: groupnorm, case: long_batch, <<: *rig}
    why: A block of 1,024 threads for each of 65,543 samples takes minutes on a CPU.
