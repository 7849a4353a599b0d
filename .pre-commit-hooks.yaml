- id: verus-agent
  name: verus-agent
  description: Fills in missing Verus proofs, and warns of those that it cannot find.
  entry: verus-agent hook run
  language: python
  types: [rust]
  stages: [pre-commit, manual]
  require_serial: true
  verbose: true  # or the warnings of a hook that passes would be hidden
  minimum_pre_commit_version: "3.2.0"

- id: verus-agent-check
  name: verus-agent-check
  description: Fails unless each changed Verus crate verifies.
  entry: verus-agent hook run --check
  language: python
  types: [rust]
  stages: [pre-commit, pre-merge-commit, manual]
  require_serial: true
  minimum_pre_commit_version: "3.2.0"
