# docker build -t IMAGE:VERSION .                              every service but packages
# docker build -t IMAGE:VERSION-packages --target packages .   packages, which also runs git, ssh, helm, ytt, cue and gpg
ARG NODE_IMAGE=node:24-trixie-slim
ARG GO_IMAGE=golang:1.26-trixie

# Every dependency is plain JavaScript, so one build serves all platforms.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
# The whole package, since `deputy init` gives each project a copy of it.
RUN npm run build && node scripts/prune-for-image.js \
 && mkdir /app && mv package.json README.md LICENSE node_modules $(node -p 'require("./package.json").files.join(" ")') /app

# Go checks these against its checksum database. ytt must be told its version, or `version.require_at_least` fails.
FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS tools
ARG TARGETARCH
ENV CGO_ENABLED=0 GOARCH=$TARGETARCH
# What is built for another platform lands in a subfolder, and Go refuses a GOBIN for it.
RUN go install -trimpath -ldflags='-s -w' helm.sh/helm/v4/cmd/helm@v4.2.0 \
 && go install -trimpath -ldflags='-s -w' cuelang.org/go/cmd/cue@v0.16.1 \
 && go install -trimpath -ldflags='-s -w -X carvel.dev/ytt/pkg/version.Version=0.52.0' carvel.dev/ytt/cmd/ytt@v0.52.0 \
 && mkdir /tools && find /go/bin -type f -exec mv -t /tools {} +

FROM ${NODE_IMAGE} AS base
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/* \
 && ln -s /app/dist/cli/main.js /usr/local/bin/deputy
ENV NODE_ENV=production
WORKDIR /app
# As PID 1, Node would ignore a SIGTERM that comes while it is loading, and would not reap the helpers of git and gpg.
ENTRYPOINT ["tini", "--", "deputy"]

FROM base AS packages
# ssh refuses a UID that has no name. libnss-unknown names any, such as one that OpenShift assigns.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git gpg gpg-agent libnss-unknown openssh-client \
 && rm -rf /var/lib/apt/lists/*
COPY --from=tools /tools /usr/local/bin
COPY --from=build /app /app
USER 1000:1000

FROM base AS deputy
COPY --from=build /app /app
USER 1000:1000
