format: 1
supports:
  - {op: "*"}
