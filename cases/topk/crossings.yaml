# For the classes that these cross: opmatrix coverage cases/topk --traits
format: 1
cases:
  - {name: topk, op: topk, cover: pairs}
