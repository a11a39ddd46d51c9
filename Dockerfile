# Builds offline, from vendor/: run `make vendor` first, or use `make image`.
ARG BUILDER_IMAGE=golang:1.26

FROM ${BUILDER_IMAGE} AS builder
ARG VERSION=devel
WORKDIR /src
COPY go.mod go.sum ./
COPY vendor vendor
COPY pkg pkg
COPY cmd cmd
# `make verify` runs this command too, so keep it on one line.
RUN CGO_ENABLED=0 GOPROXY=off go build -mod=vendor -trimpath -ldflags "-s -w -X github.com/openshift/machine-api-provider-ibmcloud/pkg/version.version=${VERSION}" -o machine-controller-manager ./cmd/machine-controller-manager

FROM scratch
# Public roots. The controller adds the bundle that the operator mounts.
COPY --from=builder /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=builder /src/machine-controller-manager /
# Any user will do: the binary is static and writes no files.
USER 65532:65532
ENTRYPOINT ["/machine-controller-manager"]
