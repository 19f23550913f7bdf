---
scenario:
  test_sequence: [create, converge, idempotence, side_effect, verify, destroy]
