name: Warm the stack cache
description: Builds the libraries that the shared cache lacks and pushes them. Without a signing key it only reads.

inputs:
  lane:
    description: The lane to warm. Without one, all lanes.
    default: ''
  remote:
    description: The shared cache, in place of `remotes` in stack.toml.
    default: ''
  signing-key:
    description: The secret key from `stack cache keygen`. A pull request from a fork has none, and pushes nothing.
    default: ''
  token:
    description: The token of an HTTP remote.
    default: ''
  install:
    description: Leave the prefixes installed for the steps that follow.
    default: 'false'
  junit:
    description: A file for the summary as JUnit XML.
    default: ''
  working-directory:
    description: The folder of stack.toml.
    default: .

runs:
  using: composite
  steps:
    - name: Warm the stack cache
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        STACK_LANE: ${{ inputs.lane || env.STACK_LANE }}
        STACK_REMOTE: ${{ inputs.remote || env.STACK_REMOTE }}
        STACK_SIGNING_KEY: ${{ inputs.signing-key || env.STACK_SIGNING_KEY }}
        STACK_REMOTE_TOKEN: ${{ inputs.token || env.STACK_REMOTE_TOKEN }}
        STACK_WARM_INSTALL: ${{ inputs.install }}
        STACK_WARM_JUNIT: ${{ inputs.junit }}
      run: |
        if [ -z "$STACK_LANE" ]; then set -- --all-lanes; fi
        sh "$GITHUB_ACTION_PATH/warm" "$@"
