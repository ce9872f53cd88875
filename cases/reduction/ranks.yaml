# Kernels merge neighbouring axes, and drop those of size 1, before they choose a loop.
format: 1
cases:
  - name: high_ranks
    op: reduction
    tier: standard
    matrix:
      dtype: [fp32, bf16]
      mode: [add, max]
      shape:
        all_but_one_of_six: {in: [3, 2, 3, 3, 3, 3], out: [1, 1, 3, 1, 1, 1]}
        alternate_of_eight: {in: [2, 3, 2, 3, 2, 3, 2, 3], out: [2, 1, 2, 1, 2, 1, 2, 1]}
        among_unit_axes: {in: [1, 2, 1, 5, 1], out: [1, 2, 1, 1, 1]}
        outermost_of_five: {in: [33, 2, 3, 4, 5], out: [1, 2, 3, 4, 5]}
        few_terms_many_outputs: {in: [1025, 2, 65], out: [1025, 1, 65]}
