# CPU:   docker build -t newsdesk .
# CUDA:  docker build -t newsdesk --build-arg TORCH=cuda .
FROM python:3.11-slim-bookworm
ARG TORCH=cpu

# KubeRay's probes use wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY keygen keygen
COPY newsbase newsbase
COPY newsrec newsrec
COPY pipelines pipelines
COPY serve serve
# The default build of torch brings its own CUDA libraries. The CPU build is looked for wherever pip
# already looks, and then at PyTorch's own index.
RUN torch="$(grep '^torch==' requirements.lock)" && if [ "$TORCH" = cpu ]; then \
        pip install --no-cache-dir --no-deps "$torch+cpu" \
        || pip install --no-cache-dir --no-deps --index-url https://download.pytorch.org/whl/cpu "$torch"; \
    fi
RUN pip install --no-cache-dir --constraint requirements.lock .

RUN useradd --create-home --uid 1000 newsdesk
USER 1000
WORKDIR /home/newsdesk
EXPOSE 8000
CMD ["newsdesk", "--help"]
