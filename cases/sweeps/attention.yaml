# Attention has a kernel, or at least a tile shape, for each head size. v is shaped as k, and k as q, unless given.
format: 1
defaults:
  tier: standard
  with: {stats: auto, stats.layout: bhsd, layout: bshd}
  matrix:
    op: [sdpa, sdpa_backward]
    dtype: [bf16, fp16, fp32]

sets:
  passes:
    causal: {op: sdpa, causal_mask_bottom_right: true}
    causal_backward: {op: sdpa_backward, causal_mask_bottom_right: true}
    full: {op: sdpa}
    full_backward: {op: sdpa_backward}

cases:
  - name: head_sizes
    matrix:
      q: [[1, 2, 136, 8], [1, 2, 136, 16], [1, 2, 136, 24], [1, 2, 136, 32], [1, 2, 136, 40], [1, 2, 136, 48],
          [1, 2, 136, 56], [1, 2, 136, 72], [1, 2, 136, 80], [1, 2, 136, 88], [1, 2, 136, 96], [1, 2, 136, 104],
          [1, 2, 136, 112], [1, 2, 136, 120], [1, 2, 136, 136], [1, 2, 136, 144], [1, 2, 136, 160], [1, 2, 136, 176],
          [1, 2, 136, 192], [1, 2, 136, 224], [1, 2, 136, 248], [1, 2, 136, 264], [1, 2, 136, 320], [1, 2, 136, 512]]
      causal_mask: [false, true]

  - name: head_sizes_with_features
    combine: pairs
    matrix:
      q: [[2, 2, 70, 40], [2, 2, 70, 48], [2, 2, 70, 112], [2, 2, 70, 160], [2, 2, 70, 224], [2, 2, 70, 512]]
      feature:
        mask: {attn_mask: auto}
        padded: {seq_len_q: auto, seq_len_kv: auto}
        window: {causal_mask: true, left_bound: 33}
        softcap: {softcap: 30}
        alibi: {alibi_mask: true}
        sink: {sink: auto}

  - name: value_sizes
    combine: pairs
    matrix:
      pass: {use: passes}
      sizes:
        192_128: {q: [1, 2, 72, 192], v: [1, 2, 72, 128]}
        576_512: {q: [1, 2, 72, 576], v: [1, 2, 72, 512]}
        96_64: {q: [1, 2, 72, 96], v: [1, 2, 72, 64]}
        128_64: {q: [1, 2, 72, 128], v: [1, 2, 72, 64]}
        256_128: {q: [1, 2, 72, 256], v: [1, 2, 72, 128]}
        32_64: {q: [1, 2, 72, 32], v: [1, 2, 72, 64]}
        64_128: {q: [1, 2, 72, 64], v: [1, 2, 72, 128]}
        64_256: {q: [1, 2, 72, 64], v: [1, 2, 72, 256]}
        64_512: {q: [1, 2, 72, 64], v: [1, 2, 72, 512]}

  - name: lengths
    combine: pairs
    matrix:
      pass: {use: passes}
      q: [[2, 2, 2, 64], [2, 2, 8, 64], [2, 2, 16, 64], [2, 2, 33, 64], [2, 2, 63, 64], [2, 2, 96, 64], [1, 2, 127, 64],
          [1, 2, 193, 64], [1, 2, 255, 64], [1, 2, 320, 64], [1, 2, 384, 64], [1, 2, 511, 64], [1, 2, 512, 64],
          [1, 2, 513, 64], [1, 1, 1024, 64], [1, 1, 1025, 64]]

  - name: decoding
    description: Few queries, whose heads are packed into one tile, and enough keys to be split.
    op: sdpa
    with: {causal_mask_bottom_right: true}
    matrix:
      heads:
        1_to_1: {q: [2, 3, 1, 128], k: [2, 3, 2049, 128]}
        2_to_1: {q: [2, 4, 2, 256], k: [2, 2, 513, 256]}
        3_to_1: {q: [2, 6, 1, 96], k: [2, 2, 512, 96]}
        5_to_1: {q: [2, 10, 3, 128], k: [2, 2, 257, 128]}
        6_to_1: {q: [2, 12, 1, 80], k: [2, 2, 1024, 80]}
        7_to_1: {q: [2, 14, 1, 64], k: [2, 2, 1025, 64]}
        8_to_1: {q: [1, 16, 4, 128], k: [1, 2, 4096, 128]}
        16_to_1: {q: [2, 32, 1, 128], k: [2, 2, 300, 128]}
        71_to_1: {q: [1, 71, 1, 64], k: [1, 1, 255, 64]}
        128_to_1: {q: [1, 128, 1, 576], k: [1, 1, 320, 576], v: [1, 1, 320, 512]}
      lengths: {full: {}, padded: {seq_len_q: auto, seq_len_kv: auto}}

  - name: mask_gradient
    op: sdpa_backward
    with: {q: [2, 2, 70, 64], k: [2, 2, 129, 64], dbias: auto}
    matrix:
      attn_mask: [[1, 1, 70, 129], [1, 2, 70, 129], [2, 1, 70, 129], [2, 2, 70, 129]]
      causal_mask: [false, true]
