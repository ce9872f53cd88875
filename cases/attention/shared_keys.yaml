# Frameworks share k and v among heads or samples by a stride of 0.
format: 1
cases:
  - name: expanded
    op: sdpa
    tier: standard
    with: {q: [2, 4, 24, 64]}
    matrix:
      dtype: [fp32, fp16, bf16]
      attn_mask: [null, auto]
      keys:
        heads_whole_tile: {k: [2, 4, 64, 64], k.strides: &whole [4096, 0, 64, 1], v.strides: *whole}
        heads_one_over: {k: [2, 4, 65, 64], k.strides: &over [4160, 0, 64, 1], v.strides: *over}
        samples_one_under: {k: [2, 4, 63, 64], k.strides: &under [0, 4032, 64, 1], v.strides: *under}
