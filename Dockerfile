# docker build -t IMAGE:0.1.0 .                              pod-identity, app-labels and policies
# docker build -t IMAGE:0.1.0-packages --target packages .   packages, which also runs git, ssh, helm, ytt, cue and gpg
ARG NODE_IMAGE=node:24-alpine
ARG GO_IMAGE=golang:1.26-alpine

# Every dependency is plain JavaScript, so one build serves all platforms.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && node scripts/prune-for-image.js

# Go checks these against its checksum database. ytt must be told its version, or `version.require_at_least` fails.
FROM ${GO_IMAGE} AS tools
ENV CGO_ENABLED=0 GOBIN=/tools
RUN go install -trimpath -ldflags='-s -w' helm.sh/helm/v4/cmd/helm@v4.2.0 \
 && go install -trimpath -ldflags='-s -w' cuelang.org/go/cmd/cue@v0.16.1 \
 && go install -trimpath -ldflags='-s -w -X carvel.dev/ytt/pkg/version.Version=0.52.0' carvel.dev/ytt/cmd/ytt@v0.52.0

FROM ${NODE_IMAGE} AS base
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/deputy
ENV NODE_ENV=production

FROM base AS packages
RUN apk add --no-cache ca-certificates git gpg gpg-agent openssh-client tini
COPY --from=tools /tools /usr/local/bin
# The base image's "node" user: ssh needs one that is in /etc/passwd.
USER 1000:1000
# tini reaps the helpers of a git that was stopped, and gpg's agent.
ENTRYPOINT ["tini", "--", "deputy"]

FROM base AS deputy
USER 1000:1000
ENTRYPOINT ["deputy"]
