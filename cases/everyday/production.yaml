# The same forms at the sizes of real models, in the types that large/production.yaml lacks for them.
format: 1
defaults:
  tier: full

cases:
  - name: products
    op: matmul
    matrix:
      dtype: [fp32, fp16, bf16]
      b.layout: [channels_first, channels_last]
      shape:
        whole: {a: [1, 8192, 4096], b: [1, 4096, 8192]}
        odd_rows: {a: [1, 4099, 4096], b: [1, 4096, 4096]}
        odd: {a: [1, 4099, 2051], b: [1, 2051, 4101]}
        one_row: {a: [1, 1, 8192], b: [1, 8192, 16384]}
        batch: {a: [64, 1024, 512], b: [64, 512, 1024]}

  - name: conv
    matrix:
      pass:
        fprop: {op: conv_fprop}
        fprop_fp16: {op: conv_fprop, dtype: fp16}
        fprop_bf16_last: {op: conv_fprop, dtype: bf16, layout: channels_last}
        dgrad: {op: conv_dgrad}
      layer:
        batch_3x3: {x: [64, 256, 64, 64], w: [256, 256, 3, 3], padding: 1}
        batch_1x1: {x: [64, 512, 64, 64], w: [512, 512, 1, 1]}
        one_image: {x: [1, 128, 512, 512], w: [128, 128, 3, 3], padding: 1}
        halving: {x: [32, 128, 128, 128], w: [256, 128, 3, 3], stride: 2, padding: 1}
        volume: {x: [2, 32, 64, 128, 128], w: [32, 32, 3, 3, 3], padding: 1}
        audio: {x: [2, 128, 131072], w: [128, 128, 7], padding: 3}

  - name: conv_ends
    description: The first and last layers of a classifier.
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      layer:
        stem: {x: [32, 3, 224, 224], w: [64, 3, 7, 7], stride: 2, padding: 3}
        last: {dtype: fp16, x: [256, 512, 7, 7], w: [512, 512, 3, 3], padding: 1}
        last_1x1: {x: [256, 2048, 7, 7], w: [512, 2048, 1, 1]}

  - name: large_batches
    matrix:
      op: [conv_fprop, conv_dgrad, conv_wgrad]
      storage: {fp32: {}, fp16_last: {dtype: fp16, layout: nhwc}, bf16: {dtype: bf16}}
      layer:
        odd_images_1x1: {x: [256, 64, 27, 27], w: [256, 64, 1, 1]}
        odd_images_3x3: {x: [128, 96, 35, 35], w: [96, 96, 3, 3], padding: 1}
        small_photographs: {x: [1024, 3, 32, 32], w: [64, 3, 4, 4], stride: 2, padding: 1}

  - name: attention
    matrix:
      dtype: [fp32, fp16, bf16]
      layer:
        long: {op: sdpa, q: [1, 4, 8192, 128]}
        long_and_odd: {op: sdpa, q: [1, 16, 4097, 64]}
        causal: {op: sdpa, q: [1, 1, 2048, 64], causal_mask: true}
        causal_grouped: {op: sdpa, q: [1, 4, 1024, 128], k: [1, 2, 1024, 128], causal_mask: true}
        decoding: {op: sdpa, q: [1, 8, 1, 64], k: [1, 2, 32768, 64]}
        masked: {op: sdpa, q: [2, 8, 2048, 64], attn_mask: [2, 1, 2048, 2048]}
        backward: {op: sdpa_backward, q: [1, 1, 1024, 128]}

  - name: others
    matrix:
      dtype: [fp32, fp16]
      problem:
        add: {op: pointwise, mode: add, in_0: [16384, 8192]}
        transposition: {op: pointwise, mode: identity, in_0: [8192, 8192], in_0.layout: [1, 0]}
        row_means: {op: reduction, mode: avg, in: [8192, 8192], out: [8192, 1]}
        sum_of_all: {op: reduction, mode: add, in: [2048, 2048], out: [1, 1]}
        softmax: {op: softmax, x: [2, 8, 2048, 2048]}
        softmax_of_channels: {op: softmax, x: [8, 32, 512, 512], axis: 1}
        sort: {op: topk, x: [4096, 8192], k: 8192}
        layernorm: {op: layernorm, x: [32, 2048, 1024]}
        groupnorm_backward: {op: groupnorm_backward, x: [2, 512, 128, 128], groups: 512}
        max_pooling: {op: pooling, mode: max, x: [32, 64, 128, 128], window: 2, stride: 2, index: auto}
        avg_pooling_backward: {op: pooling_backward, mode: avg, x: [32, 64, 128, 128], window: 2, stride: 2}
        upsampling: {op: resample, mode: bilinear, x: [32, 64, 64, 64]}
        embedding: {op: gather, x: [32768, 1024], indices: [32, 2048]}

  - name: past_2_31
    with: {dtype: fp16}
    matrix:
      problem:
        broadcast: {op: pointwise, mode: mul, in_0: [266240, 8192], in_1: [1, 8192]}
        transposition: {op: pointwise, mode: identity, in_0: [266240, 8192], in_0.layout: [1, 0]}
        batched_output: {op: matmul, a: [130, 4096, 16], b: [130, 16, 4096]}
        conv_line: {op: conv_fprop, x: [1, 32, 68157440], w: [32, 32, 3], padding: 1}
        pooling_volume: {op: pooling, mode: avg, x: [1, 8320, 64, 64, 64], window: 2, stride: 2}
        bilinear: {op: resample, mode: bilinear, x: [130, 256, 128, 128]}
        rmsnorm_backward: {op: rmsnorm_backward, x: [266240, 8192], dscale: null}
        rope_backward: {op: rope_backward, x: [1, 128, 133120, 128]}
