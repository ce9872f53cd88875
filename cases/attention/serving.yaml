# The heads of real decoders. Serving libraries have a kernel for each head size, group size and page size.
format: 1
defaults:
  tier: standard
  with: {op: sdpa, layout: bshd}

cases:
  - name: paged_decoding
    with:
      page_table: [2, 1, 3, 1]
      seq_len_q.fill: {constant: 1}
      v.fill: {uniform: [-1, 1]}
    matrix:
      dtype: [fp16, bf16, fp8_e4m3]
      heads:
        latent: {q: [2, 16, 1, 576], k: [6, 1, 64, 576], v: [6, 1, 64, 512], seq_len_kv.fill: {values: [192, 70]}}
        seven_a_group: {q: [2, 14, 1, 128], k: [6, 2, 16, 128], seq_len_kv.fill: {values: [48, 17]}}
        one_group: {q: [2, 32, 1, 64], k: [6, 1, 32, 64], seq_len_kv.fill: {values: [96, 33]}}
        wide: {q: [2, 8, 1, 256], k: [6, 4, 128, 256], seq_len_kv.fill: {values: [384, 129]}}
        long_pages: {q: [2, 8, 1, 128], k: [6, 2, 512, 128], seq_len_kv.fill: {values: [1536, 513]}}

  - name: heads
    with: {causal_mask_bottom_right: true}
    matrix:
      op: [sdpa, sdpa_backward]
      dtype: [fp16, bf16]
      heads:
        three_a_group: {q: [1, 6, 70, 128], k: [1, 2, 70, 128]}
        five_a_group: {q: [1, 5, 70, 128], k: [1, 1, 70, 128]}
        drafted_tokens: {q: [2, 16, 4, 128], k: [2, 2, 300, 128]}

  - name: long_context
    description: With few queries, the keys are split among blocks, and a second kernel joins the parts.
    with: {stats: auto, stats.layout: bhsd}
    matrix:
      dtype: [fp32, fp16, bf16]
      keys:
        whole_tiles: {q: [1, 4, 1, 128], k: [1, 1, 8192, 128]}
        one_over: {q: [1, 4, 1, 64], k: [1, 2, 1025, 64]}
        one_is_short: {q: [2, 4, 1, 64], k: [2, 1, 4096, 64], seq_len_q.fill: {constant: 1},
                       seq_len_kv.fill: {values: [4096, 3]}}

  - name: prefill
    description: Enough tokens that whole tiles are skipped, left unmasked and masked in part.
    with: {stats: auto, stats.layout: bhsd}
    matrix:
      op: [sdpa, sdpa_backward]
      dtype: [fp16, bf16]
      layer:
        window_and_sink: {q: [1, 4, 640, 64], k: [1, 1, 640, 64], causal_mask: true, left_bound: 128, sink: auto}
        window_and_softcap: {q: [1, 2, 777, 256], k: [1, 1, 777, 256], causal_mask: true, left_bound: 512, softcap: 50}
        local_encoder: {q: [1, 2, 513, 64], left_bound: 65, right_bound: 64}
        chunk_after_a_prefix: {q: [1, 4, 256, 128], k: [1, 1, 2300, 128], causal_mask_bottom_right: true}
        image_to_text: {q: [2, 2, 1024, 64], k: [2, 2, 77, 64]}
        fused_projection: {q: [2, 4, 256, 64], q.strides: &qkv [196608, 64, 768, 1], k.strides: *qkv, v.strides: *qkv,
                           causal_mask: true}
