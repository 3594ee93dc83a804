# The tag goes with base_os_version in project.yaml.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && \
    apt-get install --yes --no-install-recommends libcjson-dev libsleef-dev libdlpack-dev
COPY . $SRC/tilediff
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/tilediff
