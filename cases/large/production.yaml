# The sizes of real training and serving, where libraries split their sums and pick other kernels than for small ones.
format: 1
defaults:
  tier: full

cases:
  - name: gemm
    op: matmul
    with: {dtype: bf16, a: [1, 4096, 8192], b: [1, 8192, 4096]}
    matrix:
      form:
        plain: {}
        linear: {b.layout: channels_last}
        weight_gradient: {a.layout: channels_last}
        fp16: {a.dtype: fp16, b.dtype: fp16, c.dtype: fp16}
        fp32: {a.dtype: fp32, b.dtype: fp32, c.dtype: fp32}
        fp8: {a.dtype: fp8_e4m3, b.dtype: fp8_e4m3, b.layout: channels_last}

  - name: linear
    op: matmul
    with: {b.layout: channels_last}
    matrix:
      problem:
        up_projection: {dtype: bf16, a: [1, 8192, 4096], b: [1, 4096, 14336]}
        down_projection: {dtype: bf16, a: [1, 2049, 14336], b: [1, 14336, 4096]}
        odd_vocabulary: {dtype: fp16, a: [1, 1023, 768], b: [1, 768, 50257]}
        decoding: {dtype: bf16, a: [1, 1, 8192], b: [1, 8192, 28672]}
        decoding_a_few: {dtype: fp16, a: [1, 7, 28672], b: [1, 28672, 8192]}
        decoding_logits: {dtype: bf16, a: [1, 32, 4096], b: [1, 4096, 128256]}
        router: {dtype: fp32, a: [1, 16384, 7168], b: [1, 7168, 256]}
        low_rank: {dtype: bf16, a: [1, 16384, 4096], b: [1, 4096, 16]}
        int8: {dtype: int8, c.dtype: int32, a: [1, 4096, 4096], b: [1, 4096, 11008]}
        heads: {dtype: fp16, a: [256, 1024, 64], b: [256, 64, 1024]}

  - name: split_sums
    description: Few outputs and a long sum, which is split among blocks.
    op: matmul
    matrix:
      dtype: [fp32, fp16, bf16]
      problem:
        square: {a: [1, 256, 65536], b: [1, 65536, 256], a.layout: channels_last}
        odd: {a: [1, 72, 200003], b: [1, 200003, 40]}

  - name: short_sums
    description: Millions of short rows or columns, and an outer product.
    op: matmul
    matrix:
      dtype: [fp32, bf16]
      problem:
        rows: {a: [9530399, 4], b: [4, 4]}
        columns: {a: [4, 4], b: [4, 9530399]}
        outer_product: {a: [8200, 1], b: [1, 32771]}

  - name: conv
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      layer:
        resnet_3x3: {dtype: fp16, layout: nhwc, x: [256, 64, 28, 28], w: [64, 64, 3, 3], padding: 1}
        resnet_shortcut: {dtype: bf16, layout: nhwc, x: [256, 1024, 14, 14], w: [2048, 1024, 1, 1], stride: 2}
        inception: {dtype: fp32, x: [32, 32, 149, 149], w: [32, 32, 3, 3]}
        depthwise: {dtype: fp16, x: [128, 96, 56, 56], w: [96, 1, 7, 7], padding: 3}
        diffusion: {dtype: fp16, x: [8, 640, 64, 64], w: [320, 640, 3, 3], padding: 1}
        video: {dtype: bf16, layout: ndhwc, x: [1, 128, 17, 128, 128], w: [128, 128, 3, 3, 3], padding: 1}

  - name: norms
    matrix:
      problem:
        batchnorm: {op: batchnorm, <<: &batch {x: [128, 256, 28, 28], mean: auto, inv_variance: auto}, dtype: fp16, layout: nhwc}
        batchnorm_nchw: {op: batchnorm, <<: *batch}
        batchnorm_backward: {op: batchnorm_backward, <<: *batch, dtype: fp16, layout: nhwc}
        batchnorm_backward_nchw: {op: batchnorm_backward, <<: *batch}
        groupnorm: {op: groupnorm, dtype: fp16, x: [8, 320, 64, 64], groups: 32}
        layernorm: {op: layernorm, dtype: fp16, x: [32768, 12288], forward_phase: training}
        layernorm_backward: {op: layernorm_backward, dtype: bf16, x: [4096, 1024], mean: auto, inv_variance: auto}
        rmsnorm: {op: rmsnorm, dtype: bf16, x: [32768, 7168], forward_phase: training}
        rmsnorm_backward: {op: rmsnorm_backward, dtype: bf16, x: [1024, 4096]}

  - name: vocabulary
    matrix:
      rows:
        odd: {dtype: fp32, x: [1024, 50257]}
        wide: {dtype: bf16, x: [2048, 262144]}
      problem:
        softmax: {op: softmax}
        log_softmax_backward: {op: softmax_backward, log: true}
        cross_entropy: {op: cross_entropy, reduction: none}
        cross_entropy_backward: {op: cross_entropy_backward, reduction: none}
        topk: {op: topk, k: 50}

  - name: attention
    with: {dtype: bf16, layout: bshd}
    matrix:
      problem:
        causal: {op: sdpa, q: [4, 32, 1024, 128], causal_mask: true}
        causal_backward: {op: sdpa_backward, q: [4, 32, 1024, 64], causal_mask: true, stats.layout: bhsd}
        video: {op: sdpa, q: [1, 24, 32760, 64]}
        long_decoding: {op: sdpa, q: [4, 32, 1, 64], k: [4, 32, 16385, 64]}
        grouped_decoding: {op: sdpa, q: [64, 32, 1, 128], k: [64, 8, 4097, 128]}
        cross_attention_backward: {op: sdpa_backward, q: [16, 20, 4096, 64], k: [16, 20, 77, 64], stats.layout: bhsd}

  - name: moe
    with: {dtype: bf16, weight.layout: channels_last}
    matrix:
      op: [moe_grouped_matmul, moe_grouped_matmul_backward]
      layer:
        few_experts: {token: [1, 1024, 4096], weight: [8, 4096, 14336]}
        many_experts: {token: [1, 4096, 2048], weight: [128, 2048, 768]}

  - name: others
    with: {dtype: bf16}
    matrix:
      problem:
        bias_add: {op: pointwise, mode: add, in_0: [2, 2048, 14336], in_1: [1, 1, 14336]}
        bias_gradient: {op: reduction, mode: add, in: [8, 4096, 14336], out: [1, 1, 14336]}
        pooling: {op: pooling, mode: max, x: [256, 64, 112, 112], window: 3, stride: 2, padding: 1, layout: nhwc}
        rope: {op: rope, x: [4, 32, 32768, 128], layout: bshd}
        delta_rule: {op: gated_delta_rule, q: [1024, 32, 128]}
