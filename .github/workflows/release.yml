name: Release
on:
  push:
    tags: ["v*"]

jobs:
  package:
    strategy:
      matrix:
        # The oldest Ubuntu on offer, so that the programs run on as many systems as they can.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: BUILD_ONLY=1 bash scripts/setup
      - run: rustup update stable && cargo xtask package
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.os }}", path: target/ibeam-*.tar.gz, if-no-files-found: error }

  draft:
    needs: package
    runs-on: ubuntu-latest
    permissions: { contents: write }
    steps:
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - run: sha256sum ibeam-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" ibeam-*.tar.gz SHA256SUMS
        env: { GH_TOKEN: "${{ github.token }}" }
