# One image for the API and the workers. Build it from the repository's root: docker build -f docker/Dockerfile .
ARG PYTHON=python:3.11-slim-bookworm

FROM ${PYTHON} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN pip install --no-cache-dir uv==0.14.0
# hnswlib is compiled here: for any processor of this architecture, and never from a cached wheel.
ENV HNSWLIB_NO_NATIVE=1 \
    UV_NO_CACHE=1 \
    UV_COMPILE_BYTECODE=1 \
    UV_PYTHON_DOWNLOADS=never \
    UV_PROJECT_ENVIRONMENT=/opt/nearspan
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra images --no-install-project
COPY README.md LICENSE ./
COPY app app
RUN uv sync --frozen --no-dev --extra images --no-editable

FROM ${PYTHON}
# rasterio's wheel brings GDAL, but not the XML parser that GDAL links to.
RUN apt-get update && apt-get install --yes --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 10001 nearspan && useradd --uid 10001 --gid 10001 nearspan \
    && install -d -o nearspan -g nearspan /data /cache
COPY --from=build /opt/nearspan /opt/nearspan
COPY --chmod=644 docker/compile.py docker/health.py /opt/nearspan/
# Numba's machine code suits one processor, so it is compiled where the image runs, into a volume.
ENV PATH=/opt/nearspan/bin:$PATH \
    NUMBA_CACHE_DIR=/cache/numba \
    MPLCONFIGDIR=/cache/matplotlib \
    NEARSPAN_DATA_DIR=/data \
    NEARSPAN_HOST=0.0.0.0 \
    PYTHONUNBUFFERED=1
USER 10001:10001
VOLUME ["/data", "/cache"]
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=10m CMD ["python", "/opt/nearspan/health.py", "api"]
CMD ["nearspan", "serve"]
