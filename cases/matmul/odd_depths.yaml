# A kernel for whole tiles of the result may still be chosen when the inner axis does not fill its vectors.
format: 1
cases:
  - name: whole_tiles
    op: matmul
    tier: standard
    matrix:
      dtype: [fp32, fp16, bf16]
      order:
        both_by_rows: {}
        b_by_columns: {b.layout: channels_last}
        a_by_columns: {a.layout: channels_last}
      depth:
        one_over: {a: [1, 128, 4097], b: [1, 4097, 128]}
        two_under: {a: [1, 128, 1022], b: [1, 1022, 128]}
