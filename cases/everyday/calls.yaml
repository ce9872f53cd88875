# Calls that differ in one setting, one after another. A cache whose key leaves it out gives the earlier one's kernel.
format: 1
defaults:
  tier: standard

cases:
  - name: conv
    op: conv_fprop
    with: {x: [2, 16, 8, 8], w: [16, 16, 3, 3]}
    matrix:
      change:
        none: {}
        type: {dtype: fp16}
        padding: {padding: 1}
        stride: {stride: 2}
        dilation: {dilation: 2}
  - name: conv_changes
    sequence: ["conv[none]", "conv[type]", "conv[padding]", "conv[stride]", "conv[dilation]"]

  - name: matmul
    op: matmul
    with: {a: [64, 64], b: [64, 64]}
    matrix:
      change:
        none: {}
        type: {dtype: fp16}
        order: {b.layout: [1, 0]}
        alignment: {a.offset: 1}
        leading_dimension: {a.strides: [72, 1]}
  - name: matmul_changes
    sequence: ["matmul[none]", "matmul[type]", "matmul[order]", "matmul[alignment]", "matmul[leading_dimension]"]

  - name: attention
    op: sdpa
    with: {q: [2, 2, 64, 64]}
    matrix:
      change:
        none: {}
        type: {dtype: fp16}
        layout: {layout: bshd}
        scale: {attn_scale_value: 0.3}
        band: {causal_mask: true}
  - name: attention_changes
    sequence: ["attention[none]", "attention[type]", "attention[layout]", "attention[scale]", "attention[band]"]

  - name: softmax
    op: softmax
    with: {x: [8, 8, 8]}
    matrix:
      change: {none: {}, type: {dtype: fp16}, axis: {axis: 1}, log: {log: true}}
  - name: softmax_changes
    sequence: ["softmax[none]", "softmax[type]", "softmax[axis]", "softmax[log]"]

  - name: often
    description: A race shows in only some launches, and needs enough tiles to run side by side.
    repeat: 24
    matrix:
      dtype: [fp32, fp16]
      call:
        attention: {op: sdpa, q: [1, 2, 256, 64], causal_mask: true}
        attention_few_keys: {op: sdpa, q: [1, 1, 2048, 128], k: [1, 1, 8, 128]}
        attention_decoding: {op: sdpa, q: [1, 4, 1, 64], k: [1, 1, 2048, 64]}
        matmul: {op: matmul, a: [256, 256], b: [256, 256]}
        conv: {op: conv_fprop, x: [2, 32, 16, 16], w: [32, 32, 3, 3], padding: 1}
        conv_wgrad: {op: conv_wgrad, x: [8, 16, 16, 16], w: [16, 16, 3, 3], padding: 1}
        sum_of_all: {op: reduction, mode: add, in: [131072], out: [1]}
        softmax: {op: softmax, x: [4, 8192]}
        groupnorm: {op: groupnorm, x: [2, 32, 32, 32], groups: 4}
        topk: {op: topk, x: [2, 32768], k: 50}
        scatter_add: {op: scatter_add, x: [16, 32], indices: [1024]}

  - name: nans
    op: matmul
    with: {dtype: fp16, a: [256, 64], b: [64, 256], a.fill: {constant: nan, at: [[0, 1]]}}
  - name: partial_tile
    with: {dtype: fp16}
    matrix:
      call: &partial_tiles
        attention: {op: sdpa, q: [1, 2, 9, 128], k: [1, 2, 21, 128]}
        paged_prefill: {op: sdpa, q: [1, 2, 9, 128], <<: &pages {k: [3, 2, 16, 128], page_table: [1, 1, 2, 1],
                        v.fill: {uniform: [-1, 1]}, seq_len_kv.fill: {constant: 21}}, seq_len_q.fill: {constant: 9}}
        paged_decoding: {op: sdpa, q: [1, 2, 1, 128], <<: *pages, seq_len_q.fill: {constant: 1}}
        matmul: {op: matmul, a: [17, 40], b: [40, 24]}
        conv: {op: conv_fprop, x: [1, 8, 9, 9], w: [8, 8, 3, 3], padding: 1}
        softmax: {op: softmax, x: [5, 1027]}
  - name: after_nans
    description: The unused part of a tile holds what an earlier kernel left in shared memory, and 0 times NaN is NaN.
    sequence: [nans, partial_tile]
    matrix: {call: *partial_tiles}
