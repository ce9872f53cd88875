# For the classes that these cross: opmatrix coverage cases/moe --traits
format: 1
cases:
  - {name: moe_grouped_matmul, op: moe_grouped_matmul, cover: pairs}
  - {name: moe_grouped_matmul_backward, op: moe_grouped_matmul_backward, cover: pairs}
