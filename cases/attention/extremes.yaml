# Masks as frameworks write them, and scores far from 0, at the lengths for which kernels pad a tile.
format: 1
defaults:
  tier: standard
  with: {stats: auto, stats.layout: bhsd}
  matrix:
    op: [sdpa, sdpa_backward]

cases:
  - name: lowest_number_as_mask
    description: Scaling such a mask by log2(e) overflows. Each row keeps some keys.
    matrix:
      dtype:
        fp32: {dtype: fp32, attn_mask.fill: {values: [0, -3.4028234e38, -3.4028234e38, 0]}}
        fp16: {dtype: fp16, attn_mask.fill: {values: [0, -65504, -65504, 0]}}
        bf16: {dtype: bf16, attn_mask.fill: {values: [0, -3.3895313e38, -3.3895313e38, 0]}}
      shape:
        short_prompts: {q: [2, 4, 13, 64], attn_mask: [2, 1, 13, 13]}
        whole_tiles: {q: [2, 2, 128, 64], attn_mask: [2, 1, 128, 128]}
        decoding: {q: [2, 4, 1, 128], k: [2, 4, 77, 128], attn_mask: [2, 1, 1, 77]}

  - name: far_scores
    description: A padded query or key has a score of 0, whose weight then overflows or swamps the rest.
    matrix:
      dtype: [fp16, bf16]
      scores:
        below: {q.fill: {uniform: [4, 4.5]}, k.fill: {uniform: [-4.5, -4]}}
        above: {q.fill: {uniform: [4, 4.5]}, k.fill: {uniform: [4, 4.5]}}
      lengths:
        one_by_one: {q: [1, 2, 1, 64]}
        one_by_a_tile: {q: [1, 2, 1, 64], k: [1, 2, 128, 64]}
        a_tile_by_one: {q: [1, 2, 128, 64], k: [1, 2, 1, 64]}
        masked_half_tiles: {q: [1, 2, 64, 64], k: [1, 2, 192, 64], attn_mask: auto}

  - name: huge_scores
    description: >
      One rounding of such a score is hundreds, so the peak must be taken from the very numbers that it is subtracted
      from. One key wins by far.
    op: sdpa
    with: {q: [1, 2, 64, 16], k: [1, 2, 16, 16]}
    matrix:
      dtype:
        fp32: {dtype: fp32, q.fill: &huge {uniform: [1e5, 2e5]},
               k.fill: &one_wins {at: [[[0, 0, 3, 0], 4e5], [[0, 1, 15, 0], 4e5]]}}
        bf16: {dtype: bf16, q.fill: *huge, k.fill: *one_wins}
        fp16: {dtype: fp16, q.fill: {uniform: [3e4, 6e4]}, k.fill: {at: [[[0, 0, 3, 0], 6e4], [[0, 1, 15, 0], 6e4]]}}
