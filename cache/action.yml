name: Warm the stack cache
description: Builds the libraries that the shared cache lacks and pushes them. Without a signing key it only reads.

inputs:
  url:
    description: A release archive of stack, to download and put on PATH for this step and those that follow.
    default: ''
  version:
    description: In place of `url`, a release of the repository that this action comes from, such as 0.2.0.
    default: ''
  sha256:
    description: The archive's checksum, or several of which one must match. A download needs it.
    default: ''
  program:
    description: The name or path of the program, or the name to give the download. Without one, `stack`.
    default: ''
  lane:
    description: The lane to warm. Without one, all lanes.
    default: ''
  remote:
    description: The shared cache, in place of `remotes` in stack.toml.
    default: ''
  channel:
    description: A mirror of conda-forge, for the compilers, tools and prebuilt packages that are downloaded.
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
    description: The directory of stack.toml.
    default: .

runs:
  using: composite
  steps:
    - name: Warm the stack cache
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_URL: ${{ inputs.url }}
        STACK_RELEASE_SHA256: ${{ inputs.sha256 || env.STACK_RELEASE_SHA256 }}
        STACK_EXECUTABLE: ${{ inputs.program || env.STACK_EXECUTABLE }}
        STACK_LANE: ${{ inputs.lane || env.STACK_LANE }}
        STACK_REMOTE: ${{ inputs.remote || env.STACK_REMOTE }}
        INPUT_CHANNEL: ${{ inputs.channel }}
        STACK_SIGNING_KEY: ${{ inputs.signing-key || env.STACK_SIGNING_KEY }}
        STACK_REMOTE_TOKEN: ${{ inputs.token || env.STACK_REMOTE_TOKEN }}
        GITHUB_TOKEN: ${{ env.GITHUB_TOKEN || github.token }}
        STACK_WARM_INSTALL: ${{ inputs.install }}
        STACK_WARM_JUNIT: ${{ inputs.junit }}
      run: |
        if [ -n "$INPUT_VERSION" ]; then
          if [ -n "$INPUT_URL" ]; then echo "::error::Give version or url, not both" && exit 2; fi
          if [ -z "$ACTION_REPOSITORY" ]; then echo "::error::A copied action has no releases; give url in place of version" && exit 2; fi
          INPUT_URL=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v${INPUT_VERSION#v}/stack-${INPUT_VERSION#v}-$(uname -m)-linux.tar.gz
        fi
        export STACK_RELEASE_URL=${INPUT_URL:-$STACK_RELEASE_URL}
        if [ -n "$STACK_RELEASE_URL$STACK_RELEASE_SHA256" ]; then
          sh "$GITHUB_ACTION_PATH/download" "$RUNNER_TEMP/stack-bin"
          echo "$RUNNER_TEMP/stack-bin" >>"$GITHUB_PATH"
          PATH=$RUNNER_TEMP/stack-bin:$PATH
        fi
        if [ -n "$INPUT_CHANNEL" ]; then export STACK_CHANNEL="$INPUT_CHANNEL"; fi
        if [ -z "$STACK_LANE" ]; then set -- --all-lanes; fi
        sh "$GITHUB_ACTION_PATH/warm" "$@"
