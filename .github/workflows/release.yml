# CONTRIBUTING.md says how to make a release, and which variables and secrets this needs.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

concurrency: release

jobs:
  rehearse:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: scripts/release.sh check "$GITHUB_REF_NAME"
      - name: Check that there is somewhere to publish
        env:
          IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
          CHART_REPOSITORY: ${{ vars.CHART_REPOSITORY }}
        run: |
          : "${IMAGE_REPOSITORY:?set this variable of the repository}" "${CHART_REPOSITORY:?set this variable of the repository}"
      - run: npm ci
      - run: PATH=$(.ci/programs) npm run release:rehearse

  ci:
    needs: rehearse
    uses: ./.github/workflows/ci.yml

  images:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: release
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - { target: deputy, suffix: '' }
          - { target: packages, suffix: -packages }
    env:
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Only apt runs under emulation. The code and the tools are built natively.
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: docker login "${IMAGE%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Build and push
        env:
          TARGET: ${{ matrix.target }}
          SUFFIX: ${{ matrix.suffix }}
        run: |
          version=${GITHUB_REF_NAME#v}
          docker buildx build --push --platform linux/amd64,linux/arm64 --provenance mode=max --sbom true \
            --target "$TARGET" --tag "$IMAGE:$version$SUFFIX" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$version" .

  # After the images, so that a published chart never names one that is missing.
  chart:
    needs: images
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: release
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - uses: azure/setup-helm@v4
      - run: npm ci --ignore-scripts
      - name: Log in and push
        env:
          IMAGE: ${{ vars.IMAGE_REPOSITORY }}
          CHARTS: ${{ vars.CHART_REPOSITORY }}
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          helm registry login "${CHARTS%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          scripts/release.sh chart "oci://$CHARTS" "$IMAGE"

  # Last, because npm never lets a version be published twice.
  package:
    needs: chart
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: npm ci --ignore-scripts
      # npm accepts provenance only from the repository that the package names.
      - run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: scripts/release.sh package "$(npm config get registry)" --provenance
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
