# For builders that want a Dockerfile; `make image` needs none. This builds
# offline, from vendor/, so run `make vendor` first.
ARG BUILDER_IMAGE=golang:1.26

FROM ${BUILDER_IMAGE} AS builder
ARG VERSION=devel
WORKDIR /src
COPY go.mod go.sum ./
COPY vendor vendor
COPY hack hack
COPY internal internal
COPY pkg pkg
COPY cmd cmd
# `make verify` runs this command too, so keep it on one line.
RUN GOPROXY=off GOFLAGS=-mod=vendor hack/image-files.sh "${VERSION}" "$(go env GOOS)/$(go env GOARCH)" rootfs

# hack/image gives its images the same settings.
FROM scratch
ARG VERSION=devel
LABEL org.opencontainers.image.version=${VERSION}
COPY --from=builder /src/rootfs /
# Any user will do: the binary is static and writes no files.
USER 65532:65532
ENTRYPOINT ["/machine-controller-manager"]
