format: 1
defaults:
  with: {q: [2, 4, 16, 32], k: [2, 4, 32, 32], v: [2, 4, 32, 32], stats: auto, stats.layout: bhsd, dtype: fp16}
  matrix:
    op: [sdpa, sdpa_backward]

cases:
  - name: every_type
    matrix: {dtype: [fp32, fp16, bf16], layout: [bhsd, bshd]}
    unhappy:
      - {name: values_one_short, with: {v: [2, 4, 31, 32]}, invalid: sdpa.keys}
      - {name: output_one_short, with: {o: [2, 4, 15, 32]}, invalid: sdpa.output}

  - name: rules
    unhappy:
      - {name: no_values, with: {v: null}, invalid: port.missing}
      - {name: no_keys, with: {k: [2, 4, 0, 32], v: [2, 4, 0, 32]}, invalid: tensor.empty}
      - {name: keys_of_rank_three, with: {k: [4, 32, 32]}, invalid: sdpa.rank}
      - {name: keys_of_another_batch, with: {k: [3, 4, 32, 32], v: [3, 4, 32, 32]}, invalid: sdpa.batch}
      - {name: head_sizes_differ, with: {k: [2, 4, 32, 24]}, invalid: sdpa.head_size}
      - {name: heads_do_not_divide, with: {k: [2, 3, 32, 32], v: [2, 3, 32, 32]}, invalid: sdpa.heads}
      - {name: stats_one_short, with: {stats: [2, 4, 15, 1]}, invalid: sdpa.output}
      - {name: two_scales, with: {scale: 0.5, attn_scale_value: 0.25}, invalid: sdpa.scale}

  - name: mask
    with: {attn_mask: [1, 1, 16, 32]}
    unhappy:
      - {name: too_few_keys, with: {attn_mask: [1, 1, 16, 24]}, invalid: sdpa.mask}
      - {name: heads_do_not_broadcast, with: {attn_mask: [1, 3, 16, 32]}, invalid: sdpa.mask}

  - name: window
    with: {left_bound: 8, right_bound: 0}
    unhappy:
      - {name: no_keys_on_the_left, with: {left_bound: 0}, invalid: sdpa.bounds}
      - {name: negative_on_the_right, with: {right_bound: -2}, invalid: sdpa.bounds}
