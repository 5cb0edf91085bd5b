# docker build -f docker/cpu.Dockerfile -t shardseg:cpu .
ARG BASE=debian:bookworm-20250630-slim

FROM ${BASE} AS build
WORKDIR /source
COPY launch/packages launch/packages
COPY docker/install-build-tools docker/
RUN docker/install-build-tools
COPY . .
RUN docker/build-package /package -DSHARDSEG_CUDA=OFF

FROM ${BASE}
COPY --from=build /package /package
RUN /package/install-runtime
USER shardseg
WORKDIR /data
ENTRYPOINT ["shardseg-entrypoint"]
CMD ["--help"]
