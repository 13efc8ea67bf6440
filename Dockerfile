FROM python:3.11-slim-bookworm AS build

# Every pip below takes its versions from constraints.txt.
ENV PATH=/opt/nextpoint/bin:$PATH PIP_CONSTRAINT=/source/constraints.txt
WORKDIR /source
COPY constraints.txt ./
# PyPI's torch brings gigabytes of CUDA. For a GPU, build with PyTorch's index for your CUDA version.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# hadolint ignore=DL3013
RUN python -m venv /opt/nextpoint && pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md ./
COPY migrations migrations
COPY tools tools
COPY client client
COPY app app
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[postgres,dask]"


FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --create-home nextpoint && install --directory --owner nextpoint /data
COPY --from=build /opt/nextpoint /opt/nextpoint
ENV PATH=/opt/nextpoint/bin:$PATH \
    NEXTPOINT_HOST=0.0.0.0 \
    NEXTPOINT_PORT=8000 \
    NEXTPOINT_DATABASE=sqlite:////data/nextpoint.db
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import httpx, os; httpx.get(f\"http://127.0.0.1:{os.environ['NEXTPOINT_PORT']}/readyz\", trust_env=False).raise_for_status()"]
ENTRYPOINT ["nextpoint"]
CMD ["serve"]
