name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # .ci/run defines every check. This job only chooses the systems, and the steps that each runs.
  check:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, steps: "" }
          - { os: ubuntu-24.04, steps: oldest_rust }
          - { os: ubuntu-24.04, steps: installs }
          - { os: macos-15, steps: rust }
          - { os: windows-2025, steps: rust }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: matrix.steps == ''
        uses: actions/setup-node@v4
        with:
          node-version: 22
      - if: matrix.steps == ''
        uses: mamba-org/setup-micromamba@v2
      - run: .ci/run ${{ matrix.steps }}

  version:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag names this version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  archive:
    needs: [check, version]
    strategy:
      matrix:
        # Linux builds in an older Ubuntu, so that the binary starts on an older C library.
        include:
          - { os: ubuntu-24.04, container: "ubuntu:22.04" }
          - { os: ubuntu-24.04-arm, container: "ubuntu:22.04" }
          - { os: macos-15, container: "" }
          - { os: windows-2025, container: "" }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - name: Install git, a linker and Rust in the container
        if: matrix.container != ''
        run: |
          apt-get update
          apt-get install -y --no-install-recommends build-essential ca-certificates curl git
          curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --profile minimal
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: tools/package.sh --wheel
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.os }}
          path: target/dist/

  extension:
    needs: [check, version]
    runs-on: ubuntu-24.04
    defaults:
      run:
        working-directory: editors/vscode
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci --ignore-scripts
      - run: npm run package -- "${GITHUB_REF_NAME#v}" --no-git-tag-version
      - uses: actions/upload-artifact@v4
        with:
          name: archive-vscode
          path: editors/vscode/*.vsix
          if-no-files-found: error

  image:
    needs: [check, version]
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, arch: amd64 }
          - { os: ubuntu-24.04-arm, arch: arm64 }
    runs-on: ${{ matrix.os }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
      - name: Build and try both images
        run: |
          for target in release mcp; do
            docker build -f docker/Dockerfile --target "$target" -t "$target" \
              --build-arg "PINEFORGE_COMMIT=$GITHUB_SHA" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
            docker run --rm --network none "$target" doctor
          done
      - name: Push them
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for target in release mcp; do
            image="ghcr.io/${GITHUB_REPOSITORY,,}-$target:${GITHUB_REF_NAME#v}-$ARCH"
            docker tag "$target" "$image"
            docker push "$image"
          done

  publish:
    needs: [archive, extension, image]
    permissions:
      contents: write
      packages: write
    runs-on: ubuntu-24.04
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      PRERELEASE: ${{ contains(github.ref_name, '-') }}
    steps:
      - name: Join each image's processors under one tag
        run: |
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          version=${GITHUB_REF_NAME#v}
          for target in release mcp; do
            image="ghcr.io/${GITHUB_REPOSITORY,,}-$target"
            tags=(-t "$image:$version")
            [ "$PRERELEASE" = true ] || tags+=(-t "$image:latest")
            docker buildx imagetools create "${tags[@]}" "$image:$version-amd64" "$image:$version-arm64"
          done
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes --prerelease="$PRERELEASE"
