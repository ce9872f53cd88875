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
