# A version tag publishes the programs, images and charts. A run started by hand builds them and publishes nothing.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    # Naming the shell turns on pipefail.
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.plan.outputs.version }}
      registry: ${{ steps.plan.outputs.registry }}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - name: Check the version, and name the registry
        id: plan
        env:
          TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
          REGISTRY: ${{ vars.REGISTRY || format('ghcr.io/{0}', github.repository_owner) }}
        run: |
          version=$(.ci/release-version ${TAG:+"$TAG"})
          # An image's name must be in lower case, and an owner's need not be.
          printf '%s\n' "version=$version" "registry=${REGISTRY,,}" >>"$GITHUB_OUTPUT"

  build:
    needs: plan
    strategy:
      matrix:
        program: [orkestra, cronjob-guardian]
        target: [x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu, x86_64-apple-darwin, aarch64-apple-darwin]
        include:
          - {program: orkestra, package: orkestra-cli}
          - {program: cronjob-guardian, package: cronjob-guardian}
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, arch: amd64}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, arch: arm64}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      VERSION: ${{ needs.plan.outputs.version }}
      PROGRAM: ${{ matrix.program }}
      PACKAGE: ${{ matrix.package }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - name: Install the workspace's Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --no-self-update
          echo "RUSTUP_TOOLCHAIN=$rust" >>"$GITHUB_ENV"
      - name: Build for macOS
        if: runner.os == 'macOS'
        run: cargo build --profile dist --locked --package "$PACKAGE" --bin "$PROGRAM"
      # A program needs the glibc that it was linked with, so it is built and tried on RHEL 8's, which is 2.28.
      - name: Build for Linux
        if: runner.os == 'Linux'
        run: |
          docker run --rm --volume "$(rustc --print sysroot):/rust:ro" --volume "$PWD:/source" --workdir /source \
            --env PACKAGE --env PROGRAM almalinux:8 bash -euc '
              dnf install --assumeyes --quiet gcc
              PATH=/rust/bin:$PATH cargo build --profile dist --locked --package "$PACKAGE" --bin "$PROGRAM"
              "target/dist/$PROGRAM" --version'
      - name: Try the program, and pack it
        run: |
          test "$("target/dist/$PROGRAM" --version)" = "$PROGRAM $VERSION"
          name=$PROGRAM-$VERSION-$TARGET
          mkdir "$name" assets
          cp "target/dist/$PROGRAM" LICENSE-APACHE LICENSE-MIT "$name"
          tar -czf "assets/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v7
        with:
          name: assets-${{ matrix.program }}-${{ matrix.target }}
          path: assets
          if-no-files-found: error
      - name: Put the same program into an image, and try that
        if: runner.os == 'Linux'
        env:
          IMAGE: ${{ needs.plan.outputs.registry }}/${{ matrix.program }}:${{ env.VERSION }}-${{ matrix.arch }}
        run: |
          folder=$PROGRAM-$VERSION-$TARGET
          docker build --target "$PROGRAM" --tag "$IMAGE" --provenance=false \
            --build-context "build=$folder" --build-context "build-guardian=$folder" \
            --label "org.opencontainers.image.version=$VERSION" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          test "$(docker run --rm --read-only "$IMAGE" --version)" = "$PROGRAM $VERSION"
          mkdir images
          docker save --output "images/$folder.tar" "$IMAGE"
      - uses: actions/upload-artifact@v7
        if: runner.os == 'Linux'
        with:
          name: images-${{ matrix.program }}-${{ matrix.arch }}
          path: images
          if-no-files-found: error

  charts:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - name: Pack the charts, with the published images as their defaults
        env:
          REGISTRY: ${{ needs.plan.outputs.registry }}
        run: |
          pack() {
            sed -i "s|^  repository: \"\"$|  repository: $REGISTRY/$1|" "$2/values.yaml"
            grep -qxF "  repository: $REGISTRY/$1" "$2/values.yaml"
            helm package "$2" --destination assets
          }
          pack orkestra charts/orkestra
          pack cronjob-guardian examples/cronjob-guardian/chart
      - uses: actions/upload-artifact@v7
        with:
          name: assets-charts
          path: assets
          if-no-files-found: error

  # The only job that can write. It checks nothing out, and runs nothing that was built.
  publish:
    if: github.event_name == 'push'
    needs: [plan, build, charts]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.plan.outputs.version }}
      REGISTRY: ${{ needs.plan.outputs.registry }}
    steps:
      - uses: actions/download-artifact@v8
        with: {pattern: assets-*, path: assets, merge-multiple: true}
      - uses: actions/download-artifact@v8
        with: {pattern: images-*, path: images, merge-multiple: true}
      - name: Write the checksums
        working-directory: assets
        run: sha256sum -- *.tar.gz *.tgz >SHA256SUMS
      - name: Sign in to the registry
        env:
          # The workflow's own token goes to GitHub's registry only.
          USERNAME: ${{ vars.REGISTRY == '' && github.actor || vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ vars.REGISTRY == '' && github.token || secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push the images and the charts
        run: |
          for archive in images/*.tar; do docker load --input "$archive"; done
          for program in orkestra cronjob-guardian; do
            image=$REGISTRY/$program:$VERSION
            docker push "$image-amd64"
            docker push "$image-arm64"
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
            helm push "assets/$program-$VERSION.tgz" "oci://$REGISTRY/charts"
          done
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(env.VERSION, '-') }}
        run: |
          gh release create "v$VERSION" assets/* --verify-tag --prerelease="$PRERELEASE" --title "Orkestra $VERSION" \
            --notes "See the [changelog]($GITHUB_SERVER_URL/$GH_REPO/blob/v$VERSION/CHANGELOG.md)."
