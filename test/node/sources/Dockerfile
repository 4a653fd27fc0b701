# A git server for the tests of the packages image, over git's own protocol and over ssh.
ARG NODE_IMAGE=node:24-trixie-slim
FROM ${NODE_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends dropbear-bin git && rm -rf /var/lib/apt/lists/*
