FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY worker worker
COPY service service
RUN python -m venv /opt/hingeon \
    && /opt/hingeon/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/hingeon /opt/hingeon
ENV PATH=/opt/hingeon/bin:$PATH \
    HINGEON_DATA_DIR=/var/lib/hingeon \
    NUMBA_CACHE_DIR=/var/cache/hingeon
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home hingeon \
    && install -d -o hingeon -g hingeon /var/lib/hingeon /var/cache/hingeon /srv/uploads
USER 10001
# Compile the kernels now. A machine with another kind of processor compiles them again.
RUN python -c "from hingeon.core.warm import load_kernels; load_kernels()"
EXPOSE 8000
CMD ["hingeon", "serve", "--host", "0.0.0.0"]
