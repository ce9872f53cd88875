# A running peak that starts at a finite number, such as -50,000, lies above every score here. One key wins by far.
format: 1
cases:
  - name: below_a_finite_start
    op: sdpa
    tier: standard
    with:
      q: [1, 2, 8, 64]
      q.fill: {constant: 64}
      k.fill: {constant: -128, at: [[[0, 0, 2, 0], 0], [[0, 1, 4, 0], 0]]}
      stats: auto
    matrix:
      dtype: [fp32, fp16, bf16]
      keys:
        dense: {}
        padded: &lengths {seq_len_q: [1, 1, 1, 1], seq_len_q.fill: {constant: 6}, seq_len_kv.fill: {constant: 5}}
        packed: {<<: *lengths, ragged: true}
        paged: {<<: *lengths, k: [1, 2, 16, 64], page_table: [1, 1, 1, 1]}
