# Ops along rows change kernels with the width: a part of a warp, a warp, a block, a cluster, then several passes.
format: 1
defaults:
  tier: standard
  matrix:
    dtype: [bf16, fp32, fp16]

sets:
  passes:
    layernorm: {op: layernorm, forward_phase: training}
    rmsnorm: {op: rmsnorm, forward_phase: training}
    layernorm_backward: {op: layernorm_backward, mean: auto, inv_variance: auto}
    rmsnorm_backward: {op: rmsnorm_backward}
    softmax: {op: softmax}
    softmax_backward: {op: softmax_backward}

cases:
  - name: widths_of_models
    matrix:
      pass: {use: passes}
      x: [[5, 1, 1, 96], [5, 1, 1, 128], [5, 1, 1, 192], [5, 1, 1, 256], [5, 1, 1, 320], [5, 1, 1, 384], [5, 1, 1, 512],
          [5, 1, 1, 640], [5, 1, 1, 896], [5, 1, 1, 1024], [5, 1, 1, 1152], [5, 1, 1, 1280], [5, 1, 1, 1536],
          [4, 1, 1, 2048], [3, 1, 1, 2304], [3, 1, 1, 2560], [3, 1, 1, 3072], [3, 1, 1, 3584], [4, 1, 1, 4096],
          [3, 1, 1, 5120], [3, 1, 1, 6144], [3, 1, 1, 7168], [4, 1, 1, 8192], [3, 1, 1, 16384], [2, 1, 1, 32768],
          [2, 1, 1, 65536]]

  - name: beside_powers_of_two
    combine: pairs
    matrix:
      pass: {use: passes}
      x: [[3, 1, 1, 2049], [3, 1, 1, 4095], [3, 1, 1, 4097], [3, 1, 1, 8191], [3, 1, 1, 16385], [2, 1, 1, 32769]]

  - name: rows
    description: The gradients of the parameters are summed in stages.
    combine: pairs
    matrix:
      pass: {use: passes}
      x: [[32, 1, 1, 1024], [64, 1, 1, 200], [128, 1, 1, 128], [255, 1, 1, 96], [256, 1, 1, 1024], [257, 1, 1, 520],
          [512, 1, 1, 33], [1024, 1, 1, 64], [1025, 1, 1, 256], [8193, 1, 1, 40]]

  - name: log_softmax
    with: {log: true}
    matrix:
      op: [softmax, softmax_backward]
      x: [[3, 1, 1, 513], [3, 1, 1, 1024], [3, 1, 1, 2048], [3, 1, 1, 4097], [3, 1, 1, 32000]]

  - name: vocabularies
    matrix:
      op: [cross_entropy, cross_entropy_backward]
      x: [[5, 4096], [3, 32000], [3, 32768], [3, 32769], [3, 65536], [2, 128256], [2, 151936], [2, 262144]]

  - name: topk
    op: topk
    matrix:
      problem:
        2_of_8: {x: [65, 8], k: 2}
        4_of_60: {x: [33, 60], k: 4}
        6_of_160: {x: [33, 160], k: 6}
        8_of_256: {x: [33, 256], k: 8}
        8_of_384: {x: [33, 384], k: 8}
        32_of_1024: {x: [5, 1024], k: 32}
        33_of_2048: {x: [5, 2048], k: 33}
        50_of_32000: {x: [3, 32000], k: 50}
        256_of_4096: {x: [3, 4096], k: 256}
        1025_of_8192: {x: [3, 8192], k: 1025}
        2048_of_65536: {x: [2, 65536], k: 2048}
        all_of_4096: {x: [2, 4096], k: 4096}
        all_of_4097: {x: [2, 4097], k: 4097}

  - name: reduction
    op: reduction
    matrix:
      mode: [add, max]
      problem:
        rows_of_2048: {in: [1, 5, 2048], out: [1, 5, 1]}
        rows_of_4096: {in: [1, 5, 4096], out: [1, 5, 1]}
        rows_of_8193: {in: [1, 5, 8193], out: [1, 5, 1]}
        rows_of_65536: {in: [1, 2, 65536], out: [1, 2, 1]}
        columns_of_128: {in: [2, 128, 130], out: [2, 1, 130]}
        columns_of_257: {in: [2, 257, 64], out: [2, 1, 64]}
        columns_of_1024: {in: [1, 1024, 256], out: [1, 1, 256]}
        columns_of_16385: {in: [1, 16385, 6], out: [1, 1, 6]}

  - name: embeddings
    with: {indices: [70]}
    matrix:
      problem:
        gather_128: {op: gather, x: [50, 128]}
        gather_1025: {op: gather, x: [50, 1025]}
        gather_4096: {op: gather, x: [20, 4096]}
        scatter_add_128: {op: scatter_add, y: [50, 128]}
        scatter_add_1025: {op: scatter_add, y: [50, 1025]}
        scatter_add_4096: {op: scatter_add, y: [20, 4096]}

  - name: pointwise
    op: pointwise
    matrix:
      mode: [add, gelu_fwd]
      in_0: [[1, 1, 1, 3], [1, 1, 1, 255], [1, 1, 1, 513], [1, 1, 1, 1024], [1, 1, 1, 1025], [1, 1, 1, 2047],
             [1, 1, 1, 4097], [1, 1, 1, 65536]]
