# Attention, norms and fused products as models call them: several options at once, on sizes of several tiles.
format: 1
defaults:
  tier: standard

sets:
  halves: [fp16, bf16]

cases:
  - name: attention
    matrix:
      pass:
        fp32: {op: sdpa}
        fp16: {op: sdpa, dtype: fp16}
        bf16: {op: sdpa, dtype: bf16}
        bf16_backward: {op: sdpa_backward, dtype: bf16}
      layer:
        encoder: {q: [1, 2, 512, 64]}
        decoder: {q: [1, 2, 512, 128], causal_mask: true}
        image_patches: {q: [2, 2, 257, 64]}
        small_heads: {q: [2, 2, 256, 32]}
        wide_grouped: {q: [1, 4, 256, 256], k: [1, 2, 256, 256], causal_mask: true}
        grouped_with_padding_mask: {q: [2, 4, 128, 128], k: [2, 2, 128, 128], attn_mask: [2, 1, 1, 128]}
        decoding_with_a_mask_for_each_head: {q: [2, 8, 1, 128], k: [2, 2, 1056, 128], attn_mask: [2, 8, 1, 1056]}
        drafted_tokens: {q: [2, 8, 8, 64], k: [2, 2, 1025, 64], causal_mask_bottom_right: true}
        more_queries_causal: {q: [1, 2, 384, 64], k: [1, 2, 130, 64], causal_mask: true}
        unscaled: {q: [1, 2, 128, 64], attn_scale_value: 1, attn_mask: [1, 2, 128, 128]}
        negative_scale: {q: [1, 2, 70, 64], attn_scale_value: -0.125, causal_mask: true}
        zero_scale: {q: [1, 2, 70, 64], attn_scale_value: 0, causal_mask: true}
        left_padded: {q: [2, 2, 2, 64], k: [2, 2, 1056, 64], attn_mask: [1, 1, 1, 1056],
                      attn_mask.fill: {constant: -inf, at: [[-40, 0], [-3, 0], [-1, 0]]}}
    exclude: [{pass: bf16_backward, layer: zero_scale}]

  - name: paged
    op: sdpa
    with: {layout: bshd, k: [70, 2, 16, 128], page_table: [2, 1, 34, 1], v.fill: {uniform: [-1, 1]},
           seq_len_kv.fill: {values: [544, 131]}, causal_mask_bottom_right: true}
    matrix:
      dtype: {use: halves}
      queries:
        decoding: {q: [2, 8, 1, 128], seq_len_q.fill: {constant: 1}}
        mixed_batch: {q: [1, 8, 71, 128], ragged: true, seq_len_q.fill: {values: [70, 1]}}
      feature:
        window: {left_bound: 100}
        softcap: {softcap: 30}
        alibi: {alibi_mask: true}
        window_and_sink: {left_bound: 128, sink: auto}
        fp8_cache: {k.dtype: fp8_e4m3, v.dtype: fp8_e4m3, descale_k: auto, descale_v: auto}

  - name: paged_head_sizes
    op: sdpa
    with: {layout: bshd, page_table: [2, 1, 5, 1], v.fill: {uniform: [-1, 1]}, seq_len_q.fill: {constant: 1},
           seq_len_kv.fill: {values: [80, 0]}}
    matrix:
      dtype: {use: halves}
      heads:
        "80": {q: [2, 4, 1, 80], k: [12, 4, 16, 80]}
        "112": {q: [2, 6, 1, 112], k: [12, 1, 16, 112]}
        "256": {q: [2, 16, 1, 256], k: [12, 1, 16, 256]}
        "512": {q: [2, 8, 1, 512], k: [12, 2, 16, 512]}

  - name: packed
    with: {ragged: true, layout: bshd, causal_mask: true, seq_len_q: [3, 1, 1, 1], seq_len_q.fill: {values: [257, 1, 126]},
           seq_len_kv: seq_len_q}
    matrix:
      op: [sdpa, sdpa_backward]
      dtype: {use: halves}
      heads:
        grouped: {q: [1, 4, 384, 128], k: [1, 1, 384, 128]}
        wide: {q: [1, 2, 384, 256]}
        latent: {q: [1, 2, 384, 192], v: [1, 2, 384, 128]}

  - name: norms
    matrix:
      dtype: [fp32, fp16, bf16]
      op: [layernorm, layernorm_backward, rmsnorm, rmsnorm_backward]
      rows:
        tokens: {x: [2, 64, 1024], scale: [1, 1, 1024]}
        one_token: {x: [1, 1, 8192], scale: [1, 1, 8192]}
        heads: {x: [2, 64, 8, 128], scale: [1, 1, 1, 128]}

  - name: linear
    graph:
      mm: {op: matmul, b.layout: channels_last}
      bias: {op: pointwise, mode: add, in_0: mm.c}
    matrix:
      dtype: [fp32, fp16, bf16]
      shape:
        whole_tiles: {mm.a: [1, 256, 512], mm.b: [1, 512, 256], bias.in_1: [1, 1, 256]}
        decoding: {mm.a: [1, 1, 1024], mm.b: [1, 1024, 256], bias.in_1: [1, 1, 256]}
        one_output: {mm.a: [1, 256, 256], mm.b: [1, 256, 1], bias.in_1: [1, 1, 1]}
        batch_of_sequences: {mm.a: [4, 33, 128], mm.b: [1, 128, 129], bias.in_1: [1, 1, 129]}

  - name: quantized_weights
    graph:
      weights: {op: block_scale_dequantize, x: [1, 1024, 128], x.layout: channels_last, scale.dtype: io}
      mm: {op: matmul, b: weights.y}
    matrix:
      format:
        int4_by_64: {dtype: fp32, weights.x.dtype: int4, weights.block_size: [64, 1]}
        int4_by_128: {dtype: fp16, weights.x.dtype: int4, weights.block_size: [128, 1]}
        int8_by_column: {dtype: bf16, weights.x.dtype: int8, weights.block_size: [1024, 1]}
        fp8_by_tile: {dtype: bf16, weights.x.dtype: fp8_e4m3, weights.block_size: [128, 128]}
      mm.a: [[1, 1, 1024], [1, 4, 1024], [1, 65, 1024], [1, 256, 1024]]

  - name: lopsided
    description: Few queries split the keys among blocks, and few keys leave most of a tile empty.
    op: sdpa
    matrix:
      dtype: [fp32, fp16, bf16]
      lengths:
        few_queries_64: {q: [1, 4, 16, 64], k: [1, 1, 1027, 64]}
        few_queries_128: {q: [1, 4, 33, 128], k: [1, 2, 1024, 128]}
        few_queries_256: {q: [1, 4, 16, 256], k: [1, 1, 515, 256]}
        one_query_256: {q: [1, 8, 1, 256], k: [1, 2, 1024, 256]}
        few_keys_40: {q: [1, 1, 4096, 40], k: [1, 1, 4, 40]}
        few_keys_128: {q: [1, 1, 2048, 128], k: [1, 1, 13, 128]}
