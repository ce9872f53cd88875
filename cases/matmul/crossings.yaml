# For the classes that these cross: opmatrix coverage cases/matmul --traits
format: 1
cases:
  - {name: matmul, op: matmul, cover: pairs}
  - {name: matmul_triples, op: matmul, cover: triples, tier: standard}
