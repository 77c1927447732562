# The image of `berth run`. Install every tool here: at run time the root is read-only.
# With `like` or `devcontainer` in infra.toml, BASE is that image, which must have apt.
ARG BASE={base}
FROM ${BASE}
USER root
ENV LANG=C.UTF-8

# iproute2 lets berth delete the dead default route that Docker 20.10 gives a closed network.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
        ca-certificates curl git git-lfs iproute2 jq less procps ripgrep \
 && rm -rf /var/lib/apt/lists

{install}
# Your project's toolchain goes here, under /usr/local or /opt.
