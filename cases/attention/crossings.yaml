# For the classes that these cross: opmatrix coverage cases/attention --traits
format: 1
cases:
  - {name: sdpa, op: sdpa, cover: pairs}
  - {name: sdpa_backward, op: sdpa_backward, cover: pairs}
  - {name: sdpa_triples, op: sdpa, cover: triples, tier: standard}
  - {name: sdpa_backward_triples, op: sdpa_backward, cover: triples, tier: standard}
