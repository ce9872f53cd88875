# Offsets that do not fit a signed 32-bit integer. Even in 16 bits each of these tensors takes over 4 GB.
format: 1
defaults:
  tier: full

cases:
  - name: strides
    description: Few elements, but the last of three samples starts past 2^31. The stride itself still fits 32 bits.
    with: {dtype: fp16}
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, x: &shape [3, 8, 5, 6], w: [8, 8, 3, 3], padding: 1}
        conv_dgrad: {op: conv_dgrad, x: *shape, w: [8, 8, 3, 3], padding: 1}
        conv_wgrad: {op: conv_wgrad, x: *shape, w: [8, 8, 3, 3], padding: 1}
        pooling: {op: pooling, x: *shape, mode: max, window: 3, padding: 1}
        pooling_backward: {op: pooling_backward, x: *shape, mode: max, window: 3, padding: 1}
        batchnorm: {op: batchnorm, x: *shape}
        batchnorm_inference: {op: batchnorm_inference, x: *shape}
        batchnorm_from_variance: {op: batchnorm_inference_variance_ext, x: *shape}
        batchnorm_backward: {op: batchnorm_backward, x: *shape}
        layernorm: {op: layernorm, x: *shape, scale: [1, 8, 5, 6]}
        layernorm_backward: {op: layernorm_backward, x: *shape, scale: [1, 8, 5, 6], mean: auto, inv_variance: auto}
        rmsnorm: {op: rmsnorm, x: *shape, scale: [1, 8, 5, 6]}
        rmsnorm_backward: {op: rmsnorm_backward, x: *shape, scale: [1, 8, 5, 6]}
        softmax: {op: softmax, x: *shape, axis: 1}
        softmax_backward: {op: softmax_backward, x: *shape, axis: 1}
      tensor:
        x: {x.strides: &far [1073742080, 30, 6, 1]}
        y: {y.strides: *far}

  - name: strides_of_other_ops
    with: {dtype: bf16}
    matrix:
      problem:
        pointwise_input: {op: pointwise, mode: add, in_0: *shape, in_0.strides: *far}
        pointwise_output: {op: pointwise, mode: add, in_0: *shape, out_0.strides: *far}
        reduction: {op: reduction, mode: add, in: *shape, in.strides: *far, out: [1, 8, 1, 1]}
        matmul_input: {op: matmul, a: [3, 16, 16], b: [3, 16, 16], a.strides: [1073742080, 16, 1]}
        matmul_output: {op: matmul, a: [3, 16, 16], b: [3, 16, 16], c.strides: [1073742080, 16, 1]}
        sdpa: {op: sdpa, q: [3, 1, 16, 16], k.strides: [1073742080, 256, 16, 1]}
        sdpa_backward: {op: sdpa_backward, q: [3, 1, 16, 16], dq.strides: [1073742080, 256, 16, 1]}
        quantize: {op: block_scale_quantize, x: [3, 4, 64], block_size: 32, y.dtype: fp8_e4m3, x.strides: [1073742080, 64, 1]}
        dequantize: {op: block_scale_dequantize, x: [3, 4, 64], block_size: 32, x.dtype: fp8_e4m3, y.strides: [1073742080, 64, 1]}

  - name: stride_past_32_bits
    description: The stride itself does not fit.
    with: {dtype: fp16, x: [2, 8, 5, 6], x.strides: [2147483904, 30, 6, 1]}
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, w: [8, 8, 3, 3]}
        pooling: {op: pooling, mode: max, window: 2}
        batchnorm_inference: {op: batchnorm_inference}
        softmax: {op: softmax, axis: 1}

  - name: images
    description: Packed tensors of 2,181,038,080 elements.
    with: {dtype: fp16, x: [520, 64, 256, 256]}
    matrix:
      layout: [nchw, nhwc]
      problem:
        conv_fprop: {op: conv_fprop, w: [8, 64, 1, 1]}
        conv_dgrad: {op: conv_dgrad, w: [8, 64, 1, 1]}
        pooling: {op: pooling, mode: max, window: 2, stride: 2}
        pooling_backward: {op: pooling_backward, mode: avg, window: 2, stride: 2}
        batchnorm_inference: {op: batchnorm_inference}

  - name: rows
    description: Packed tensors of 2,181,038,080 elements.
    with: {dtype: bf16}
    matrix:
      problem:
        pointwise: {op: pointwise, mode: relu_fwd, in_0: &rows [520, 1, 4096, 1024]}
        reduction: {op: reduction, mode: add, in: *rows, out: [520, 1, 4096, 1]}
        layernorm: {op: layernorm, x: *rows}
        rmsnorm: {op: rmsnorm, x: *rows}
        softmax: {op: softmax, x: *rows}
        matmul: {op: matmul, a: [520, 4096, 1024], b: [1, 1024, 8]}
        sdpa: {op: sdpa, q: [520, 8, 1, 128], k: [520, 8, 4096, 128]}
