# Tensors without gaps that pass 2^31 or 2^32, for the kernels that take no others. past_2_31.yaml has many samples;
# most of these have one. Each needs 4 to 20 GB on the device.
format: 1
defaults:
  tier: full

cases:
  - name: one_matrix
    op: matmul
    matrix:
      problem:
        output_past_2_31: {dtype: bf16, a: [1, 46592, 64], b: [1, 64, 46592]}
        output_past_2_32: {dtype: fp16, a: [1, 65800, 16], b: [1, 16, 65800], b.layout: channels_last}
        output_past_2_32_bytes: {dtype: fp32, a: [1, 32800, 8], b: [1, 8, 32800], a.layout: channels_last}
        logits_past_2_31: {dtype: bf16, a: [1, 17408, 1024], b: [1, 1024, 128256], b.layout: channels_last}
        rows_past_2_31: {dtype: fp16, a: [1, 532480, 4096], b: [1, 4096, 8]}
        columns_past_2_31: {dtype: bf16, a: [1, 1, 8192], b: [1, 8192, 266240], b.layout: channels_last}

  - name: one_sample
    with: {dtype: fp16}
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, x: [1, 32, 8256, 8256], w: [32, 32, 3, 3], padding: 1, layout: nhwc}
        conv_dgrad: {op: conv_dgrad, x: [1, 32, 8256, 8256], w: [8, 32, 3, 3], padding: 1, stride: 2}
        conv_volume: {op: conv_fprop, x: [1, 8, 264, 1024, 1024], w: [8, 8, 3, 3, 3], padding: 1}
        conv_wgrad: {op: conv_wgrad, x: [1, 8320, 512, 512], w: [8, 8320, 1, 1]}
        depthwise: {op: conv_fprop, x: [1, 2080, 1024, 1024], w: [2080, 1, 3, 3], padding: 1}
        pooling_plane: {op: pooling, mode: max, x: [1, 1, 46592, 46592], window: 2, stride: 2}
        pooling_backward: {op: pooling_backward, mode: max, x: [1, 33280, 256, 256], window: 2, stride: 2, layout: nhwc}
        upsampling: {op: resample, mode: nearest, x: [1, 8320, 256, 256], output_size: [512, 512], layout: nhwc}
        upsampling_backward: {op: resample_backward, mode: bilinear, x: [1, 33280, 128, 128], output_size: [256, 256]}
        groupnorm: {op: groupnorm, x: [1, 133120, 128, 128], groups: 33280}

  - name: past_2_31
    with: {dtype: bf16}
    matrix:
      problem:
        batchnorm: {op: batchnorm, x: [32, 16640, 64, 64], mean: auto, inv_variance: auto, layout: nhwc}
        batchnorm_backward: {op: batchnorm_backward, x: [32, 16640, 64, 64], mean: auto, inv_variance: auto}
        layernorm_backward: {op: layernorm_backward, x: [266240, 8192], mean: auto, inv_variance: auto, dscale: null, dbias: null}
        softmax_backward: {op: softmax_backward, x: [17408, 128256]}
        cross_entropy: {op: cross_entropy, x: [17408, 128256], reduction: none}
        cross_entropy_backward: {op: cross_entropy_backward, x: [17408, 128256], reduction: none}
        topk: {op: topk, x: [17408, 128256], k: 8}
        column_sums: {op: reduction, mode: add, in: [1, 16640, 131072], out: [1, 1, 131072]}
        embedding: {op: gather, x: [262400, 8192], indices: [4096]}
        embedding_output: {op: gather, x: [1024, 8192], indices: [266240]}
        embedding_gradient: {op: scatter_add, y: [262400, 8192], indices: [4096]}
        rope: {op: rope, x: [1, 128, 133120, 128], layout: bshd}
        quantize: {op: block_scale_quantize, x: [1, 266240, 8192], block_size: 32, y.dtype: fp8_e4m3, scale.dtype: fp8_e8m0}
        sdpa_queries: {op: sdpa, q: [1, 128, 133120, 128], k: [1, 128, 64, 128], layout: bshd}
        sdpa_mask: {op: sdpa, q: [1, 8, 66560, 64], k: [1, 8, 4096, 64], attn_mask: [1, 8, 66560, 4096]}
        sdpa_backward: {op: sdpa_backward, q: [1040, 128, 128, 128], k: [1040, 16, 32, 128]}
        moe_weights: {op: moe_grouped_matmul, token: [1, 1024, 2048], weight: [64, 2048, 16640], weight.layout: channels_last}

  - name: past_2_32
    with: {dtype: fp16}
    matrix:
      problem:
        pointwise: {op: pointwise, mode: relu_fwd, in_0: [1, 4160, 1024, 1024]}
        conv_fprop: {op: conv_fprop, x: [1040, 8, 256, 256], w: [64, 8, 1, 1], layout: nhwc}
        rmsnorm: {op: rmsnorm, x: [532480, 8192]}
        softmax: {op: softmax, x: [1064960, 4096]}

  - name: past_2_32_bytes
    description: Fewer than 2^31 elements, so a check of the count lets them through.
    with: {dtype: fp32}
    matrix:
      problem:
        conv_fprop: {op: conv_fprop, x: [260, 64, 256, 256], w: [64, 64, 3, 3], padding: 1}
        conv_dgrad: {op: conv_dgrad, x: [260, 64, 256, 256], w: [64, 64, 3, 3], padding: 1, layout: nhwc}
        batchnorm: {op: batchnorm, x: [32, 8320, 64, 64]}
        layernorm: {op: layernorm, x: [266240, 4096], forward_phase: training}
        pooling: {op: pooling, mode: avg, x: [260, 64, 256, 256], window: 3, stride: 2, padding: 1}
