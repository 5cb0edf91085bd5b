# docker build -f docker/cuda.Dockerfile -t shardseg:cuda .
# For drivers older than CUDA 13 needs, add --build-arg CUDA=12.8.1.
ARG CUDA=13.1.1
ARG BUILD_BASE=nvidia/cuda:${CUDA}-cudnn-devel-ubuntu24.04
ARG BASE=nvidia/cuda:${CUDA}-cudnn-runtime-ubuntu24.04

FROM ${BUILD_BASE} AS build
WORKDIR /source
COPY launch/packages launch/packages
COPY docker/install-build-tools docker/
# Not all of these images come with NCCL.
RUN docker/install-build-tools libnccl-dev
COPY . .
RUN docker/build-package /package -DSHARDSEG_CUDA=ON

FROM ${BASE}
COPY --from=build /package /package
RUN /package/install-runtime libnccl2
USER shardseg
WORKDIR /data
ENTRYPOINT ["shardseg-entrypoint"]
CMD ["--help"]
