# Copy this to .github/workflows/, and action.yml and warm to .github/actions/stack-warm/.
name: Build

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  warm:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      # Put stack on PATH here, or run in a container that has it.
      - uses: ./.github/actions/stack-warm
        with:
          signing-key: ${{ secrets.STACK_SIGNING_KEY }}
          token: ${{ secrets.STACK_REMOTE_TOKEN }}

  build:
    needs: warm
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      # Put stack on PATH here too.
      - run: stack install --locked --accept-keys
      - run: cmake -S . -B build --toolchain "$PWD/.stack/default/toolchain.cmake"
      - run: cmake --build build
